"""The sentences of captions and notes: the protocol, and what to know of the methods and data.

They go into papers, so they name no flag and give no advice. `data_advice` alone does.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from ...common.errors import listed
from ..results.grouping import grouped
from ..results.pairing import by_labels_alone
from ..results.records import Accuracy, Record
from .results import Results

_PART_TITLES = {"norm": "normalization", "reduce": "reduction"}
_DIRICHLET = ", Dirichlet "


def protocols(records: Sequence[Accuracy], results: Results) -> str:
    """The tasks and the data that these accuracies were measured on."""
    data_by_tasks: dict[tuple[str, str], list[str]] = {}
    for (data, split), same in grouped(records, lambda r: (results.data_name(r), r.split)).items():
        distinct = dict.fromkeys(map(results.protocol, same))
        # Levels of imbalance share the rest of their text: "…, Dirichlet 5 or 2".
        merged = []
        for first, *others in grouped(distinct, lambda t: t.partition(_DIRICHLET)[0]).values():
            levels = [text.partition(_DIRICHLET)[2] for text in others]
            merged.append(" or ".join([first, *levels]))
        data_by_tasks.setdefault((", and ".join(merged), split), []).append(data)
    return "; ".join(
        f"{tasks}, from the {split} split of {listed(data, 20)}"
        for (tasks, split), data in data_by_tasks.items()
    )


def transductive_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    labels: dict[str, dict[str, None]] = {}
    for record in records:
        for part in record.caveats.transductive_parts:
            labels.setdefault(part, {})[results.part_title(record, part)] = None
    phrases = []
    for part, names in labels.items():
        plural = "s" if len(names) > 1 else ""
        phrases.append(f"the {_PART_TITLES.get(part, part)}{plural} {', '.join(names)}")
    if phrases:
        yield f"Transductive, as they use other test samples: {'; '.join(phrases)}."


def caveat_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    """What limits the meaning of these results' numbers, for a figure, which has no letters."""
    yield from transductive_notes(records, results)
    marked: dict[str, list[Record]] = {}
    for record in records:
        for mark in record.caveats.marks():
            marked.setdefault(mark.note, []).append(record)
    for note, own in marked.items():
        names = dict.fromkeys(map(results.title, own))
        yield note if len(own) == len(records) else f"{note.removesuffix('.')} ({listed(names)})."


def base_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    """Where the training statistics came from, unless it is plainly one set's own train split."""
    readers = [r for r in records if r.base or r.identity.inputs.keys() & {"mean", "train"}]
    by_base = grouped(readers, lambda record: record.base)
    if set(by_base) <= {None} and len(set(map(results.data_name, readers))) < 2:
        return
    phrases = []
    for base, own in by_base.items():
        source = results.show(base) if base else "each set's own train split"
        models = dict.fromkeys(results.show(results.model(record)) for record in own)
        phrases.append(f"{source} for {listed(models, 20)}" if len(by_base) > 1 else source)
    yield f"The base of the training statistics is {'; '.join(phrases)}."


def tuning_notes(records: Sequence[Accuracy], results: Results) -> Iterator[str]:
    """Which of these results were tuned, and where. The table `tuning` has what was chosen."""
    tuned = {record: record.chosen for record in records if record.chosen}
    chosen = [record for record in tuned if tuned[record].candidates > 1]
    for place, own in grouped(chosen, lambda record: place_text(tuned[record].where)).items():
        yield f"Tuned on {place}: {listed(dict.fromkeys(map(results.method, own)), 20)}."
    if len(chosen) < len(tuned):
        yield "Where there was too little to tune on, the defaults were kept."
    if any(tuned[record].where == record.split for record in chosen):
        yield "Rows that were tuned on the split that they are scored on are optimistic."


def place_text(where: str) -> str:
    """Where something was chosen, as a reader of a paper would say it."""
    where = re.sub(r"^[\d,]+ (\w+) rows", r"extra labels of the \1 split", where)
    return re.sub(r"^val\b", "the validation split", where)


def data_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    """Where the images aren't the standard ones, or aren't known to be the same."""
    for record in records:
        if deviations := record.provenance.get("deviations"):
            yield f"Not the standard {results.data_name(record)}: {'; '.join(deviations)}."
        if isinstance(record, Accuracy) and (dropped := record.tasks.dropped_classes):
            yield f"At {record.tasks.shots} shots, {len(dropped)} classes are left out."
    for names in _paired_by_labels(records, results):
        yield f"{names} are compared and paired only because their labels match row for row."


def data_advice(records: Sequence[Record], results: Results) -> Iterator[str]:
    for names in _paired_by_labels(records, results):
        yield f"If the images of {names} differ, evaluate them with --dataset-name."


def _paired_by_labels(records: Sequence[Record], results: Results) -> Iterator[str]:
    """List each group of feature sets that only their labels show to be of the same images."""
    for same_data in grouped(records, lambda r: (results.data_name(r), r.split)).values():
        one_of_each = {results.features(record): record for record in same_data}
        loose = set()
        for a, b in combinations(one_of_each, 2):
            if by_labels_alone(one_of_each[a], one_of_each[b]):
                loose |= {results.show(a), results.show(b)}
        if loose:
            yield listed(sorted(loose))
