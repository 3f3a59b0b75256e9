"""Say which tracklets in a camera network show the same person. See ``docs/api.md``.

Each name is loaded when first used, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from reid_core._support.errors import InputError

__all__ = [
    "InputError",
    "OpenStore",
    "Reidentifier",
    "forget",
    "open_store",
    "score_identities",
    "score_retrieval",
    "score_tracks",
    "simulate",
    "status",
]

_MODULES = {
    "OpenStore": "api.open_store",
    "Reidentifier": "api.estimator",
    "forget": "api.erasing",
    "open_store": "api.open_store",
    "score_identities": "api.scores",
    "score_retrieval": "api.scores",
    "score_tracks": "api.scores",
    "simulate": "simulation.site",
    "status": "api.status",
}

if TYPE_CHECKING:
    from reid_core.api.erasing import forget
    from reid_core.api.estimator import Reidentifier
    from reid_core.api.open_store import OpenStore, open_store
    from reid_core.api.scores import score_identities, score_retrieval, score_tracks
    from reid_core.api.status import status
    from reid_core.simulation.site import simulate
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
