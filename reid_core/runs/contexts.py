"""Whether a source is described as it was when the store read it, perhaps in another release.

A store keeps the digest of a source's `Context`, and the names of the fields that it covered. A
field that a later release has added is no change for as long as it has its default.
"""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from reid_core._support.fingerprint import fingerprint
from reid_core.readers.source import Context


def describe(context: Context) -> str:
    """What a store keeps of a context: its digest, and then its fields' dotted names."""
    values = context.values()
    return " ".join([fingerprint(values), *_names(values)])


def is_described_by(context: Context, description: str) -> bool:
    """Whether the context means the same as the one that `describe` was given."""
    digest, *names = description.split()
    values = context.values()
    covered = _restricted(values, set(names))
    if fingerprint(covered) != digest:
        return False
    try:
        return covered == values or type(context).model_validate(covered) == context
    except ValidationError:  # It is of another kind now, which has further fields.
        return False


def _names(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _names(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def _restricted(
    values: Mapping[str, Any], names: Container[str], prefix: str = ""
) -> dict[str, Any]:
    kept = {}
    for name, value in values.items():
        if prefix + name in names:
            kept[name] = value
        elif isinstance(value, Mapping) and (some := _restricted(value, names, f"{prefix}{name}.")):
            kept[name] = some
    return kept
