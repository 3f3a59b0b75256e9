"""A run's outcome in a few lines."""

import sys
from dataclasses import replace

from reid_core._support.wording import counted, head_count_in_words, printable
from reid_core.api.status import head_count
from reid_core.results.trust import verdict
from reid_core.runs.request import Outcome
from reid_core.store.store import Store


def with_head_count(outcome: Outcome) -> Outcome:
    """The outcome as `summarise` needs it. With corrections, counting reads the whole store."""
    if not outcome.manifest.tracklets:
        return outcome
    return replace(outcome, head_count=head_count(Store(outcome.store), outcome.manifest))


def summarise(outcome: Outcome) -> list[str]:
    """What the run did, in counts alone. These lines go to Prefect, so they quote no input."""
    manifest = outcome.manifest
    counts = {
        "added": outcome.added,
        "corrected": outcome.corrected,
        "erased": outcome.erased,
    }
    done = [f"{counted(count, 'tracklet')} {verb}" for verb, count in counts.items() if count]
    if outcome.rounds:
        done.append(f"{counted(len(outcome.rounds), 'round')} of {manifest.settings['method']}")
    lines = [
        f"Published version {manifest.version}: {', '.join(done) or 'no new tracklets'}."
        if outcome.published
        else "Nothing new.",
        f"The store has {counted(manifest.tracklets, 'tracklet')} from "
        f"{counted(len(manifest.cameras), 'camera')}, "
        f"and {counted(manifest.identities, 'identity')}.",
    ]
    if outcome.head_count:
        lines.append(f"Head count: {head_count_in_words(outcome.head_count)}.")
    if too_old := sum(outcome.too_old.values()):
        lines.append(
            f"Left out for being older than retention_days: {counted(too_old, 'tracklet')}."
        )
    if outcome.waiting:
        lines.append(
            f"Still being written, and left for the next run: {counted(outcome.waiting, 'file')}."
        )
    return [*lines, verdict(manifest).summary]


def show_details(outcome: Outcome) -> None:
    """Print what may quote the inputs: the verdict's reasons, rows left out, and any notes."""
    if outcome.sources_read:
        read = counted(outcome.tracklets_read, "tracklet"), counted(outcome.sources_read, "source")
        print("Read {} from {}.".format(*read), file=sys.stderr)
    for note in outcome.notes:
        print(printable(note), file=sys.stderr)
    for reason in verdict(outcome.manifest).reasons:
        print(printable(reason.text), file=sys.stderr)
    for camera, count in outcome.too_old.items():
        print(
            f"{printable(camera)}: left out {counted(count, 'tracklet')} older than "
            "retention_days. If the dates are wrong, correct them and run again.",
            file=sys.stderr,
        )
    for camera, count in outcome.misdated.items():
        print(
            f"{printable(camera)}: check its clock, which dates {counted(count, 'tracklet')} in "
            "the future or before 2001. Retention counts their age from today.",
            file=sys.stderr,
        )
    if outcome.rounds:
        for note in outcome.manifest.notes:
            print(note)
