"""The fields of a `Search` record, from the problem and from what was found."""

from typing import Any

import numpy as np

from ..nearest.copies import copy_numbers
from ..results.measures import Measures
from .problem import SearchProblem
from .reduced import Retrieved
from .truth import Marks

Fields = dict[str, Any]


def of_problem(problem: SearchProblem) -> Fields:
    """The fields that describe the gallery and the queries, which are the same for every method."""
    gallery, queries, query_set = problem.gallery, problem.queries, problem.query_set
    query_codes = np.empty(0, np.int32)
    if gallery.labels is not None and queries.labels is not None:
        places = {name: code for code, name in enumerate(gallery.classes.tolist())}
        in_gallery = np.array([places.get(name, -1) for name in queries.classes], np.int32)
        query_codes = in_gallery[queries.codes]
    return {
        "classes": np.empty(0, str) if gallery.labels is None else gallery.classes,
        "query_ids": queries.row_ids,
        "query_codes": query_codes,
        "query_provenance": {} if query_set is None else query_set.provenance,
        "duplicates": int(np.count_nonzero(copy_numbers(gallery.features))),
    }


def of_answers(problem: SearchProblem, k: int, own: Retrieved, plain: Retrieved | None) -> Fields:
    """The first k answers, and the ids and classes of the gallery rows among them."""
    answers = {"neighbors": own.rows[:, :k].astype(np.int32)}
    if plain is not None:
        answers["plain_neighbors"] = plain.rows[:, :k].astype(np.int32)
    fields = answers | {"scores": own.scores[:, :k]}
    if not problem.within:
        gallery = problem.gallery
        rows = np.unique(list(answers.values()))
        fields["found_rows"] = rows
        fields["found_ids"] = rows.astype(str) if gallery.ids is None else gallery.ids[rows]
        if gallery.labels is not None:
            fields["found_codes"] = gallery.codes[rows]
    return fields


def of_marks(own: Marks, plain: Marks, scored: np.ndarray) -> Fields:
    """How the `scored` queries did, with the reduction and without."""
    return {
        "ranks": np.where(scored, own.ranks, -1),
        "plain_ranks": np.where(scored, plain.ranks, -1),
        "marks": _as_table(own.of_all_answers)[scored],
        "plain_marks": _as_table(plain.of_all_answers)[scored],
    }


def _as_table(measures: Measures) -> np.ndarray:
    dtype = [(name, float) for name in measures]
    return np.asarray(np.rec.fromarrays(list(measures.values()), dtype))
