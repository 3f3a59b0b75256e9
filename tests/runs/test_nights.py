"""A quiet night ends a day."""

import numpy as np
import pandas as pd
import pytest

from harness import rows_of, run, save
from reid_core.runs.nights import mornings
from reid_core.simulation.site import simulate

HOUR = 3600


@pytest.mark.parametrize(
    ("hours", "cameras", "timezone", "expected"),
    [
        ([9, 18, 32, 40, 57], "aaaaa", "UTC", [32, 57]),
        ([18, 25, 33], "aaa", "UTC", [25, 33]),
        ([8, 17], "aa", "UTC", []),
        ([8, 17], "aa", "Asia/Tokyo", [17]),
        ([21, 26], "aa", "UTC", []),
        ([18, 32], "ab", "UTC", []),
        ([np.nan, np.nan], "aa", "UTC", []),
    ],
)
def test_a_night_is_long_dark_and_no_wrong_clock(hours, cameras, timezone, expected):
    start = HOUR * np.array(hours, float)
    rows = pd.DataFrame({"start": start, "end": start + 5, "camera": list(cameras), "clock": ""})
    assert (mornings(rows, timezone) / HOUR).tolist() == expected


@pytest.mark.parametrize(("horizon", "at_once"), [(24, True), (24, False), (48, True)])
def test_regulars_have_an_identity_a_day(tmp_path, horizon, at_once):
    site = simulate(30, 3, dimensions=64, look_alikes=0, revisits=0)
    noise = np.random.default_rng(0).normal(0, 0.02, (2, *site["features"].shape))
    for day in range(2):
        times = {name: site[name] + np.timedelta64(day, "D") for name in ("start", "end")}
        features = site["features"] + noise[day]
        save(tmp_path / "inbox" / f"{day}.npz", site, features=features, **times)
        if day or not at_once:
            run(tmp_path / "store", tmp_path / "inbox", "--set", f"horizon_hours={horizon}")
    rows = rows_of(tmp_path / "store")
    dates = (rows["start"] // (24 * HOUR)).groupby(rows["identity"]).nunique()
    assert (dates == horizon // 24).all()
    assert len(dates) == pytest.approx(30 * 48 / horizon, rel=0.1)
