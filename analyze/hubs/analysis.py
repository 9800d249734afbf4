"""Hubness over a whole split."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ...data.errors import InputError, log
from ...data.features.featureset import Split
from ..accuracy.scoring import predictions
from ..arguments import seed_number, whole_number, whole_numbers
from ..episodes.sampling import (
    ClassPool,
    Episodes,
    Protocol,
    random_bits,
    sample_episodes,
    shuffled,
    way_counts,
)
from ..inputs.parallel import for_each, raise_errors
from ..inputs.slots import Slots
from ..inputs.sources import Request, Subject, sources
from ..methods.classifiers.centroid import Centroid
from ..methods.norms import SHRINKAGE
from ..methods.pipeline import Fitter, Pipeline
from ..methods.spelling import note_unused_shrinkage
from ..methods.training_set import reads_of
from ..numerics import faiss_routines
from ..numerics.nearest import MOST_NEIGHBORS, nearest
from ..numerics.occurrence import top_prototype_share
from ..numerics.pairs import copy_numbers
from ..numerics.space import Space
from ..results import tables
from ..results.records import Hubness

REVISION = 1  # raise it whenever the same inputs would give other results
PROTOTYPE_PROTOCOL, PROTOTYPE_EPISODES = Protocol(ways=5, shots=1, queries=15), 1000
SUBSET_CLASSES, SUBSET_SIZE = 5, 50  # Figure 3 of Fei et al.


def hubness(
    features: Any,
    labels: Any = None,
    *,
    norm: Any = None,
    k: Any = (1, 5),
    samples: int | None = None,
    seed: int = 0,
    split: str = "test",
    base: Any = None,
    shrinkage: float = SHRINKAGE,
    class_split: str | None = None,
    device: str = "auto",
    jobs: int | None = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """The skewness of k-occurrence and other measures, one row for each set, norm and k.

    `features` and `norm` are as in `evaluate`, and labels are optional. Skewness grows with the
    number of points, so `samples` draws a seeded subset to compare sets of different sizes.
    """
    request = Request.make(norm, split, base, shrinkage, labels, class_split, out)
    records, errors = run_hubness(
        features, labels, request, Plan.make(k, samples, seed, device), jobs
    )
    raise_errors(errors)
    return tables.hubness_table(records)


def neighbors(
    features: Any,
    k: int = 5,
    *,
    norm: Any = "none",
    split: str = "test",
    base: Any = None,
    device: str = "auto",
) -> np.ndarray:
    """(n, k) row numbers, nearest first, self excluded. Exact, with ties to the lower row."""
    request = Request.make(norm, split, base, SHRINKAGE, None, None, None)
    found = sources(features, None, request.split)
    if len(found) > 1 or not request.norms or len(request.norms) > 1 or request.norms[0].lists:
        raise InputError("`neighbors` takes one feature set and one normalization.")
    subject = Subject(found[0], request)
    space = subject.fitter.space(request.norms[0])
    subject.note_unused_base(reads_of(request.norms[0].methods))
    return nearest(
        [space], whole_number("k", k, 1, MOST_NEIGHBORS), faiss_routines.use_gpu(device)
    )[0]


@dataclass(frozen=True)
class Plan:
    k: list[int]
    samples: int | None
    seed: int
    gpu: bool

    @classmethod
    def make(cls, k: Any, samples: int | None, seed: int, device: str) -> "Plan":
        return cls(
            whole_numbers("k", k, 1, MOST_NEIGHBORS),
            None if samples is None else whole_number("samples", samples, 2, 10**9),
            seed_number(seed),
            faiss_routines.use_gpu(device),
        )


def run_hubness(
    features: Any, labels: Any, request: Request, plan: Plan, jobs: int | None
) -> tuple[list[Hubness], list[InputError]]:
    found = sources(features, labels, request.split)
    note_unused_shrinkage(request.shrinkage, request.norms or [])
    tables.check_folder(request.out)
    jobs = jobs or (1 if plan.gpu else None)
    records, errors = for_each(found, request, lambda subject: _measure(subject, plan), jobs)
    if request.out and records:
        tables.write_views(request.out)
    return records, errors


def _sample(name: str, split: Split, plan: Plan) -> Split:
    if plan.samples and plan.samples > len(split):
        log.warning(f"{name} has only {len(split):,} rows, fewer than --samples. All are used.")
    if not plan.samples or plan.samples >= len(split):
        return split
    return split.subset(np.sort(shuffled(len(split), random_bits(plan.seed))[: plan.samples]))


def _measure(subject: Subject, plan: Plan) -> list[Hubness]:
    name = subject.features.name
    split = _sample(name, subject.split, plan)
    seed = plan.seed if len(split) < len(subject.split) else None
    norms = [row for norm in subject.norms(whole_split=True) for row in norm.sweep()]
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
        shared = _describe_split(split, plan.seed, k)
        episodes = _prototype_episodes(split, plan.seed)
        # Described first, as that refuses rows that can't be normalized.
        details = [_describe_space(s, split, episodes, shared["subset_rows"], k) for s in wanted]
        for space, detail, rows in zip(wanted, details, nearest(wanted, k, plan.gpu), strict=True):
            inner = detail.pop("subset_neighbors")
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
    if duplicates := result[0].duplicates:
        log.warning(
            f"{name}: {duplicates:,} of {len(split):,} rows duplicate an earlier one. Ties go to "
            "the lower row, which can make hubs of the first copies."
        )
    return result


def _describe_split(split: Split, seed: int, k: int) -> dict[str, Any]:
    labelled = split.labels is not None
    subsets = _subsets(split, seed) if labelled else np.empty((0, 0), np.int32)
    return {
        "seed": seed,
        "ids": split.row_ids,
        "classes": split.classes if labelled else np.empty(0, str),
        "codes": split.codes.astype(np.int32) if labelled else np.empty(0, np.int32),
        "duplicates": int(np.count_nonzero(copy_numbers(split.features))),
        "subset_rows": subsets if subsets.shape[1] > k else np.empty((0, 0), np.int32),
    }


def _subsets(split: Split, seed: int) -> np.ndarray:
    """Two draws of 5 classes × 50, or of as many as there are, sorted by class."""
    sizes = np.sort(np.bincount(split.codes))[::-1][:SUBSET_CLASSES]
    if len(sizes) < 2:
        return np.empty((0, 0), np.int32)
    size = min(SUBSET_SIZE, int(sizes[-1]))
    pool = ClassPool(split.classes, split.codes, size)
    return sample_episodes(pool, Protocol(len(sizes), size, 0), 2, seed).rows.reshape(2, -1)


def _prototype_episodes(split: Split, seed: int) -> Episodes | None:
    if split.labels is None:
        return None
    ways, shots, queries = PROTOTYPE_PROTOCOL
    pool = ClassPool(split.classes, split.codes, shots + queries)
    if len(pool.sizes) < ways:
        return None
    return sample_episodes(pool, PROTOTYPE_PROTOCOL, PROTOTYPE_EPISODES, seed)


def _describe_space(
    space: Space, split: Split, episodes: Episodes | None, subsets: np.ndarray, k: int
) -> dict[str, Any]:
    centred = space.centred()
    points, offset = centred.points, centred.offset * centred.scale
    # Products with the mean follow from those of the centred points, without another copy.
    shift = points.mean(0, dtype=np.float64)
    along_shift, along_offset = (points @ np.column_stack([shift, offset]).astype(np.float32)).T
    mean = offset + shift
    lengths = np.sqrt(np.maximum(centred.squares + 2.0 * along_offset + offset @ offset, 0))
    with np.errstate(all="ignore"):
        cosines = (along_shift + along_offset + offset @ mean) / (lengths * np.linalg.norm(mean))
    to_mean = np.sqrt(np.maximum(centred.squares - 2.0 * along_shift + shift @ shift, 0))
    centres = np.empty((0, points.shape[1]))
    if split.labels is not None:
        weights = (1 / np.bincount(split.codes)[split.codes]).astype(np.float32)
        centres = csr_array((weights, (split.codes, np.arange(len(split))))) @ points + offset
    share = None
    if episodes:
        found = predictions(Pipeline(replace(space), (), Centroid()), episodes)
        predicted = np.concatenate([ways for _, ways in found])
        share = top_prototype_share(way_counts(predicted, episodes.protocol.ways))
    inner = [nearest([replace(space, features=space.features[rows])], k)[0] for rows in subsets]
    return {
        "transductive_parts": ["norm"] * space.transductive,
        "cosine_to_mean": np.where(np.isfinite(cosines), cosines.clip(-1, 1), np.nan),
        "distance_to_mean": (to_mean / centred.scale).astype(np.float32),
        "centres": (centres / centred.scale).astype(np.float32),
        "top_prototype_share": share,
        "subset_neighbors": np.array(inner, np.int32).reshape(*subsets.shape, k),
    }
