"""The sentences of captions: the protocol, and what to know about the methods and the data."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ...common.errors import listed
from ..results.grouping import grouped
from ..results.pairing import by_labels_alone
from ..results.records import Accuracy, Record
from .results import Results
from .titles import choice_text, short_protocol

_PART_TITLES = {"norm": "normalization"}
_MOST_CHOICES = 4  # in a caption; the table `tuning` has all
_DIRICHLET = ", Dirichlet "


def protocols(records: Sequence[Accuracy], results: Results) -> str:
    """The data and the episodes that these accuracies were measured on."""
    texts = []
    by_data = grouped(records, lambda record: f"{results.data_name(record)}, {record.split} split")
    for data, same in by_data.items():
        distinct = dict.fromkeys(map(results.protocol, same))
        # Levels of imbalance share the rest of their text: "…, Dirichlet 5 or 2".
        merged = []
        for first, *others in grouped(distinct, lambda t: t.partition(_DIRICHLET)[0]).values():
            levels = [text.partition(_DIRICHLET)[2] for text in others]
            merged.append(" or ".join([first, *levels]))
        texts.append(f"{data}, {', and '.join(merged)}")
    return "; ".join(texts)


def caveat_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    """What limits the meaning of these results' numbers."""
    labels: dict[str, dict[str, None]] = {}
    for record in records:
        for part in record.caveats.transductive_parts:
            labels.setdefault(part, {})[results.label(record, part)] = None
    phrases = []
    for part, names in labels.items():
        plural = "s" if len(names) > 1 else ""
        phrases.append(f"the {_PART_TITLES.get(part, part)}{plural} {', '.join(names)}")
    if phrases:
        yield f"Transductive, as they use other test samples: {'; '.join(phrases)}."


def tuning_notes(records: Sequence[Accuracy], results: Results) -> Iterator[str]:
    """What was tuned among these results, and where."""
    tuned = {record: record.chosen for record in records if record.chosen}
    if len(tuned) > _MOST_CHOICES:
        names = dict.fromkeys(results.label(r, part) for r in tuned for part in r.tuned_parts)
        places = dict.fromkeys(chosen.where for chosen in tuned.values())
        yield (
            f"Tuned on {listed(places, 3)}, for each column: {listed(names, 20)}. The table "
            "“tuning” has what was chosen."
        )
    else:
        several_sets = len(set(map(results.features, records))) > 1
        for record in tuned:
            method = results.title(record)
            if several_sets:
                method += f" on {results.show(results.features(record))}"
            yield f"For {method}, {short_protocol(record)}, {choice_text(record)}."
    if any(chosen.where == record.split for record, chosen in tuned.items()):
        yield "Rows that were tuned on the split that they are scored on are optimistic."


def data_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    """Where the images aren't the standard ones, or aren't known to be the same."""
    for record in records:
        if deviations := record.provenance.get("deviations"):
            yield f"Not the standard {results.data_name(record)}: {'; '.join(deviations)}."
        if isinstance(record, Accuracy) and (dropped := record.tasks.dropped_classes):
            yield f"At {record.tasks.shots} shots, {len(dropped)} classes are left out."
    for same_data in grouped(records, lambda r: (results.data_name(r), r.split)).values():
        one_of_each = {results.features(record): record for record in same_data}
        loose = set()
        for a, b in combinations(one_of_each, 2):
            if by_labels_alone(one_of_each[a], one_of_each[b]):
                loose |= {results.show(a), results.show(b)}
        if loose:
            yield (
                f"{listed(sorted(loose))} are compared and paired only because their labels match "
                "row for row; if their images differ, evaluate them with --dataset-name."
            )
