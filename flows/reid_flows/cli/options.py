"""Arguments and options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

StoreArgument = Annotated[str, Argument(metavar="STORE", help="A path or s3:// URL.")]
Store = Annotated[str, Option("--store", metavar="STORE", help="A path or s3:// URL.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE.toml", help="A settings file.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]
Method = Annotated[
    str | None,
    Option("--method", metavar="NAME", help="adaptive (default), ccm or joint-bayesian."),
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Join this Dask cluster.")
]
InProcess = Annotated[
    bool, Option("--in-process", help="Use threads, without Prefect or Dask; starts faster.")
]
Embedder = Annotated[
    str | None,
    Option("--embedder", metavar="lomo|MODEL", help="An ONNX file or a Hugging Face repository."),
]
Detector = Annotated[
    str | None,
    Option("--detector", metavar="MODEL", help="A YOLOX ONNX file or a Hugging Face repository."),
]
Tracks = Annotated[
    str | None, Option("--tracks", metavar="DIR", help="MOTChallenge files, named as the videos.")
]
Labels = Annotated[
    str | None,
    Option("--labels", metavar="FILE", help="True identities (camera, track, label), for scoring."),
]
Refit = Annotated[bool, Option("--refit", help="Recompute everything, keeping ids where it can.")]

OPTION_OF_SETTING = {
    "method": "method",
    "embedder.model": "embedder",
    "detector.model": "detector",
    "footage.tracks": "tracks",
}
"""The settings that have an option of their own."""


def settings_given(
    config: Path | None,
    assignments: list[str] | None,
    method: str | None = None,
    embedder: str | None = None,
    detector: str | None = None,
    tracks: str | None = None,
) -> dict[str, Any]:
    """The settings that the user gave in any way; an option of its own wins."""
    from reid_core.settings.loading import overrides

    options = {"method": method, "embedder": embedder, "detector": detector, "tracks": tracks}
    own = [
        f"{setting}={json.dumps(options[name], ensure_ascii=False)}"
        for setting, name in OPTION_OF_SETTING.items()
        if options[name]
    ]
    return overrides(config, [*(assignments or ()), *own])
