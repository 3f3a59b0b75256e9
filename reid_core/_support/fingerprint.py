"""Names for values, made from their content."""

from collections.abc import Mapping
from dataclasses import is_dataclass

import numpy as np
import xxhash
from pydantic import BaseModel


class Keyed:
    """A value whose ``key`` already names its content, so that it need not be read."""

    key: str


def fingerprint(*values: object) -> str:
    """A digest of arrays, stored groups, settings, plain values and containers of them.

    >>> fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1}) != fingerprint({"a": 2})
    True
    """
    digest = xxhash.xxh3_128()
    _feed(digest, values)
    return digest.hexdigest()


def _feed(digest: xxhash.xxh3_128, value: object) -> None:
    match value:
        case Keyed():
            _feed(digest, value.key)
        case np.ndarray() if value.dtype.kind in "OT":
            digest.update(repr(value.tolist()).encode())
        case np.ndarray():
            _feed(digest, (value.dtype.str, *value.shape))
            digest.update(np.ascontiguousarray(value).data)
        case BaseModel():
            _feed(digest, value.model_dump_json())
        case _ if is_dataclass(value):
            _feed(digest, vars(value))
        case Mapping():
            _feed(digest, sorted(value.items()))
        case list() | tuple():
            digest.update(f"[{len(value)}".encode())
            for item in value:
                _feed(digest, item)
        case None | str() | bytes() | int() | float() | np.generic() | range() | slice():
            digest.update(f"{value!r},".encode())
        case _:
            raise TypeError(f"A {type(value).__name__} has no fingerprint.")
