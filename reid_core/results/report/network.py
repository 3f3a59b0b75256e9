"""The camera network that the identities imply, laid out as a graph."""

import re
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path

from reid_core._support.types import Array
from reid_core.results.exports.tables import moves

CAMERAS = 120
ROUTES = 1_000
FEW = 12
_SMALL, _LARGE = np.array([640, 440]), np.array([1120, 640])
_MARGIN = np.array([64, 30])
_LINKS_EACH = 4
_LABEL = 14  # characters that fit on a node

_GRID_COLUMNS, _GRID_ROWS = 11, 15  # Of the places where a camera's name may stand.


def network(steps: pd.DataFrame) -> dict[str, Any]:
    """Nodes, edges and the busiest routes, from `visits`.

    Where no times compare between cameras, an edge counts the people that two cameras share.
    """
    routes = moves(steps)
    if not (timed := not routes.empty):
        routes = _shared(steps)
    sizes = steps["camera"].value_counts().sort_index()
    drawn = sizes.nlargest(CAMERAS).sort_index()
    pairs = _both_ways(routes)
    edges = _main_edges(pairs, drawn.index)
    shares = _layout(len(drawn), edges["a"].to_numpy(), edges["b"].to_numpy())
    few = len(drawn) <= FEW
    size = _SMALL if few else _LARGE
    places = (_MARGIN + (shares if few else _on_grid(shares)) * (size - 2 * _MARGIN)).round(1)
    start, end = places[edges["a"]], places[edges["b"]]
    edges[["x1", "y1", "x2", "y2"]] = np.hstack([start, end])
    edges["angle"] = np.degrees(np.arctan2(*(end - start).T[::-1])).round()
    edges["weight"] = np.sqrt(edges["total"] / edges["total"].max()).round(2)
    edges[["x", "y"]] = (
        _label_places(start, end, places) if few else (0.6 * start + 0.4 * end).round()
    )
    labels = short_names(list(drawn.index), _LABEL if few else _LABEL - 2)
    return {
        "timed": timed,
        "nodes": list(zip(drawn.index, labels, drawn, *places.T, strict=True)),
        "edges": edges.to_dict("records"),
        "routes": pairs[:ROUTES].to_dict("records"),
        "all_routes": len(pairs),
        "size": size,
        "few": few,
    }


def _shared(rows: pd.DataFrame) -> pd.DataFrame:
    seen = rows[["identity", "camera"]].drop_duplicates()
    camera, names = pd.factorize(seen["camera"], sort=True)
    visited = sparse.csr_array(
        (np.ones(len(seen), int), (camera, pd.factorize(seen["identity"])[0]))
    )
    both = sparse.triu(visited @ visited.T, 1)
    return pd.DataFrame(
        {"from_camera": names[both.row], "to_camera": names[both.col], "count": both.data}
    )


def short_names(names: list[str], most: int) -> list[str]:
    """Labels of about so many characters at most, all different. Words that names share go first.

    >>> short_names(["Building A - north door", "Building A - south door", "Building A - till"], 12)
    ['north door', 'south door', 'till']
    >>> short_names(["Level one, east lift lobby", "Level one, west lift lobby", "Gate"], 12)
    ['east …lobby', 'west …lobby', 'Gate']
    >>> short_names(["corridor1cameraleft", "corridor2cameraleft"], 12)
    ['corri…aleft 1', 'corri…aleft 2']
    """
    if max(map(len, names)) <= most:
        return names
    labels = pd.Series(_shortened(names, most))
    for label, alike in labels.groupby(labels).indices.items():
        own = [names[place] for place in alike]
        labels[alike] = _shortened(own, most) if len(own) > 1 else label
    number = (labels.groupby(labels).cumcount() + 1).astype("str")
    return list(labels.mask(labels.duplicated(keep=False), labels + " " + number))


def _shortened(names: list[str], most: int) -> list[str]:
    """Without the words that all begin with, and then without their middles if they are long."""
    words = [re.split(r"(?<=[\W_])", name)[:-1] for name in names]
    alike = takewhile(lambda same: len(set(same)) == 1, zip(*words, strict=False))
    shared, half = "".join(same[0] for same in alike), (most - 1) // 2
    rests = [name.removeprefix(shared) or name for name in names]
    return [rest if len(rest) <= most else f"{rest[:half]}…{rest[-half:]}" for rest in rests]


