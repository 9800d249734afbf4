"""The few lines that open a report: the user's own method, the best methods, and hubness."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..results.grouping import grouped
from ..results.identity import without_parameters
from ..results.records import Accuracy, Record
from ..results.searches import Search
from .cells import Cell, difference, make_cell, on_validation
from .finding import Finding
from .papers import has_head, is_papers_method, is_unnormalized, is_untrained
from .results import Results
from .search_findings import search_findings
from .subsets import comparisons
from .tabulation.table import Table
from .titles import imbalance_title, joined, learner_title

MOST_FINDINGS = 5
_MOST_OF_OWN = 3


class _Contender(NamedTuple):
    """A method, and its accuracy at each number of shots. Tasks of no fixed shots have 0."""

    title: str
    cells: dict[int, Cell]

    @property
    def first(self) -> Accuracy:
        return next(iter(self.cells.values())).first


class _Pick(NamedTuple):
    """The best of some methods, and how that was decided."""

    method: _Contender
    how: str  # the start of a sentence, up to its figures


def findings(results: Results, tables: Sequence[Table] = ()) -> list[Finding]:
    """The user's own methods come first. Then each kind of finding takes its turn."""
    contests = list(_contests(results))
    own = [finding for contest in contests for finding in contest.own_findings()]
    searches = list(search_findings(results))
    if not contests and len({finding.subject for finding in searches}) == 1:
        searches = [finding._replace(subject="") for finding in searches]
    kinds = [
        searches,
        [finding for contest in contests for finding in contest.best_inductive()],
        [finding for contest in contests for finding in contest.best_transductive()],
        [finding for contest in contests for finding in contest.best_untuned()],
        list(_hubness_findings(results))[: 1 if contests else None],
    ]
    in_turn = [finding for turn in zip_longest(*kinds) for finding in turn if finding]
    across = [_across_data_sets(table, results) for table in tables if "mean" in table.columns]
    return [*across[:1], *own[:_MOST_OF_OWN], *in_turn][:MOST_FINDINGS]


def _across_data_sets(table: Table, results: Results) -> Finding:
    """The mean of the user's method, or else of the best, in a table's first block."""
    blocks = {h: [row for row in rows if "mean" in row.cells] for h, rows in table.sections.items()}
    heading, rows = next((heading, rows) for heading, rows in blocks.items() if rows)
    own = set(results.own(results.accuracy))
    rows.sort(key=lambda row: (not row.cells["mean"].best, -row.cells["mean"].value))
    row = next((row for row in rows if row.records[0] in own), rows[0])
    count = len(set(map(results.data_name, row.records)))
    name, mean = joined(row.labels[0], row.group), row.cells["mean"].value_text
    text = f"Across {count} data sets, {name} averages {mean} %"
    if other := next((other for other in rows if other is not row), None):
        rival, theirs = joined(other.labels[0], other.group), other.cells["mean"].value_text
        rank = row.cells["mean rank"].value_text
        text += f" against {theirs} % for {rival}, with a mean rank of {rank} among {len(rows)}"
    return Finding(joined(heading, *dict.fromkeys(_brief_marks(row.records))), f"{text}.")


def _brief_marks(records: Sequence[Record]) -> list[str]:
    return [mark.brief for record in records for mark in record.caveats.marks()]


def _contests(results: Results) -> Iterator["_Contest"]:
    """The methods that compete: those of one model, or the models of one meta-learner."""

    def model(record: Accuracy) -> str:
        if has_head(record):
            return f"{learner_title(record)} on {results.show(record.provenance.get('backbone'))}"
        return results.show(results.model(record))

    def setting(record: Accuracy) -> Hashable:
        return model(record), results.data_name(record), record.split, results.protocol(record)

    records = results.headline([record for record in results.accuracy if not is_untrained(record)])
    groups = list(grouped(results.in_given_order(records), setting).values())
    # A subject says only what tells it from the others.
    details: list[Callable[[Accuracy], str]] = [
        model,
        results.data_name,
        _kind_of_tasks,
        results.protocol,
    ]
    subjects: list[list[str]] = [[] for _ in groups]
    for detail in details:
        for alike in grouped(range(len(groups)), lambda i: tuple(subjects[i])).values():
            if len({detail(groups[i][0]) for i in alike}) > 1:
                for i in alike:
                    subjects[i].append(detail(groups[i][0]))
    for group, subject in zip(groups, subjects, strict=True):
        yield _Contest(joined(*subject), group, results)


