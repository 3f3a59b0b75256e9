"""A run's outcome in a few lines."""

from reid_core.runs.request import Outcome


def summarise(outcome: Outcome) -> list[str]:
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
        *(manifest.notes if outcome.rounds else ()),
    ]
    if outcome.waiting:
        lines.append(
            f"Still being written, and left for the next run: {counted(outcome.waiting, 'file')}."
        )
    return lines


def counted(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
