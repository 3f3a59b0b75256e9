"""A unit of input: what one task reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reid_core._support.files import File


@dataclass(frozen=True)
class Source:
    """A table, a recording, or a batch of crops.

    Attributes
    ----------
    name : how exports and messages call it: its path below the input that it was found in.
    url : where it is. Other content at the same place later is a revision of it.
    reader : which reader takes it.
    files : the files whose bytes, with ``part``, say whether it has been seen before.
    part : which share of those files it is, where they make several sources.
    context : all else that decides its rows, as JSON values: a camera, a start time, the digest of
        a track file. When that changes it is read again, and replaces what it gave before.
    embedded : whether its features come from the embedder.
    """

    name: str
    url: str
    reader: str
    files: tuple[File, ...]
    part: str = ""
    context: Mapping[str, Any] = field(default_factory=dict)
    embedded: bool = False