def _kind_of_tasks(record: Accuracy) -> str:
    tasks = record.tasks
    return tasks.name or joined(f"{tasks.ways}-way", imbalance_title(record))


class _Contest:
    """Methods under one protocol. Sentences give their figures at the fewest and the most shots."""

    def __init__(self, subject: str, records: list[Accuracy], results: Results) -> None:
        self.subject = subject
        self.results = results
        self.methods = _contenders(records, results)
        own = set(results.own(results.accuracy))
        self.own = [method for method in self.methods if method.first in own]

    def own_findings(self) -> Iterator[Finding]:
        """How each of the user's methods stands to the best of the others that had no more help.

        Of the settings of one function, only the best is described.
        """
        others = [method for method in self.methods if method not in self.own]
        for settings in grouped(self.own, _without_parameters).values():
            method, how = self._pick(settings)
            rivals = [other for other in others if _is_fair_rival(other, method)]
            rival = max(rivals, key=lambda other: _mean_gain(other, method), default=None)
            yield self._finding(how, method, rival)

    def best_inductive(self) -> Iterator[Finding]:
        yield from self._best(self._of_kind(transductive=False))

    def best_untuned(self) -> Iterator[Finding]:
        """The best of the methods as they were given, if a tuned one has beaten them."""
        inductive = self._of_kind(transductive=False)
        untuned = [method for method in inductive if not method.first.tuned_parts]
        if len(untuned) > 1 and self._pick(inductive).method not in untuned:
            for finding in self._best(untuned):
                text = finding.text.replace("Validation chooses", "validation chooses", 1)
                yield finding._replace(text=f"Without tuning, {text}")

    def best_transductive(self) -> Iterator[Finding]:
        inductive, transductive = self._of_kind(False), self._of_kind(True)
        if transductive and (best := self._pick(transductive)).method not in self.own:
            rival = self._pick(inductive).method if inductive else None
            yield self._finding(best.how, best.method, rival)

    def _of_kind(self, transductive: bool) -> list[_Contender]:
        """The inductive or the transductive methods that used the fewest labels."""
        methods = [method for method in self.methods if method.first.transductive == transductive]
        fewest = min(map(_extra_labels, methods), default=0)
        return [method for method in methods if _extra_labels(method) == fewest]

    def _best(self, methods: list[_Contender]) -> Iterator[Finding]:
        """The best, against no normalization or else the second best, unless it is the user's."""
        if not methods or (best := self._pick(methods)).method in self.own:
            return
        others = [method for method in methods if method is not best.method]
        if plain := next((method for method in others if _is_plain(method.first)), None):
            if plain.first.classifier == best.method.first.classifier or has_head(plain.first):
                plain = plain._replace(title="no normalization")
            yield self._finding(best.how, best.method, plain)
        else:
            second = max(others, key=lambda other: _mean_gain(other, best.method), default=None)
            yield self._finding(best.how, best.method, second)

    def _pick(self, methods: list[_Contender]) -> _Pick:
        """The method that validation chooses, if it has them all, or else the best here."""
        # One that chose its classifier on validation needs no further choice.
        finalists = [method for method in methods if _chose_classifier(method.first)] or methods
        if len(finalists) == 1:
            return _Pick(finalists[0], f"{finalists[0].title} reaches")
        shots = _common_shots(finalists)
        finalists = [method for method in finalists if method.cells.keys() >= set(shots)]
        cells = {(i, k): method.cells[k] for i, method in enumerate(finalists) for k in shots}
        checked: dict[tuple[int, int], Cell] = {}
        for k in shots:
            checked |= on_validation({p: c for p, c in cells.items() if p[1] == k}, self.results)
        is_validated = checked.keys() == cells.keys()
        scores = checked if is_validated else cells
        best = max(range(len(finalists)), key=lambda i: sum(scores[i, k].value for k in shots))
        method = finalists[best]
        if is_validated:
            return _Pick(method, f"Validation chooses {method.title}:")
        return _Pick(method, f"{method.title} scores highest on {method.first.split}:")

    def _finding(self, how: str, method: _Contender, rival: _Contender | None) -> Finding:
        """As in `ZN reaches 52.10 % at 1 shot (+2.01 ± 0.10 against L2) and 70.30 % at 5 (…).`"""
        shared = sorted(method.cells.keys() & rival.cells.keys()) if rival else []
        every = shared or sorted(method.cells)
        clauses, marks = [], []
        for shots in sorted({every[0], every[-1]}):
            cell, is_first = method.cells[shots], shots == every[0]
            clause = f"{cell.value_text} %"
            if shots:
                unit = " shot" if shots == 1 else " shots"
                clause += f" at {shots}{unit if is_first else ''}"
            if rival and shared:
                against = f" against {rival.title}" if is_first else ""
                clause += f" ({difference(cell, rival.cells[shots]).text}{against})"
            clauses.append(clause)
            marks += _brief_marks(cell.records)
            if cell.val_labels:
                marks.append("tuned on extra labels")
        subject = joined(self.subject, *dict.fromkeys(marks))
        return Finding(subject, f"{how} {' and '.join(clauses)}.")


