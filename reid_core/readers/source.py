"""What every reader has in common. A reader is a subclass of `Source`, in a module of its own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from reid_core._support.errors import InputError
from reid_core._support.files import File
from reid_core._support.types import Arrays
from reid_core.readers.listing import Listing
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision.places import Section


class Context(BaseModel):
    """Everything besides its bytes that decides a source's rows, such as a video's start time.

    When a source's context changes, it is read again. Stores keep the digest of `values`, so a
    field is never renamed or removed, and a new one defaults to None, meaning "as before".
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    def values(self) -> dict[str, Any]:
        """The fields as JSON values, less the optional ones that are not in use."""
        return self.model_dump(mode="json", exclude=self._unused())

    def _unused(self) -> dict[str, Any]:
        unused: dict[str, Any] = {}
        for name, field in type(self).model_fields.items():
            if isinstance(value := getattr(self, name), Context):
                unused[name] = value._unused()
            elif field.default is None and value is None:
                unused[name] = True
        return unused


@dataclass(frozen=True)
class View:
    """What a source holds of one camera.

    ``first`` and ``last`` are its earliest and latest start in seconds, since 1970 if ``dated``.
    They are NaN where it has no times.
    """

    camera: str
    first: float = math.nan
    last: float = math.nan
    dated: bool = False


@dataclass(frozen=True)
class Outline:
    """What can be told of a source without heavy work, for the account that a run begins with.

    ``remarks`` say how it is understood, such as which columns are used. Sources that are
    understood alike give the same words, so that the account says them once.
    """

    views: Sequence[View] = ()
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class PassedOver:
    """A file that a reader has seen and will not read. ``reason`` is a sentence or two."""

    file: File
    reason: str


@dataclass(frozen=True)
class Source(ABC):
    """What one task reads: a table, a video, or a batch of crops.

    Attributes
    ----------
    name : what exports and messages call it: its path below the input that it was found in.
    url : where it is. Other content at the same place later is a revision of it.
    files : the files whose bytes, with ``part``, say whether it has been seen before.
    context : all else that decides its rows.
    part : which share of those files it is, where they make several sources.
    embedded : whether its features come from the embedder.
    is_folder : whether it is a folder that may gain files and still be the same tracklet.
    """

    name: str
    url: str
    files: tuple[File, ...]
    context: Context
    part: str = ""
    embedded: ClassVar[bool] = False
    is_folder: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def find(
        cls, listings: Sequence[Listing], settings: Settings
    ) -> Iterable["Source | PassedOver"]:
        """The sources of this kind in a run's inputs. Every run calls it, so it reads little."""

    @abstractmethod
    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Its tracklets. Raises `InputError`, with the remedy, if the source is at fault."""

    def outline(self, settings: Settings) -> Outline:
        """What its name and its context tell of it. May raise as `read` does."""
        return Outline()

    def inspect(self, settings: Settings) -> Outline:
        """What a quick look into its files adds to its `outline`. May raise as `read` does."""
        return Outline()

    @classmethod  # noqa: B027
    def prepare(cls, settings: Settings, sources: Sequence["Source"]) -> None:
        """Fetch and try what a run's sources of this kind need besides the embedder, once."""

    @property
    def other_urls(self) -> Collection[str]:
        """The further files that it accounts for, such as tracks that lie beside it."""
        return ()

    @property
    def tracks_digest(self) -> str:
        """The digest of its track file, or "" if it has none."""
        return ""


@dataclass(frozen=True)
class Footage(Source):
    """A source that takes long to read, and so is read in sections that workers can share."""

    @abstractmethod
    def sections(self) -> Sequence[Section]:
        """Its sections, in order. They depend on its content alone."""

    @abstractmethod
    def read_section(
        self, section: Section, settings: Settings, threads: int, report: Callable[[float], None]
    ) -> Arrays:
        """What one section holds. ``report`` is told, now and then, the seconds read so far."""

    @abstractmethod
    def join(self, sections: Sequence[Arrays], settings: Settings) -> Tracklets:
        """Its tracklets, from what every section holds."""

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Read its sections in turn, and join them."""
        found = [self.read_section(s, settings, threads, lambda _: None) for s in self.sections()]
        return self.join(found, settings)


class Fault(Context):
    """Why a source cannot be read, and the remedy."""

    fault: str


@dataclass(frozen=True)
class Faulty(Source):
    """A source that was at fault when it was found. It is set aside, and the run goes on."""

    context: Fault

    @classmethod
    def of(cls, name: str, file: File, error: InputError) -> "Faulty":
        """The stand-in for a file that raised ``error``."""
        return cls(name, file.url, (file,), Fault(fault=str(error)))

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterable[Source]:
        """None: the other readers come upon them."""
        return ()

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Raise the fault."""
        raise InputError(self.context.fault)

    def outline(self, settings: Settings) -> Outline:
        """Raise the fault."""
        raise InputError(self.context.fault)
