"""The recorders whose paths `guessing` would get wrong, each with its patterns.

The first pattern that fits a path is used. A pattern with no ``{camera}`` leaves the camera to the
folders above it. ``docs/cameras.md`` lists them, and a test holds the two together.
"""

from reid_core.readers.recordings.patterns import Pattern

_PATTERNS = {
    "Axis": ["%Y%m%d/%H/%Y%m%d_%H%M%S_????_{camera}/%Y%m%d_%H/%Y%m%d_%H%M%S_????"],
    "Dahua and Amcrest": [
        "%Y-%m-%d/001/dav/%H/%H.%M.%S-*",
        "%Y-%m-%d/{camera}/dav/%H/%H.%M.%S-*",  # A recorder's further channels.
        "%Y-%m-%d/%Hhour/%H.%M.%S-*",
        "%Y-%m-%d/video_001/%H.%M.%S-*",
    ],
    "Frigate": ["%Y-%m-%d/%H/{camera}/%M.%S{utc}"],
    "Hikvision": ["{camera}_0################"],
    "MEVA": [
        "%Y-%m-%d/##/%Y-%m-%d.%H-%M-%S.##-##-##.{camera}.r{number}",
        "%Y-%m-%d.%H-%M-%S.##-##-##.{camera}.r{number}",
        "%Y-%m-%d.%H-%M-%S.##-##-##.{camera}",
    ],
    "Nx Witness": ["%Y/%m/%d/%H/%s%f_{number}", "%Y/%m/%d/%H/%s%f"],
    "Reolink": ["Rec???_%Y%m%d_%H%M%S_{number}_*", "Rec???_DST%Y%m%d_%H%M%S_{number}_*"],
    "Tapo": ["%Y%m%d_%H%M%S_tp{number}"],
    "UniFi Protect": [
        # Names with an end come first, or their start would be taken for a part of the camera.
        "{camera} - %m-%d-%Y, %I.%M.%S %p %z - *",
        "{camera} %m-%d-%Y, %I.%M.%S %p %z - *",
        "{camera} %m-%d-%Y, %I.%M.%S %p - {number}-*",
        "{camera} %m-%d-%Y, %H.%M.%S %z - *",
        "{camera} - %m-%d-%Y, %I.%M.%S %p %z",
        "{camera} - %m-%d-%Y, %I.%M.%S %p*",
        "{camera} %m-%d-%Y, %I.%M.%S %p %z",
        "{camera} %m-%d-%Y, %I.%M.%S %p*",
    ],
    "Wyze": ["record/%Y%m%d/%H/%M"],
    "Xiaomi": ["%Y%m%d%H/%MM%SS_%s"],
    "Yi": ["%YY%mM%dD%HH/*%MM%SS*"],
    "ZoneMinder": [
        "{camera}/%y/%m/%d/%H/%M/%S/{number}-video*",
        "{camera}/%Y-%m-%d/{number}/{number}-video*",
        "{camera}/{number}/{number}-video*",
    ],
}

RECORDERS = {Pattern(text): name for name, texts in _PATTERNS.items() for text in texts}
"""The name of the recorder that each pattern is from."""
