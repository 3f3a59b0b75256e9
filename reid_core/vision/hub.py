"""Models from Hugging Face repositories. The defaults are pinned by their SHA-256."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple


class HubError(Exception):
    """Why a model cannot be fetched. The message follows the model's name."""


class Release(NamedTuple):
    """The file to take from a repository that also holds quantised copies, which do worse."""

    name: str
    sha256: str | None = None


# The hashes are those that OpenCV Zoo publishes for these files.
RELEASES = {
    "opencv/object_detection_nanodet": Release(
        "object_detection_nanodet_2022nov.onnx",
        "4b82da9944b88577175ee23a459dce2e26e6e4be573def65b1055dc2d9720186",
    ),
    "opencv/person_reid_youtureid": Release(
        "person_reid_youtu_2021nov.onnx",
        "0579683334d4b9440221606dcb461656dd0dc64143b18f48faedaced9b4f580d",
    ),
    "opencv/object_detection_yolox": Release("object_detection_yolox_2022nov.onnx"),
}
_LOCATION = re.compile(r"(?P<repository>\w[\w.-]*/[\w.-]+(?<!\.onnx))(?:/(?P<file>.+\.onnx))?")


def is_repository(location: str) -> bool:
    """Whether it reads as ``OWNER/NAME[/FILE.onnx]``, and not as a mistyped path."""
    parts = _LOCATION.fullmatch(location)
    return bool(parts and not (parts["file"] and Path(location.partition("/")[0]).is_dir()))


def download(location: str) -> Path:
    """The model's file, fetched on first use only, so that its weights never change."""
    import huggingface_hub

    owner, name, *path = location.split("/")
    repository = f"{owner}/{name}"
    release = RELEASES.get(repository, Release(""))
    try:
        file = "/".join(path) or release.name
        file = file or _only_onnx_file(repository, huggingface_hub.list_repo_files(repository))
        cached = huggingface_hub.try_to_load_from_cache(repository, file)
        if not isinstance(cached, str):
            cached = huggingface_hub.hf_hub_download(repository, file)
    except HubError:
        raise
    except Exception as error:  # the hub's own errors, and those of whichever HTTP client it uses
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise HubError(f"is not a file, and could not be downloaded ({reason}).") from None
    if file == release.name and release.sha256:
        _verify(Path(cached), release.sha256)
    return Path(cached)


def _only_onnx_file(repository: str, files: list[str]) -> str:
    names = [name for name in files if name.endswith(".onnx")]
    if not names:
        raise HubError(
            "has no ONNX file. Export its weights to ONNX first, as docs/models.md shows."
        )
    if len(names) > 1:
        raise HubError(f"has several ONNX files. Name one, as {repository}/FILE: {names}.")
    return names[0]


def _verify(path: Path, expected: str) -> None:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != expected:
        raise HubError(
            f"is not the file that this release pins: its SHA-256 is {found}, not {expected}. "
            f"Delete {path.resolve()} to fetch it again."
        )
