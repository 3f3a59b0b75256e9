"""Say which tracklets in a camera network show the same person. See ``docs/api.md``.

Each name is loaded when first used, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from reid_core.errors import InputError

__all__ = ["InputError", "OpenStore", "Reidentifier", "open_store", "simulate"]

_MODULES = {
    "OpenStore": "_open_store",
    "Reidentifier": "_estimator",
    "open_store": "_open_store",
    "simulate": "simulation",
}

if TYPE_CHECKING:
    from reid_core._estimator import Reidentifier
    from reid_core._open_store import OpenStore, open_store
    from reid_core.simulation import simulate
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
