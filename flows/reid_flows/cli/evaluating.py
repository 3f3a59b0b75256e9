"""The command that scores a store against ground truth."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from reid_flows.cli import options as o

_RANKING = {
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "rank10": "Rank-10",
    "rank20": "Rank-20",
    "map": "mAP",
    "minp": "mINP",
}


def evaluate(
    store: o.StoreArgument,
    rerank: Annotated[bool, Option("--rerank", help="Let scores use the other rows too.")] = False,
    as_json: o.Json = False,
    distances: Annotated[
        Path | None, Option(metavar="FILE.npy", help="Save the queries x gallery distances.")
    ] = None,
    assignments: o.Set = None,
) -> None:
    """Score a store against its labels, beside Euclidean distance.

    \b
    Examples:
      reidnet evaluate site.zarr --rerank
      reidnet evaluate site.zarr --json --set scoring.average_precision=trapezoid
    """
    from reid_core.results import evaluation
    from reid_core.results.snapshot import Snapshot, reading

    def score(snapshot: Snapshot) -> dict[str, Any]:
        if snapshot.rows.empty and not distances:
            return dict.fromkeys(("baseline", "retrieval", "identities"))
        seen = snapshot.observations(snapshot.rows)
        return evaluation.evaluate(
            seen,
            snapshot.rows,
            snapshot.scorer,
            snapshot.settings,
            rerank=rerank,
            distances=distances,
        )

    given = o.settings_given(None, assignments)
    given.pop("method", None)  # The stored model is one method's.
    scores = reading(store, score, given)
    print(json.dumps(scores, indent=2) if as_json else "\n".join(_table(scores)))


def _table(scores: dict[str, Any]) -> list[str]:
    lines = []
    if ranked := scores["retrieval"]:
        lines.append(" " * 10 + "".join(f"{title:>9}" for title in _RANKING.values()))
        for name, part in (("Euclidean", scores["baseline"]), ("reidnet", ranked)):
            lines.append(f"{name:<10}" + "".join(f"{part[key]:9.2f}" for key in _RANKING))
        lines.append(f"{ranked['queries']:,} queries; {ranked['skipped']:,} had nobody to find.")
    if pairs := scores["identities"]:
        lines.append(
            "Identities: precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f}; "
            "{found:,} found, {true:,} true.".format(**pairs)
        )
    return lines or [
        "Nothing to score: no label appears in two cameras. "
        "Add labels with `reidnet run --store STORE --labels FILE`."
    ]
