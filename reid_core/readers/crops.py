"""What the readers of crops share: choosing a tracklet's images, and embedding them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from reid_core._support import limits
from reid_core._support.errors import naming
from reid_core._support.files import File
from reid_core._support.types import Array
from reid_core.readers.source import Context
from reid_core.settings import Settings
from reid_core.vision.embedding import Embedder
from reid_core.vision.images import IMAGE_BYTES, open_image, thumbnail

# Enough to keep every thread busy, and few enough that the decoded images take a few megabytes.
_CROPS_AT_ONCE = 64
_DIGITS = re.compile(r"\d+")


class CropContext(Context):
    """The settings that bear on crops."""

    crops: int
    thumbnails: bool


@dataclass(frozen=True)
class Embedded:
    """Some tracklets' looks.

    Attributes
    ----------
    features : (tracklets, dimensions), the sum of each one's chosen crops.
    thumbnails : each one's middle crop as a JPEG, or None if the settings keep none.
    sizes : the width and height of every image that was read.
    """

    features: Array
    thumbnails: list[bytes] | None
    sizes: list[tuple[int, int]]


def check_sizes(files: Iterable[File]) -> None:
    """Refuse a file that is too large to be a picture, before it is fetched."""
    largest = max(file.size for file in files)
    limits.check(largest, IMAGE_BYTES, "bytes in an image", "Crop it to one person.")


def embed(
    tracklets: Sequence[Sequence[str]],
    fetch: Callable[[str], bytes],
    settings: Settings,
    threads: int,
) -> Embedded:
    """Embed tracklets, each given as the paths of its images. ``fetch`` gives a path's bytes."""
    embedder = Embedder(settings.embedder)
    chosen = [spread(paths, settings.footage.crops) for paths in tracklets]
    queue = [(row, path) for row, paths in enumerate(chosen) for path in paths]
    sums: dict[int, Any] = defaultdict(float)
    thumbnails, sizes = [], []
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(queue), _CROPS_AT_ONCE):
            rows, resized = [], []
            for row, path in queue[first : first + _CROPS_AT_ONCE]:
                with naming(posixpath.basename(path)):
                    image = open_image(fetch(path))
                rows.append(row)
                sizes.append(image.size)
                resized.append(embedder.resize(image))
                is_middle = path == chosen[row][len(chosen[row]) // 2]
                if is_middle and settings.footage.thumbnails:
                    thumbnails.append(thumbnail(resized[-1]))
            for row, vector in zip(rows, embedder(resized, pool.map), strict=True):
                sums[row] += vector
    return Embedded(np.stack(list(sums.values())), thumbnails or None, sizes)


def in_order(paths: Iterable[str]) -> list[str]:
    """The paths of one folder's frames, with 9.jpg before 10.jpg."""

    def padded(path: str) -> str:
        return _DIGITS.sub(lambda digits: digits[0].zfill(20), path.rpartition("/")[2])

    return sorted(paths, key=padded)


def spread(paths: Sequence[str], count: int) -> list[str]:
    """At most ``count`` of a tracklet's frames, evenly spaced and in order."""
    if len(paths) == 1:
        return list(paths)
    ordered = in_order(paths)
    count = min(count, len(paths))
    return [ordered[(2 * index + 1) * len(paths) // (2 * count)] for index in range(count)]
