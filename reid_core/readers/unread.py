"""Files that no reader takes: what to say of each, and the line that converts it."""

from reid_core._support.files import suffix

KINDS = (
    "Inputs are videos, CAMERA/TRACKLET/*.jpg folders, published data sets, and feature tables "
    "as .npz, .npy, .parquet, .csv or .mat."
)

_SAVEZ = "np.savez('table.npz', features=features, camera=cameras)"
_TO_PARQUET = "Convert it: pd.{}.to_parquet('table.parquet')"
_REMEDIES = {
    "feather arrow ipc": ("Feather", _TO_PARQUET.format("read_feather(path)")),
    "jsonl ndjson": ("JSON lines", _TO_PARQUET.format("read_json(path, lines=True)")),
    "json": ("JSON", f"If it is a feature table: {_TO_PARQUET.format('read_json(path)')}"),
    "orc": ("ORC", _TO_PARQUET.format("read_orc(path)")),
    "xlsx xls xlsm ods": ("A workbook", "Save its sheet as CSV UTF-8."),
    "h5 hdf5 hdf": ("HDF5", f"Load its arrays with h5py, and save them: {_SAVEZ}"),
    "safetensors": ("Safetensors", f"If it holds features, load and save them: {_SAVEZ}"),
    "pkl pickle pt pth joblib": (
        "A pickle, which runs code when it is loaded,",
        f"If it holds features and you trust it, load and save them: {_SAVEZ}",
    ),
    "tar tgz gz bz2 xz zst 7z rar": ("An archive other than zip or .csv.gz", "Unpack it."),
    "heic heif jxl jp2": ("This kind of image", "Convert it to JPEG."),
    "mjpeg mjpg m3u8 ogv mxf vob seq sec ps dat irf g64 bvr": (
        "This kind of recording",
        "If it is a video, convert it: ffmpeg -i FILE -c copy video.mkv",
    ),
}
_BY_SUFFIX = {
    f".{ending}": f"{kind} is not read. {remedy}"
    for endings, (kind, remedy) in _REMEDIES.items()
    for ending in endings.split()
} | {".txt": "If it holds tracks, give its folder with --tracks. If features, name it .csv."}


def reason_for(name: str) -> str:
    """Why a file that no reader has claimed is passed over, judged by its suffix."""
    return _BY_SUFFIX.get(suffix(name), "It is of no kind that is read.")
