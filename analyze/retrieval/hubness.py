"""Hubness over a whole split."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ...common.errors import InputError, log
from ...data.features.featureset import Split
from ..arguments import seed_number, whole_number, whole_numbers
from ..inputs.parallel import raise_errors
from ..inputs.request import Request
from ..inputs.slots import Slots
from ..inputs.sources import Features, Labels, LoadedSplit, sources
from ..methods.classifiers.centroid import Centroid
from ..methods.fitter import Fitter
from ..methods.parsing import Spelled
from ..methods.pipeline import Pipeline
from ..methods.spelling import swept
from ..nearest import faiss_routines
from ..nearest.exact import MOST_NEIGHBORS, nearest
from ..nearest.occurrence import top_prototype_share
from ..nearest.pairs import copy_numbers
from ..nearest.space import Space
from ..results import tables
from ..results.records import Hubness
from ..results.searches import search_table
from ..scoring import score_with
from ..tasks.episodes import Episodes, sample_episodes
from ..tasks.sampling import ClassPool, EpisodeSize, draw_episodes
from .geometry import cosines_to_mean, note_duplicates
from .measuring import Plan, measure_all, searched
from .problem import Sides, sample
from .reduced import asked_reductions

REVISION = 1  # raise it whenever the same inputs would give other results
PROTOTYPE_PROTOCOL, PROTOTYPE_EPISODES = EpisodeSize(ways=5, shots=1, queries=15), 1000
SUBSET_CLASSES, SUBSET_SIZE = 5, 50  # Figure 3 of Fei et al.
SUBSETS = 50  # drawn only for stored results, as only figures and reports read them


def hubness(
    features: Features,
    labels: Labels | None = None,
    *,
    norm: Spelled | None = None,
    k: int | str | Iterable[int] = (1, 5),
    query: Features | None = None,
    reduce: Spelled | None = None,
    bank: Features | None = None,
    query_labels: Labels | None = None,
    query_split: str | None = None,
    samples: int | None = None,
    seed: int = 0,
    split: str = "test",
    base: Features | None = None,
    dataset_name: str | Mapping[str, str] | None = None,
    class_split: str | None = None,
    key: str | None = None,
    columns: str | None = None,
    device: str = "auto",
    jobs: int | None = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """The skewness of k-occurrence and other measures, one row for each set, norm and k.

    `features` and `norm` are as in `evaluate`, and labels are optional. Skewness grows with the
    number of points, so `samples` draws a seeded subset to compare sets of different sizes.
    `query`, `reduce` and `bank` are as in `search`, with `features` as the gallery.
    """
    request = Request.make(
        norm=norm,
        split=split,
        base=base,
        labels=labels,
        class_split=class_split,
        out=out,
        key=key,
        columns=columns,
        dataset_name=dataset_name,
    )
    plan = hubness_plan(
        Sides(query, bank, query_labels, query_split), reduce, k, samples, seed, device
    )
    records, errors = run_hubness(features, labels, request, plan, jobs)
    raise_errors(errors)
    return table_of(records)


def hubness_plan(
    sides: Sides,
    reduce: Spelled | None,
    k: int | str | Iterable[int],
    samples: int | None,
    seed: int,
    device: str,
) -> Plan:
    reductions = asked_reductions("none" if reduce is None else reduce, sides.bank)
    return Plan(
        sides,
        reductions if reduce is not None or sides.query is not None else [],
        whole_numbers("k", k, 1, MOST_NEIGHBORS),
        faiss_routines.use_gpu(device),
        seed_number(seed),
        None if samples is None else whole_number("samples", samples, 2, 10**9),
    )


def run_hubness(
    features: Features, labels: Labels | None, request: Request, plan: Plan, jobs: int | None
) -> tuple[list[Any], list[InputError]]:
    """`Hubness` records of sets by themselves, or `Search` records of queries or reductions."""
    measure = _measure if plan.reductions == [] else searched
    found, request = sources(features, labels, request.split), request.beside(plan.sides.query)
    return measure_all(
        found, request, partial(measure, plan=plan), jobs or (1 if plan.gpu else None)
    )


def table_of(records: list[Any]) -> pd.DataFrame:
    within = all(isinstance(record, Hubness) for record in records)
    return tables.hubness_table(records) if within else search_table(records)


def _measure(subject: LoadedSplit, plan: Plan) -> list[Hubness]:
    name = subject.features.name
    split = sample(name, subject.split, plan.samples, plan.seed)
    seed = plan.seed if len(split) < len(subject.split) else None
    norms = swept(subject.norms(whole_split=True), "normalization")
    spaces = list(map(Fitter(split.features, subject.training).space, norms))
    places = Slots(subject)
    slots = {
        space: [
            places.make(Hubness, {"norm": norm}, [k, len(split), seed], [REVISION, plan.seed])
            for k in plan.k
        ]
        for norm, space in zip(norms, spaces, strict=True)
    }
    subject.note_unused_base(places.reads)
    wanted = [space for space in spaces if not all(slot.stored for slot in slots[space])]
    records = {space: [slot.stored for slot in slots[space]] for space in spaces}
    if len(wanted) < len(spaces):
        log.info(f"{name}: reused the results of {len(spaces) - len(wanted)} normalizations.")
    if wanted:
        k = max(plan.k)  # one search at the largest k serves the others
        draws = SUBSETS if subject.request.out else 0
        shared = _describe_split(split, plan.seed, k, draws)
        episodes = _prototype_episodes(split, plan.seed)
        # Described first, as that refuses rows that can't be normalized.
        details = [_describe_space(s, split, episodes) for s in wanted]
        found = nearest(wanted, k, plan.gpu), _within_subsets(wanted, shared["subset_rows"], k)
        for space, detail, rows, inner in zip(wanted, details, *found, strict=True):
            records[space] = [
                slot.fill(
                    Hubness,
                    k=k,
                    neighbors=rows[:, :k].astype(np.int32),
                    subset_neighbors=inner[..., :k],
                    **shared,
                    **detail,
                )
                for k, slot in zip(plan.k, slots[space], strict=True)
            ]
    result: list[Hubness] = [record for space in spaces for record in records[space]]
    note_duplicates(name, result[0].duplicates, len(split))
    return result


def _describe_split(split: Split, seed: int, k: int, draws: int) -> dict[str, Any]:
    labelled = split.labels is not None
    subsets = _subsets(split, seed, draws) if labelled and draws else np.empty((0, 0), np.int32)
    return {
        "seed": seed,
        "ids": split.row_ids,
        "classes": split.classes if labelled else np.empty(0, str),
        "codes": split.codes.astype(np.int32) if labelled else np.empty(0, np.int32),
        "duplicates": int(np.count_nonzero(copy_numbers(split.features))),
        "subset_rows": subsets if subsets.shape[1] > k else np.empty((0, 0), np.int32),
    }


def _subsets(split: Split, seed: int, draws: int) -> np.ndarray:
    """Draws of 5 classes × 50, or of as many as there are, sorted by class."""
    sizes = np.sort(np.bincount(split.codes))[::-1][:SUBSET_CLASSES]
    if len(sizes) < 2:
        return np.empty((0, 0), np.int32)
    size = min(SUBSET_SIZE, int(sizes[-1]))
    pool = ClassPool(split.classes, split.codes, size)
    return draw_episodes(pool, EpisodeSize(len(sizes), size, 0), draws, seed).reshape(draws, -1)


def _within_subsets(spaces: list[Space], subsets: np.ndarray, k: int) -> np.ndarray:
    """(spaces, subsets, m, k), as positions within each subset."""
    found = np.empty((len(spaces), *subsets.shape, k), np.int32)
    for number, rows in enumerate(subsets):
        parts = {id(space.features): space.features[rows] for space in spaces}
        found[:, number] = nearest([replace(s, features=parts[id(s.features)]) for s in spaces], k)
    return found


def _prototype_episodes(split: Split, seed: int) -> Episodes | None:
    if split.labels is None:
        return None
    ways, shots, queries = PROTOTYPE_PROTOCOL
    pool = ClassPool(split.classes, split.codes, shots + queries)
    if len(pool.sizes) < ways:
        return None
    return sample_episodes(split, PROTOTYPE_PROTOCOL, PROTOTYPE_EPISODES, seed, pool=pool)


def _describe_space(space: Space, split: Split, episodes: Episodes | None) -> dict[str, Any]:
    centred = space.centred()
    points, offset = centred.points, centred.offset * centred.scale
    cosines, to_mean = cosines_to_mean(space, centred)
    centres = np.empty((0, points.shape[1]))
    if split.labels is not None:
        weights = (1 / np.bincount(split.codes)[split.codes]).astype(np.float32)
        centres = csr_array((weights, (split.codes, np.arange(len(split))))) @ points + offset
    share = None
    if episodes:
        found = score_with(Pipeline(replace(space), (), Centroid()), episodes, range(len(episodes)))
        share = top_prototype_share(np.concatenate([outcome.way_counts for outcome in found]))
    return {
        "transductive_parts": ["norm"] * space.transductive,
        "cosine_to_mean": cosines,
        "distance_to_mean": to_mean.astype(np.float32),
        "centres": (centres / centred.scale).astype(np.float32),
        "top_prototype_share": share,
    }
