"""Which gallery row each query itself is. That row is no answer to it."""

import numpy as np
import pandas as pd

from ...data.features.featureset import Split, row_blocks

# Two embeddings of one item differ a little, by their batches or by being stored in float16. This
# is the most that they may, as a share of the row's distance from the gallery's mean.
_TOLERANCE = 1e-3
_ROWS_FOR_THE_MEAN = 256


def find_own_rows(queries: Split, gallery: Split, by_vector: bool = False) -> np.ndarray | None:
    """(queries,) each one's own gallery row, or −1. None if no query has one.

    It is the row of the same id and vector. Where a side has no ids, the queries are own rows if
    they are the whole gallery in its order or, with `by_vector`, if every one of them is in it.
    """
    if queries is gallery:
        return np.arange(len(gallery))
    if queries.ids is not None and gallery.ids is not None:
        rows = _of_same_id_and_vector(queries, gallery)
        return rows if (rows >= 0).any() else None
    if are_equal(queries, gallery):
        return np.arange(len(gallery))
    if by_vector and (gallery.features[:, 0] == queries.features[0, 0]).any():
        places = {vector_hash(vector): row for row, vector in enumerate(gallery.features)}
        rows = np.array([places.get(vector_hash(vector), -1) for vector in queries.features])
        return rows if (rows >= 0).all() else None
    return None


def are_equal(a: Split, b: Split) -> bool:
    """Whether two splits hold the same vectors in the same order."""
    return np.array_equal(a.features[0], b.features[0]) and np.array_equal(a.features, b.features)


def vector_hash(vector: np.ndarray) -> int:
    return hash(vector.astype(np.float32).tobytes())


def _of_same_id_and_vector(queries: Split, gallery: Split) -> np.ndarray:
    own = np.full(len(queries), -1)
    asked = set(queries.row_ids.tolist())
    gallery_ids = gallery.row_ids
    if asked.isdisjoint(gallery_ids.tolist()):  # as is usual
        return own
    query_ids = pd.Index(queries.row_ids)
    namesakes = np.flatnonzero(pd.Index(gallery_ids).isin(query_ids))
    shares_its_id = pd.Index(gallery_ids[namesakes]).duplicated(keep=False)

    alone = namesakes[~shares_its_id]
    places = pd.Index(gallery_ids[alone]).get_indexer(query_ids)
    asking = np.flatnonzero(places >= 0)
    centre = gallery.features[:: max(1, len(gallery) // _ROWS_FOR_THE_MEAN)].mean(0, np.float64)
    for block in row_blocks(len(asking), len(centre)):
        some = asking[block]
        rows = alone[places[some]]
        vectors = gallery.features[rows].astype(np.float64)
        gaps = np.linalg.norm(vectors - queries.features[some], axis=1)
        is_same = gaps <= _TOLERANCE * np.linalg.norm(vectors - centre, axis=1)
        own[some[is_same]] = rows[is_same]

    # Comparing every pair that shares an id could take very long, so these must be equal exactly.
    sharing = namesakes[shares_its_id]
    by_content = {(gallery_ids[row], vector_hash(gallery.features[row])): row for row in sharing}
    for query in np.flatnonzero(query_ids.isin(gallery_ids[sharing])):
        own[query] = by_content.get((query_ids[query], vector_hash(queries.features[query])), -1)
    return own