def _both_ways(routes: pd.DataFrame) -> pd.DataFrame:
    """Each pair of cameras in its busier direction, with the way back's figures as ``_back``."""
    ends = ["from_camera", "to_camera"]
    back = routes.rename(columns=dict(zip(ends, ends[::-1], strict=True)))
    pairs = routes.merge(back, "left", on=ends, suffixes=("", "_back"))
    pairs["count_back"] = pairs["count_back"].fillna(0).astype(int)
    is_first = pairs["from_camera"] < pairs["to_camera"]
    is_tied = pairs["count"] == pairs["count_back"]
    pairs = pairs[(pairs["count"] > pairs["count_back"]) | (is_tied & is_first)]
    pairs = pairs.assign(total=pairs["count"] + pairs["count_back"])
    return pairs.sort_values("total", ascending=False, kind="stable")


def _main_edges(routes: pd.DataFrame, cameras: pd.Index) -> pd.DataFrame:
    """Those of `_both_ways` that are among a camera's main ones."""
    a, b = (cameras.get_indexer(routes[side]) for side in ("from_camera", "to_camera"))
    edges = routes.assign(a=a, b=b, pair=np.minimum(a, b) * len(cameras) + np.maximum(a, b))
    edges = edges[(a >= 0) & (b >= 0)]
    ends = edges.melt(["pair", "total"], ["a", "b"], value_name="node")
    totals = ends.groupby("node")["total"]
    main = totals.rank(method="first", ascending=False) <= _LINKS_EACH
    main &= ends["total"] >= totals.transform("max") / 4
    return edges[edges["pair"].isin(ends["pair"][main])].sort_values("total", kind="stable")


def _layout(count: int, a: Array, b: Array) -> Array:
    """Places in the unit square, as far apart as their hops, by stress majorisation."""
    graph = sparse.csr_array((np.ones(len(a)), (a, b)), (count, count))
    hops = shortest_path(graph, directed=False)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    weights = (1 - np.eye(count)) / np.maximum(hops, 1) ** 2
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)

    def settle(places: Array) -> tuple[float, Array]:
        for _ in range(150):
            apart = np.linalg.norm(places[:, None] - places, axis=2)
            pull = weights * hops / np.maximum(apart, 1e-9)
            places = inverse @ (pull.sum(axis=1)[:, None] * places - pull @ places)
        return float((weights * (apart - hops) ** 2).sum()), places

    starts = np.random.default_rng(0).standard_normal((6, count, 2))
    places = min(map(settle, starts), key=lambda found: found[0])[1]
    places = places @ np.linalg.svd(places)[2].T  # The long way lies across the page.
    extent = np.ptp(places, axis=0)
    return np.where(extent > 0.1, (places - places.min(axis=0)) / np.maximum(extent, 0.1), 0.5)


def _on_grid(places: Array) -> Array:
    """The nearest places on a staggered grid, so that no name covers another."""
    row, column = np.divmod(np.arange(_GRID_COLUMNS * _GRID_ROWS), _GRID_COLUMNS)
    across = (column + row % 2 / 2) / (_GRID_COLUMNS - 0.5)
    cells = np.column_stack([across, row / (_GRID_ROWS - 1)])
    costs = np.square(places[:, None] - cells).sum(axis=2)
    return np.asarray(cells[linear_sum_assignment(costs)[1]])


def _label_places(start: Array, end: Array, nodes: Array) -> Array:
    """On each edge, a point near its middle that keeps clear of nodes, labels and other edges."""
    # Places to try along each edge, from its middle outwards.
    shares = np.array(sorted(np.linspace(0.1, 0.9, 25), key=lambda share: abs(share - 0.5)))
    along = start[:, None] + shares[:, None] * (end - start)[:, None]

    def room(choices: Array, others: Any, clearance: tuple[int, int]) -> Array:
        apart = np.abs(choices[:, None] - np.reshape(others, (-1, 2))) / clearance
        return np.asarray(np.maximum(apart[..., 0], apart[..., 1]).min(axis=1, initial=1))

    taken = list(nodes)
    for edge, choices in enumerate(along):
        clear = room(choices, np.delete(along, edge, axis=0), (44, 20))
        taken.append(choices[(3 * room(choices, taken, (84, 36)) + clear).argmax()])
    return np.reshape(taken[len(nodes) :], (-1, 2)).round(1)
