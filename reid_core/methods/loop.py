"""The loop that every method runs on."""

from functools import partial
from itertools import count

from reid_core.methods.base import Fit, Method


def fit(method: Method) -> tuple[Fit, list[dict[str, float]]]:
    """Run a method to its end. Returns its result and each round's figures."""
    run, rounds = method.runner.execute.as_one, []
    run("cluster", method.cluster)
    for number in count(1):
        matches = run("match", method.match)
        found = run("barrier", partial(method.barrier, matches))
        rounds.append({"round": number, **found.figures})
        if found.settled:
            break
        run("update", method.update)
    return run("result", method.result), rounds
