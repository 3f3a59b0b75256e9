"""One verdict on whether a store's latest results can be trusted. See ``docs/trust.md``.

Runs check the cameras and keep what they find in the manifest. This puts it into words, and so
loads no array.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from reid_core._support.wording import counted, duration
from reid_core.store.manifest import Fault, Manifest

_FIRST_DATE = 3e8  # `tracklets.times.FIRST_DATE`, which would load pandas.

_COUNTED_AS = {
    "black": "with a blank picture",
    "stopped": "stopped early",
    "nobody": "seeing nobody",
    "clock": "with a wrong clock",
    "date": "with a wrong date",
    "features": "with features from another model",
}


@dataclass(frozen=True)
class Reason:
    """One thing that is wrong.

    Attributes
    ----------
    kind : a `Fault`'s kind, or "set aside".
    camera : the camera at fault, or None for a file.
    text : whole sentences, with the remedy. They may quote the inputs.
    """

    kind: str
    camera: str | None
    text: str


@dataclass(frozen=True)
class Verdict:
    """Whether a version can be trusted, and why not.

    Attributes
    ----------
    reasons : the cameras' faults, and then the files that are set aside.
    last_footage : for every camera, when its latest footage ended, as text in the site's zone. It
        is None for a camera that has no times on the site's clock.
    checked : false for a version that an earlier release wrote, without checking its cameras.
    """

    reasons: list[Reason]
    last_footage: dict[str, str | None]
    checked: bool

    @property
    def trusted(self) -> bool:
        """Whether no check found a fault."""
        return not self.reasons

    @property
    def summary(self) -> str:
        """The verdict in one sentence. It names no camera or file, so Prefect may have it."""
        if self.trusted and not self.checked:
            return "No file is set aside. The next run with new footage will check the cameras."
        if self.trusted:
            return "No faults found in the cameras or the files."
        counts = [
            f"{counted(count, 'file')} set aside"
            if kind == "set aside"
            else f"{counted(count, 'camera')} {_COUNTED_AS[kind]}"
            for kind, count in Counter(reason.kind for reason in self.reasons).items()
        ]
        return f"Needs attention: {', '.join(counts)}."


def verdict(manifest: Manifest) -> Verdict:
    """The verdict on one version of a store."""
    zone = ZoneInfo(manifest.settings.get("timezone", "UTC"))
    checks = manifest.checks
    reasons = [
        Reason(check.fault.kind, camera, f"Camera {camera} {_explained(check.fault, zone)}")
        for camera, check in checks.items()
        if check.fault
    ]
    reasons += [Reason("set aside", None, f"Set aside {e.reason}") for e in manifest.set_aside]
    last_footage = {
        camera: None if check.last_footage is None else _time(check.last_footage, zone)
        for camera, check in checks.items()
    }
    unchecked = dict.fromkeys(manifest.cameras)
    return Verdict(reasons, last_footage or unchecked, checked=bool(checks or not unchecked))


def _explained(fault: Fault, zone: ZoneInfo) -> str:
    """What is wrong and what to do about it, to follow the camera's name."""
    length = duration(abs(fault.seconds))
    time = "" if fault.time is None else _time(fault.time, zone)
    during = f"since {time}, for {length}" if time else f"in all of its latest {length} of footage"
    match fault.kind:
        case "black":
            return f"is black or blank {during}. Check its lens, lighting and cable."
        case "nobody":
            return f"has seen nobody {during}. Check where it points, and that people pass it."
        case "stopped":
            return (
                f"stopped at {time}, {length} before the others. "
                "Check its recorder, and that its files arrive."
            )
        case "clock":
            side = "ahead of" if fault.seconds > 0 else "behind"
            return (
                f"has a clock about {length} {side} the others', by when they see the same people. "
                "Set its clock, correct its times in the input, and run again."
            )
        case "date":
            return (
                f"has footage dated {time}, which cannot be true. "
                "Set its clock, correct its times in the input, and run again."
            )
        case "features":
            return (
                "has features that seem to come from another model than the rest, so its matches "
                "mean nothing. Embed its tracklets with the store's model, and run again."
            )


def _time(seconds: float, zone: ZoneInfo) -> str:
    if seconds < _FIRST_DATE:
        return f"{seconds:.0f} s"
    return f"{datetime.fromtimestamp(seconds, zone):%Y-%m-%d %H:%M:%S}"
