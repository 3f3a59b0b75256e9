"""The command that scores a store against ground truth."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import reid_core
from reid_core._support.wording import some_of
from reid_flows.cli import options as o

_RANKING = {
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "rank10": "Rank-10",
    "rank20": "Rank-20",
    "map": "mAP",
    "minp": "mINP",
}
_TRAINED_ON_LABELS = (
    "Identities are not scored, as this method was given the labels. "
    "Its ranking is a fair test only on rows with a 'split' of query and gallery."
)
_NOTHING = (
    "Nothing to score: no label appears in two cameras. Add labels with "
    "`reidnet run --store STORE --labels FILE`, or score the boxes with --truth DIR."
)


def evaluate(
    store: o.StoreArgument,
    rerank: Annotated[bool, Option("--rerank", help="Let scores use the other rows too.")] = False,
    as_json: o.Json = False,
    distances: Annotated[
        Path | None, Option(metavar="FILE.npy", help="Save the queries x gallery distances.")
    ] = None,
    truth: Annotated[
        str | None,
        Option(metavar="DIR", help="MOTChallenge files with site-wide ids, named as the videos."),
    ] = None,
    assignments: o.Set = None,
) -> None:
    """Score a store against its labels, or its boxes against ground truth.

    \b
    Examples:
      reidnet evaluate site.zarr --rerank
      reidnet evaluate site.zarr --truth gt/
      reidnet evaluate site.zarr --json --set scoring.average_precision=trapezoid
    """
    from reid_core.results.evaluation import labels_are_identities

    opened = reid_core.open_store(store, settings=o.settings_given(None, assignments))
    scores = opened.evaluate(rerank=rerank, distances=distances, truth=truth)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    lines = [*_retrieval(scores), *_identities(scores), *_tracking(scores)]
    if scores["retrieval"] and labels_are_identities(opened.settings):
        lines.append(_TRAINED_ON_LABELS)
    print("\n".join(lines) or _NOTHING)


def _retrieval(scores: dict[str, Any]) -> Iterator[str]:
    if ranked := scores["retrieval"]:
        yield " " * 10 + "".join(f"{title:>9}" for title in _RANKING.values())
        for name, part in (("Euclidean", scores["baseline"]), ("reidnet", ranked)):
            yield f"{name:<10}" + "".join(f"{part[key]:9.2f}" for key in _RANKING)
        yield f"{ranked['queries']:,} queries; {ranked['skipped']:,} had nobody to find."


def _identities(scores: dict[str, Any]) -> Iterator[str]:
    if pairs := scores["identities"]:
        yield (
            "Identities: precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f}; "
            "{found:,} found, {true:,} true.".format(**pairs)
        )


def _tracking(scores: dict[str, Any]) -> Iterator[str]:
    if boxes := scores.get("tracking"):
        yield "Tracking: IDF1 {idf1:.2f}, HOTA {hota:.2f}, MOTA {mota:.2f}.".format(**boxes)
        yield (
            "Boxes: {boxes_found:.2f}% of the {true_boxes:,} true ones were found; "
            "{boxes_right:.2f}% of the {boxes:,} exported are right.".format(**boxes)
        )
        yield f"Scored against {some_of(boxes['files'])}."
        if boxes["without_truth"]:
            yield f"Not scored, as they have no file: {some_of(boxes['without_truth'])}."
        if boxes["unused_files"]:
            yield f"Not used, as they name no recording: {some_of(boxes['unused_files'])}."
