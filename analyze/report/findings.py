"""What the results say, in sentences: validation's choice, its gain on test, and hubness."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...common.errors import listed
from ..results.grouping import grouped
from ..results.records import Accuracy, Record
from ..results.searches import Search
from .cells import Cell, difference, make_cell, on_validation
from .finding import Finding
from .papers import has_head, is_papers_method, is_unnormalized, is_untrained, is_zn
from .results import Results
from .subsets import ENOUGH_SUBSETS, FOREIGN, LARGEST, SubsetCounts, subset_counts
from .titles import choice_text, learner_title, short_protocol


class _Contender(NamedTuple):
    """A method and its accuracy on test."""

    title: str
    cell: Cell


def findings(results: Results) -> list[Finding]:
    return [*_choices(results), *_verdicts(results)]


def _choices(results: Results) -> Iterator[Finding]:
    """For each model and protocol, which method to take and what it gains."""

    def subject(record: Record) -> str:
        """Whose options are compared: a model's methods, or a meta-learner's models."""
        if has_head(record):
            return f"{learner_title(record)} on {results.show(record.provenance.get('backbone'))}"
        return results.show(results.family(record))

    def heading(records: list[Accuracy]) -> str:
        first = records[0]
        return f"{subject(first)}, {results.data_name(first)}, {short_protocol(first)}"

    tests = [r for r in results.accuracy if r.split == "test" and not is_untrained(r)]
    contests = grouped(tests, lambda record: (subject(record), results.question(record)))
    for title, namesakes in grouped(contests.values(), heading).items():
        for records in namesakes:
            protocol = f" ({results.protocol(records[0])})" if len(namesakes) > 1 else ""
            if sentences := _sentences(records, results):
                yield Finding(title + protocol, " ".join(sentences))


def _sentences(records: list[Accuracy], results: Results) -> list[str]:
    """Describe the inductive methods as given, then the tuned ones, then the transductive ones."""
    inductive = [record for record in records if not record.transductive]
    given = _contenders([record for record in inductive if not record.tuned_parts], results)
    tuned = _contenders([record for record in inductive if record.tuned_parts], results)
    transductive = _contenders([record for record in records if record.transductive], results)

    sentences: list[str] = []
    leader = given[0] if given else None
    if len(given) > 1:
        leader, sentences = _among_given(given, results)
    if tuned:
        leader, more = _challenge(leader, tuned, "tuned inductive", results)
        sentences += more
    if transductive and (leader or len(transductive) > 1):
        _, more = _challenge(leader, transductive, "transductive", results)
        sentences += more
    return sentences


def _contenders(records: Sequence[Accuracy], results: Results) -> list[_Contender]:
    methods = grouped(records, lambda r: (results.family(r), *results.names(r).values())).values()
    found = []
    for title, namesakes in grouped(methods, lambda runs: results.title(runs[0])).items():
        for runs in namesakes:
            owner = f" ({results.show(results.family(runs[0]))})" if len(namesakes) > 1 else ""
            found.append(_Contender(title + owner, make_cell(runs)))
    return found


def _among_given(given: list[_Contender], results: Results) -> tuple[_Contender, list[str]]:
    """The best of the methods as they were given, and how it stands to no normalization."""
    best, how = _pick(given, "methods", results)
    plain = next((method for method in given if _is_reference(method.cell.first)), None)
    if plain is best:
        outcome = f"On test it reaches {best.cell.text} %, and no other is preferred to it."
        return best, [how, outcome]
    if plain is None:
        return best, [how, _outcome(best.cell, None)]
    outcome = _outcome(best.cell, _Contender("no normalization", plain.cell))
    return best, [how, outcome, *_change_of_hubness(plain.cell, best.cell, results)]


def _challenge(
    leader: _Contender | None, methods: list[_Contender], kind: str, results: Results
) -> tuple[_Contender, list[str]]:
    """How the best of one kind of methods stands to the leader so far, and who leads after it."""
    # One that chose its classifier on validation needs no further choice.
    finalists = [method for method in methods if _chose_classifier(method.cell.first)] or methods
    if len(finalists) > 1:
        best, how = _pick(methods, f"{kind} methods", results)
    else:
        best, how = finalists[0], f"Among {kind} methods there is {finalists[0].title}."
    sentences = [how]
    if best.cell.first.chosen and not best.cell.is_pooled:
        sentences.append(f"For it, {choice_text(best.cell.first)}.")
    sentences.append(_outcome(best.cell, leader))
    if leader is None or best.cell.value > leader.cell.value:
        return best, sentences
    return leader, sentences


def _pick(methods: list[_Contender], what: str, results: Results) -> tuple[_Contender, str]:
    """The method that validation chooses, or else the best on test, and a sentence on which."""
    validation = on_validation(dict(methods), results)
    best = max(methods, key=lambda method: method.cell.value)
    if len(validation) < 2:
        return best, (
            f"Of {len(methods)} {what} with no validation results to compare, {best.title} was "
            "chosen on test, so its figures are optimistic."
        )
    checked = [method for method in methods if method.title in validation]
    choice = max(checked, key=lambda method: validation[method.title].value)
    unchecked = [method.title for method in methods if method.title not in validation]
    if not unchecked:
        return choice, f"Validation chooses {choice.title}."
    text = f"There are no validation results for {listed(unchecked, 4)}"
    if best.title in unchecked:
        text += f", so {best.title}, at {best.cell.text} %, could only be chosen on test"
    return choice, f"{text}. Of the others, validation chooses {choice.title}."


def _chose_classifier(record: Accuracy) -> bool:
    asked = record.methods["classifier"]
    return asked.tuned and record.ran["classifier"][0].name != asked.steps[0]


def _is_reference(record: Record) -> bool:
    return is_unnormalized(record) and is_papers_method(record)


def _outcome(cell: Cell, rival: _Contender | None) -> str:
    text = f"On test it reaches {cell.text} %"
    if rival is None:
        return f"{text}."
    gain = difference(cell, rival.cell)
    kind = "gain" if gain.value >= 0 else "difference"
    if not math.isnan(gain.interval):
        kind = f"paired {kind}"
    text += f", a {kind} of {gain.text} points over {rival.title}"
    if abs(gain.value) <= gain.interval:
        return f"{text}, which can't be told from zero."
    return f"{text}."


def _change_of_hubness(plain: Cell, chosen: Cell, results: Results) -> list[str]:
    """A sentence, if the hubness of both methods was measured in one way."""
    before, after = _hubness_of(plain, results), _hubness_of(chosen, results)
    shared = before.keys() & after.keys()
    if not shared:
        return []
    setting = max(shared)
    k, n, _ = setting
    old, new = make_cell(before[setting]).value, make_cell(after[setting]).value
    verb = "goes"
    if new < old:
        verb = "falls"
    elif new > old:
        verb = "rises"
    return [
        f"The skewness of {k}-occurrence among {n:,} points {verb} from {old:.3f} to {new:.3f}."
    ]


def _hubness_of(cell: Cell, results: Results) -> dict[tuple[int, int, str], list[Search]]:
    """Group its method's searches by k, n and draw, where there is one for each of its runs."""
    tests = [record for record in results.hubness if record.split == "test"]
    searches = [found for run in cell.records for found in results.counterparts(run, tests)]
    runs = sorted(map(results.features, cell.records))
    return {
        setting: same
        for setting, same in grouped(searches, lambda s: (s.k, s.n, results.draw(s))).items()
        if sorted(map(results.features, same)) == runs
    }


