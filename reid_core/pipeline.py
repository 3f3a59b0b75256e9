"""The loop that every method runs on."""

from itertools import count

from reid_core.methods.base import Fit, Method


def fit(method: Method) -> tuple[Fit, list[dict[str, float]]]:
    """Run a method to its end. Returns its result and each round's figures."""
    rounds = []
    method.cluster()
    for number in count(1):
        found = method.barrier(method.match())
        rounds.append({"round": number, **found.figures})
        if found.settled:
            break
        method.update()
    return method.result(), rounds
