"""Settings from a TOML file, the environment and ``--set``, laid over a store's own."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import reduce
from os.path import expanduser
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from reid_core._support.errors import InputError
from reid_core.settings import Settings

_PREFIX = "REIDNET_"
_PATHS = (("embedder", "model"), ("detector", "model"), ("footage", "tracks"))


def overrides(config: str | Path | None = None, assignments: Iterable[str] = ()) -> dict[str, Any]:
    """What the user has set: the file, then the environment, then each ``KEY=VALUE``.

    >>> overrides(assignments=["horizon_hours=12", "embedder.model=lomo"])
    {'horizon_hours': 12, 'embedder': {'model': 'lomo'}}
    """
    environment = [
        f"{name.removeprefix(_PREFIX).lower().replace('__', '.')}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith(_PREFIX) and not name.startswith(f"{_PREFIX}TEST_")
    ]
    layers = [_from_file(Path(config))] if config else []
    layers += [_with_full_paths(_assigned(text), Path()) for text in (*environment, *assignments)]
    given: dict[str, Any] = reduce(merge, layers, {})
    resolve({}, given)
    return given


def resolve(stored: Mapping[str, Any], given: Mapping[str, Any]) -> Settings:
    """The settings in force: those ``given``, over a store's own, over the defaults."""
    try:
        settings = Settings.model_validate(merge(stored, given))
    except ValidationError as error:
        raise InputError(" ".join(map(_explain, error.errors()))) from None
    _refuse_switches(given, settings)
    return settings


def merge(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings laid over others, section by section."""
    merged = dict(below)
    for key, value in above.items():
        nested = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
        merged[key] = merge(below[key], value) if nested else value
    return merged


def fields(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting under its dotted name."""
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from fields(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _from_file(path: Path) -> dict[str, Any]:
    try:
        return _with_full_paths(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"The settings file {path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"The settings file {path} is not TOML: {error}. Write lines such as "
            "timezone = 'Europe/Paris', with text in straight single quotes."
        ) from None


def _assigned(text: str) -> dict[str, Any]:
    key, equals, written = (piece.strip() for piece in text.partition("="))
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as horizon_hours=12, not '{text}'.")
    value: Any
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        value = written or None
    for name in reversed(key.split(".")):
        value = {name: value}
    return dict(value)


def _with_full_paths(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A store remembers its settings and workers use them, each from a folder of their own."""
    for section, name in _PATHS:
        value = given[section].get(name) if isinstance(given.get(section), dict) else None
        if value not in (None, "lomo") and (path := folder / expanduser(str(value))).exists():
            given[section][name] = str(path.resolve())
    return given


def _refuse_switches(given: Mapping[str, Any], read: BaseModel, prefix: str = "") -> None:
    """Pydantic reads true as 1, and ``retention_days = true`` would erase all but a day."""
    for name, value in given.items():
        if isinstance(setting := getattr(read, name), BaseModel) and isinstance(value, Mapping):
            _refuse_switches(value, setting, f"{prefix}{name}.")
        elif isinstance(value, bool) and not isinstance(setting, bool):
            raise InputError(f"The setting {prefix}{name} takes a number, not true or false.")


def _explain(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        fault = error["msg"].removeprefix("Value error, ")
        return f"The setting {key} = {error['input']!r} is not valid: {fault}."
    value = error["input"]
    while isinstance(value, Mapping) and value:
        name, value = next(iter(value.items()))
        key += f".{name}"
    names = [name for name, _ in fields()]
    spellings = {name.rpartition(".")[2]: name for name in names} | {name: name for name in names}
    close = get_close_matches(key.lower(), spellings, n=1)
    advice = f"Did you mean {spellings[close[0]]}?" if close else "See docs/settings.md."
    return f"There is no setting {key}. {advice}"