def _verdicts(results: Results) -> Iterator[Finding]:
    """Figure 3 claims that ZN leaves fewer neighbours from other classes, and removes hubs."""
    for heading, lines in subset_counts(results):
        for line in lines:
            if is_zn(line.record) and f"Δ {FOREIGN}" in line.cells:
                text = f"{_changes_in_subsets(line, results)} {_verdict(line)}"
                yield Finding(f"{heading}: Figure 3 of Fei et al.", text)


def _changes_in_subsets(line: SubsetCounts, results: Results) -> str:
    foreign, largest = line.cells[FOREIGN], line.cells[LARGEST]
    foreign_change, largest_change = line.cells[f"Δ {FOREIGN}"], line.cells[f"Δ {LARGEST}"]
    return (
        f"Over {line.subsets} subsets, {results.title(line.record)} changes the share of "
        f"neighbours from another class by {foreign_change.text} points, to {foreign.value:.1f} %, "
        f"and the largest {line.record.k}-occurrence by {largest_change.text}, to "
        f"{largest.value:.1f}."
    )


def _verdict(line: SubsetCounts) -> str:
    if line.subsets < ENOUGH_SUBSETS:
        verdict = "That is too few subsets for a verdict on Figure 3's claim."
        if len(line.record.subset_rows) < ENOUGH_SUBSETS:
            verdict += " `hubless hubness` draws more when it is run again."
        return verdict
    changes = [line.cells[f"Δ {name}"] for name in (FOREIGN, LARGEST)]
    falling = sum(change.value + change.interval < 0 for change in changes)
    verdict = ["is not supported", "holds in part", "holds"][falling]
    return f"The claim of Figure 3, that both fall, {verdict}."