def _contenders(records: Sequence[Accuracy], results: Results) -> list[_Contender]:
    methods = grouped(records, lambda r: (results.model(r), *results.names(r).values())).values()
    found = []
    for title, namesakes in grouped(methods, lambda runs: results.title(runs[0])).items():
        for runs in namesakes:
            owner = f" ({results.show(results.model(runs[0]))})" if len(namesakes) > 1 else ""
            by_shots = grouped(runs, lambda record: record.tasks.shots or 0)
            found.append(_Contender(title + owner, {k: make_cell(by_shots[k]) for k in by_shots}))
    return found


def _common_shots(methods: Sequence[_Contender]) -> list[int]:
    """The numbers of shots that all of the methods have, or else the one that most of them have."""
    every = sorted(k for method in methods for k in method.cells)
    common = [k for k in dict.fromkeys(every) if every.count(k) == len(methods)]
    return common or [max(every, key=every.count)]


def _mean_gain(method: _Contender, other: _Contender) -> float:
    shots = method.cells.keys() & other.cells.keys()
    gains = [method.cells[k].value - other.cells[k].value for k in shots]
    return sum(gains) / len(gains) if gains else -math.inf


def _extra_labels(method: _Contender) -> int:
    return max(cell.val_labels for cell in method.cells.values())


def _is_fair_rival(other: _Contender, method: _Contender) -> bool:
    may_read_as_much = other.first.transductive <= method.first.transductive
    shares_shots = not other.cells.keys().isdisjoint(method.cells)
    return may_read_as_much and shares_shots and _extra_labels(other) <= _extra_labels(method)


def _without_parameters(method: _Contender) -> Hashable:
    """What the rows of one of the user's methods share, whatever their settings and partners."""
    parts = method.first.methods.values()
    own = [part for part in parts if part.code or part.is_labelled] or parts
    return tuple(without_parameters(part.name) for part in own)


def _chose_classifier(record: Accuracy) -> bool:
    asked = record.methods["classifier"]
    return asked.tuned and record.ran["classifier"][0].name != asked.steps[0]


def _is_plain(record: Record) -> bool:
    return is_unnormalized(record) and is_papers_method(record)


def _hubness_findings(results: Results) -> Iterator[Finding]:
    """Which normalization leaves the least hubness."""

    def skewness(record: Search) -> float:
        return make_cell([record]).value

    for name, searches in comparisons(results):
        records = [record for record in searches if not math.isnan(skewness(record))]
        if not records:
            continue
        least = min(records, key=skewness)
        plain = next(filter(is_unnormalized, records), least)
        measure = f"the skewness of {least.k}-occurrence"
        under = (
            "without normalization" if is_unnormalized(least) else f"under {results.title(least)}"
        )
        if plain is not least:
            change = f"from {skewness(plain):.3f} to {skewness(least):.3f}"
            text = f"{results.title(least)} lowers {measure} most, {change}."
        elif len(records) > 1:
            text = f"{measure.capitalize()} is lowest, at {skewness(least):.3f}, {under}."
        else:
            text = f"{measure.capitalize()} is {skewness(least):.3f} {under}."
        has_others = len(set(map(results.family, results.records))) > 1
        subject = results.show(name) if has_others else ""
        yield Finding(joined(subject, *dict.fromkeys(_brief_marks([least]))), text)
