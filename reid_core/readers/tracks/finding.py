"""Which of the supplied track files belong to which recording."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import xxhash

from reid_core._support.errors import InputError, naming
from reid_core._support.files import File, find_file, list_folder, open_file, read_bytes
from reid_core.readers.recordings.recording import Placement
from reid_core.readers.source import Context
from reid_core.readers.tracks import frame_files, lines, pixels
from reid_core.readers.tracks.reading import Tracks, interpret, of_video

_FORMS = ("{}.txt", "{}.csv", "{}/gt/gt.txt", "{}/gt.txt", "{}.tsv")
_TEXT = (".txt", ".csv", ".tsv")
_TOP_BYTES = 2**16  # Enough lines to tell a file's layout by.
_EACH_FRAME = "_*.txt"
_CLASS_NAMES = "labels.txt"


class TrackFile(Context):
    """A video's supplied tracks: the file's path below ``footage.tracks``, and its digest.

    ``classes`` are the names in a ``labels.txt`` beside it. A ``shared`` file holds the lines of
    other videos too. A ``name`` that ends in ``_*.txt`` stands for a file for each frame.
    """

    name: str
    digest: str
    classes: tuple[str, ...] | None = None
    shared: Literal[True] | None = None


@dataclass(frozen=True)
class Supplied:
    """One recording's tracks: how its context describes them, and the URLs of their files."""

    file: TrackFile
    urls: tuple[str, ...]

    def read(self, camera: str, video: str, size: pixels.Size) -> Tracks:
        """The tracks of a video, given its camera, its name and the size of its frames."""
        url, file = self.urls[0], self.file
        if file.name.endswith(_EACH_FRAME):
            with naming(file.name):
                found = frame_files.parse({each: read_bytes(each) for each in self.urls})
                return interpret(found, size, is_truth=False)
        with naming(url):
            own = of_video(lines.parse(read_bytes(url)), camera, video, is_shared=bool(file.shared))
            is_truth = posixpath.basename(url) == "gt.txt"
            return interpret(own, size, file.classes or (), is_truth=is_truth)

    def remark(self) -> str:
        """How they are understood, judged by their first lines."""
        if self.file.name.endswith(_EACH_FRAME):
            return frame_files.REMARK
        return _top(self.urls[0]).remark


def in_file(name: str, file: File) -> Supplied:
    """The tracks in one file, which goes by ``name`` in the context."""
    urls, classes = [file.url], None
    folder, base = posixpath.split(file.url)
    # CVAT's export lists its classes beside its gt.txt.
    if base == "gt.txt" and (listed := find_file(f"{folder}/{_CLASS_NAMES}")):
        text = read_bytes(listed.url).decode("utf-8-sig", "replace")
        classes = tuple(line.strip() for line in text.splitlines())
        urls.append(listed.url)
    digest = xxhash.xxh3_128_hexdigest(read_bytes(file.url))
    return Supplied(TrackFile(name=name, digest=digest, classes=classes), tuple(urls))


class TrackFolder:
    """The file or folder that ``footage.tracks`` names, and the recordings that it is for."""

    def __init__(self, url: str, placements: Sequence[Placement]) -> None:
        self._url = url
        self._is_one_file = bool(single := find_file(url))
        with naming("`footage.tracks`"):
            self.files: Mapping[str, File] = {"": single} if single else list_folder(url)
        self._names = {name.lower(): name for name in self.files} | {n: n for n in self.files}
        self._placements = placements
        self._owners = Counter(key for each in placements for key in set(_keys(each)))
        if single and len(placements) > 1 and not self._shared:
            raise InputError(
                f"`footage.tracks` {url} is one file, for several videos. Give a folder, or give "
                "the file a column 'camera' or 'video'."
            )

    def tracks_of(self, placement: Placement) -> Supplied:
        """Match by path, or by a file name or camera that only one recording has."""
        if self._is_one_file and len(self._placements) == 1:
            return in_file("", self.files[""])
        if name := self._own_file(placement):
            return in_file(name, self.files[name])
        for key in self._own_keys(placement):
            if key in self._frame_files:
                return self._in_frame_files(*self._frame_files[key])
        if len(self._placements) == 1 and "gt/gt.txt" in self.files:
            return in_file("gt/gt.txt", self.files["gt/gt.txt"])
        if self._shared:
            supplied, names_videos = self._shared
            if names_videos or self._owners[placement.camera] == 1:
                return supplied
            raise InputError(
                "Its camera has several videos, but the one track file counts frames by camera. "
                "Give the file a column 'video', or each video a file."
            )
        stem = placement.recording.stem
        raise InputError(
            f"It has no track file. Put {stem}.txt in {self._url}, empty if nobody is in it."
        )

    def _own_keys(self, placement: Placement) -> Iterator[str]:
        return (key for key in _keys(placement) if self._owners[key] == 1)

    def _own_file(self, placement: Placement) -> str | None:
        tried = (form.format(key) for key in self._own_keys(placement) for form in _FORMS)
        found = (self._names.get(name) or self._names.get(name.lower()) for name in tried)
        return next(filter(None, found), None)

    @cached_property
    def _unclaimed(self) -> list[str]:
        """The text files that are named for no recording."""
        claimed = set(map(self._own_file, self._placements))
        return [name for name in self.files if name.lower().endswith(_TEXT) and name not in claimed]

    @cached_property
    def _frame_files(self) -> dict[str, tuple[str, list[str]]]:
        """The prefix and the names of each video's files, by each key that only it could mean."""
        groups = defaultdict(list)
        for name in self._unclaimed:
            if match := frame_files.NAME.fullmatch(name):
                groups[match["video"]].append(name)
        meanings = defaultdict(set)
        for prefix in groups:
            for key in (prefix, prefix.replace("labels/", ""), posixpath.basename(prefix)):
                meanings[key].add(prefix)
        return {key: (min(own), groups[min(own)]) for key, own in meanings.items() if len(own) == 1}

    def _in_frame_files(self, prefix: str, names: list[str]) -> Supplied:
        digest = xxhash.xxh3_128()
        for name in names:
            digest.update(name.removeprefix(prefix).encode() + read_bytes(self.files[name].url))
        file = TrackFile(name=prefix + _EACH_FRAME, digest=digest.hexdigest())
        return Supplied(file, tuple(self.files[name].url for name in names))

    @cached_property
    def _shared(self) -> tuple[Supplied, bool] | None:
        """The one file for all cameras, if there is one, and whether it names videos too."""
        names = [""] if self._is_one_file else self._unclaimed
        if len(names) != 1:
            return None
        file = self.files[names[0]]
        with naming(file.url):
            columns = _top(file.url).table.columns
        if "camera" not in columns and "path" not in columns:
            return None
        supplied = in_file(names[0], file)
        shared = replace(supplied, file=supplied.file.model_copy(update={"shared": True}))
        return shared, "path" in columns


def _keys(placement: Placement) -> list[str]:
    """What a recording's track file may be called, the most exact first."""
    recording = placement.recording
    inside = f"{posixpath.basename(recording.root)}/{recording.stem}"
    base = posixpath.basename(recording.stem)
    return [recording.stem, recording.name, inside, base, placement.camera]


def _top(url: str) -> lines.Lines:
    with open_file(url) as stream:
        data = stream.read(_TOP_BYTES)
    return lines.parse(data if len(data) < _TOP_BYTES else data.rpartition(b"\n")[0])
