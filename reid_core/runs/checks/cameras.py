"""Running every check on a version. A new check is one file here and one line below."""

from reid_core.runs.checks.clocks import wrong_clocks
from reid_core.runs.checks.features import foreign_features
from reid_core.runs.checks.recent import Recent
from reid_core.runs.checks.silence import silent_cameras
from reid_core.store.arrays import ArrayStore
from reid_core.store.manifest import CameraCheck, Fault, Manifest


def check_cameras(manifest: Manifest, array_store: ArrayStore) -> dict[str, CameraCheck]:
    """Each camera's last footage and fault, including the cameras that have no tracklets."""
    recent = Recent.of(manifest, array_store)
    # A later fault explains an earlier one, and takes its place: a clock that is three hours
    # behind also looks like a camera that stopped.
    faults = silent_cameras(recent) | wrong_clocks(recent)
    faults |= {name: Fault(kind="date", time=time) for name, time in recent.misdated.items()}
    if manifest.dimensions and not manifest.embedder:  # A store refuses another embedder.
        faults |= foreign_features(recent, array_store, manifest.dimensions)
    return {
        camera: CameraCheck(last_footage=recent.last_footage.get(camera), fault=faults.get(camera))
        for camera in sorted({*manifest.cameras, *recent.footage["camera"], *faults})
    }
