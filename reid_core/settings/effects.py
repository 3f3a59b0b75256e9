"""Which settings decide what, so that a run can tell what a changed one has made stale."""

from reid_core.settings import Settings


def fit_settings(settings: Settings) -> dict[str, object]:
    """The settings that decide the identities, under their dotted names."""
    own = _section(settings, settings.method.replace("-", "_"))
    return {"method": settings.method, "horizon_hours": settings.horizon_hours, **own}


def reading_settings(settings: Settings) -> dict[str, object]:
    """The settings that decide a source's tracklets, under their dotted names."""
    reading = _section(settings, "detector") | _section(settings, "footage")
    del reading["footage.tracks"]  # Each batch may bring its own.
    return {"timezone": settings.timezone, **reading}


def _section(settings: Settings, name: str) -> dict[str, object]:
    values = getattr(settings, name).model_dump(mode="json")
    return {f"{name}.{key}": value for key, value in values.items()}
