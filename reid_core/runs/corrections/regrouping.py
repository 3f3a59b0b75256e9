"""Making some of a store's rows obey the answers, with its model to settle who goes where."""

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.algorithms.blocks import euclidean
from reid_core.algorithms.matching.binding import bind
from reid_core.methods import method_named
from reid_core.methods.window import observe
from reid_core.runs.corrections.ties import Ties
from reid_core.settings.loading import resolve
from reid_core.store import parts
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import Manifest


def regroup(
    rows: pd.DataFrame, identity: Array, ties: Ties, manifest: Manifest, array_store: ArrayStore
) -> Array:
    """`binding.bind` for the rows of some whole identities, under the manifest's model."""

    def measure(some: Array, others: Array) -> Array:
        return _distances(rows.iloc[np.r_[some, others]], len(some), manifest, array_store)

    answers = ties.among(rows["key"].to_numpy())
    return bind(identity, answers, observe(np.empty((len(rows), 0)), rows), measure)


def _distances(
    rows: pd.DataFrame, queries: int, manifest: Manifest, array_store: ArrayStore
) -> Array:
    """From the first so many rows to the rest. An erasure can leave a store without a model."""
    model = {name: Ref(array_store, key) for name, key in manifest.model.items()}
    projection = model.pop("projection", None)
    pieces = parts.locate(array_store, rows)
    seen = observe(parts.gather_features(pieces, manifest.dimensions or 0, projection), rows)
    query, gallery = seen[:queries], seen[queries:]
    if not model:
        return euclidean(query.features, gallery.features)(slice(0, queries))
    settings = resolve(manifest.settings, {})
    scorer = method_named(settings.method).scorer(model, settings)
    return scorer.distances(query, gallery)(slice(0, queries))
