import os
import stat

import pytest

from harness import cli, run, save
from reid_core._support.private import atomic_file


@pytest.fixture
def umask():
    before = os.umask(0)
    yield os.umask
    os.umask(before)


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}


@pytest.mark.parametrize(
    ("mask", "expected"), [(0, {0o770, 0o660}), (0o022, {0o750, 0o640}), (0o077, {0o700, 0o600})]
)
def test_stores_reports_and_exports_are_for_owner_and_group(table, tmp_path, umask, mask, expected):
    umask(mask)
    made = tmp_path / "made"
    run(store := made / "stores" / "site.zarr", table)
    cli("report", store, "--output", made / "pages" / "report.html")
    cli("export", store, "--output", made / "identities.csv")
    cli("evaluate", store, "--distances", made / "distances.npy")
    assert modes(made) == expected


def test_a_writer_with_a_looser_umask_keeps_to_the_stores_mode(site, tmp_path, umask):
    """As a Dask worker does that someone else has started."""
    for half, mask in enumerate((0o077, 0)):
        umask(mask)
        run(tmp_path / "store", save(tmp_path / f"{half}.npz", site, slice(half, None, 2)))
    assert modes(tmp_path / "store") == {0o700, 0o600}


@pytest.mark.parametrize(("before", "after"), [(0o600, 0o600), (0o400, 0o400), (0o644, 0o640)])
def test_replacing_a_file_never_widens_its_mode(tmp_path, umask, before, after):
    (path := tmp_path / "identities.csv").touch(before)
    with atomic_file(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", after)
