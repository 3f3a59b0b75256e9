"""Reading a few thumbnails out of large parts. Chunks are uncompressed, so each is a byte range."""

import json

import pandas as pd

from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.nodes import Nodes


def read_thumbnails(nodes: Nodes, array_store: ArrayStore, rows: pd.DataFrame) -> list[bytes]:
    """A JPEG for each row, by its ``part`` and ``offset``; empty where there is none."""
    ranges: list[tuple[int, str, int, int]] = []
    offsets = rows["offset"].to_numpy()
    for key, places in rows.groupby("part").indices.items():
        if "thumbnails" not in (part := Ref(array_store, key)):
            continue
        folder, bounds = f"{nodes.root}/arrays/{key}/thumbnails", part["thumbnails_bounds"]
        metadata = json.loads(nodes.fs.cat_file(f"{folder}/zarr.json"))
        (size,) = metadata["chunk_grid"]["configuration"]["chunk_shape"]
        for place in places.tolist():
            start, stop = bounds[offsets[place] : offsets[place] + 2].tolist()
            while start < stop:  # A picture may run on into the next chunk.
                chunk, within = divmod(start, size)
                length = min(stop - start, size - within)
                ranges.append((place, f"{folder}/c.{chunk}", within, within + length))
                start += length

    jpegs = [b""] * len(rows)
    if ranges:
        owners, *spans = map(list, zip(*ranges, strict=True))
        for place, piece in zip(owners, nodes.fs.cat_ranges(*spans), strict=True):
            if isinstance(piece, Exception):
                raise piece
            jpegs[place] += piece
    return jpegs
