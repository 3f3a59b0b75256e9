"""The published model: what this fit learned, joined to what earlier fits knew better.

It holds aggregates only. Arrays by camera have one entry more, for any unknown camera.
"""

from collections.abc import Mapping

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.similarity.calibration import Calibration
from reid_core.algorithms.similarity.cameras import covariance
from reid_core.algorithms.similarity.transit import Routes
from reid_core.methods.adaptive import stored
from reid_core.store.arrays import Ref, concatenated

_COMMONNESS = 1.5
_FADE, _OUTWEIGHS = 0.8, 4


def commonness(vectors: Array, spread: Array) -> Array:
    """Each row's offset, in proportion to how widely its cosines with the site's rows spread."""
    variance = np.einsum("ij,ij->i", vectors @ spread, vectors)
    return np.asarray(_COMMONNESS * np.sqrt(np.maximum(variance, 0)), np.float32)


def spread(spaces: list[Ref]) -> Arrays:
    vectors = concatenated(spaces, "vectors")
    site = covariance(vectors[:: len(vectors) // 16_384 + 1])
    offsets = [commonness(vectors[rows], site) for rows in blocks(len(vectors), 1, 4096)]
    return {"covariance": site, "offset": np.concatenate(offsets)}


def describe(
    names: tuple[str, ...], counts: Array, site: Arrays, spaces: list[Arrays], crowd: Arrays,
    learned: Arrays, curves: tuple[Calibration, Calibration], before: Mapping[str, Arrays],
) -> Arrays:  # fmt: skip
    maps = stored.joined(spaces, "maps")
    model = {
        "names": np.array(names),
        "rows": np.append(counts, counts.sum()).astype(float),
        "means": np.vstack([stored.joined(spaces, "means"), site["centre"]]),
        "maps": np.vstack([maps, maps.mean(axis=0, keepdims=True)]),
        "basis": site["basis"],
        "sampled": site["sampled"],
        "covariance": crowd["covariance"],
        "curve": np.array(curves[0]),
    } | _for_scoring(stored.routes(learned), *curves)._asdict()
    return _with_memory(model, before["cameras"]) if before else model


def _for_scoring(routes: Routes, across: Calibration, within: Calibration) -> Routes:
    """Routes for one curve: a camera's route to itself takes on the other curve's level.

    A route's share of the matches is known only roughly, so a mild surplus or lack is dropped.
    """
    cameras = np.arange(len(routes.table) - 1)
    own, table = routes.table[cameras, cameras], routes.table.copy()
    table[cameras, cameras] = len(routes.knots) + cameras
    evidence = routes.evidence.copy()
    evidence[:, -1] -= evidence[:, -1].clip(-0.5, 0.5)
    shift = np.float32(across.slope * (across.even - within.even))
    knots = np.vstack([routes.knots, routes.knots[own]])
    return Routes(table, knots, np.vstack([evidence, evidence[own] + shift]))


def _with_memory(new: dict[str, Array], old: Arrays) -> Arrays:
    """Keep a camera's old map and routes while they rest on far more rows than its new ones.

    Old rows count for less with each fit that sees the camera, so a re-aimed one is relearned.
    """
    names = sorted({*new["names"].tolist(), *old["names"].tolist()})
    now, then = (places(model["names"].tolist(), names) for model in (new, old))
    present, known = (np.append(p[:-1] < p[-1], True) for p in (now, then))
    rows, remembered = new["rows"][now] * present, old["rows"][then] * known
    remembered = np.where(present, _FADE * remembered, remembered)
    kept = remembered > _OUTWEIGHS * rows
    turn = old["basis"].T @ new["basis"]
    rest = np.eye(len(turn), dtype=np.float32) - turn.T @ turn
    means, maps = new["means"][now], new["maps"][now]
    means[kept] = old["means"][then[kept]] @ turn
    maps[kept] = turn.T @ old["maps"][then[kept]] @ turn + rest

    from_old = (kept[:, None] | kept) & known[:, None] & known
    table = np.where(
        from_old,
        old["table"][np.ix_(then, then)] + len(new["knots"]),
        new["table"][np.ix_(now, now)],
    )
    used, table = np.unique(table, return_inverse=True)
    joined = {name: np.vstack([new[name], old[name]])[used] for name in ("knots", "evidence")}
    if kept[-1]:
        joined |= {"covariance": turn.T @ old["covariance"] @ turn, "curve": old["curve"]}
    cameras = {"names": np.array(names), "rows": np.where(kept, remembered, rows)}
    return new | joined | cameras | {"means": means, "maps": maps, "table": table.astype(np.int32)}


def places(known: list[str], names: list[str]) -> Array:
    """Each name's entry in a model, then the entry for unknown cameras."""
    numbers = {name: number for number, name in enumerate(known)}
    return np.array([*(numbers.get(name, len(known)) for name in names), len(known)], np.int32)
