"""The figures of the first page: the verdict, the head count, routes, cameras and accuracy."""

from typing import Any

from reid_core.results.exports.tables import visits
from reid_core.results.exports.time_formats import readable, reads_as_date
from reid_core.results.report import health
from reid_core.results.report.accuracy import accuracy
from reid_core.results.report.charts import on_main_clock, people_over_time
from reid_core.results.report.network import network
from reid_core.results.report.records import summaries
from reid_core.results.selection import Period
from reid_core.results.snapshot import Snapshot
from reid_core.results.trust import verdict
from reid_core.tracklets.people import IGNORED, PERSON, head_count


def overview(snapshot: Snapshot, period: Period) -> dict[str, Any]:
    """What ``overview.html`` shows. Routes leave out the ignored, and counts are of people."""
    chosen, zone = period.select(snapshot.rows), snapshot.settings.timezone
    rows = chosen[chosen["identity"] >= 0]
    basics = {
        "verdict": verdict(snapshot.manifest),
        "tracklets": len(rows),
        "unfitted": len(chosen) - len(rows),
        "outside": len(snapshot.rows) - len(chosen),
    }
    if rows.empty:
        return basics
    kind = rows["identity"].map(snapshot.judged["kind"])
    of_people, timed = rows[kind == PERSON], on_main_clock(rows)
    people_on_clock = timed[timed.index.isin(of_people.index)]
    stays = summaries(snapshot, of_people)["stay"]
    cameras = health.health(snapshot, rows)
    counted = of_people.groupby("camera")["identity"].nunique()
    cameras["people"] = counted.reindex(cameras["camera"], fill_value=0).to_numpy()
    rounds = snapshot.manifest.rounds
    last_fit = max((i for i, figures in enumerate(rounds) if figures["round"] == 1), default=0)
    return basics | {
        "count": head_count(snapshot.judged.loc[rows["identity"].unique()]),
        "stay": stays.dropna().median() if stays.notna().any() else None,
        "first": readable(timed.nsmallest(1, "start"), zone).sum(),
        "last": readable(timed.nlargest(1, "end"), zone, "end").sum(),
        "dated": reads_as_date(timed).any(),
        "untimed": len(rows) - len(timed),
        "over_time": people_over_time(people_on_clock, zone),
        "rounds": rounds[last_fit:],
        "network": network(visits(rows[kind != IGNORED])) if (kind != IGNORED).any() else None,
        "health": cameras.to_dict("records"),
        "health_sample": health.SAMPLE,
        "accuracy": accuracy(snapshot, chosen),
    }
