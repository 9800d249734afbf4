"""What the results say, in sentences: validation's choice, its gain on test, and hubness."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...common.errors import listed
from ..results.identity import grouped, meaning
from ..results.records import Accuracy, Hubness, Record
from .cells import Cell, difference, make_cell, on_validation
from .notes import choice_text, short_protocol
from .papers import is_papers_method, is_zn
from .rendering import number
from .results import Results, has_head, is_plain, is_untrained, method_title
from .subsets import ENOUGH_SUBSETS, FOREIGN, LARGEST, counted

Options = dict[str, Cell]  # by the method's title


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str


def findings(results: Results) -> list[Finding]:
    return [*_choices(results), *_verdicts(results)]


def _subject(record: Record, results: Results) -> str:
    """Whose options are compared: a model's methods, or a meta-learner's models."""
    if has_head(record):
        backbone = record.provenance.get("backbone")
        return f"{method_title(record, with_norm=False)} on {results.show(backbone)}"
    return results.show(results.family(record))


def _choices(results: Results) -> Iterator[Finding]:
    tests = (r for r in results.accuracy if r.split == "test" and not is_untrained(r))
    questions = grouped(tests, lambda r: (_subject(r, results), results.question(r)))

    def heading(records: list[Accuracy]) -> str:
        first = records[0]
        return f"{_subject(first, results)}, {results.data_name(first)}, {short_protocol(first)}"

    for title, same in grouped(questions.values(), heading).items():
        for records in same:
            if text := " ".join(_sentences(records, results)):
                protocol = f" ({results.protocol(records[0])})" * bool(same[1:])
                yield Finding(title + protocol, text)


def _options(records: Sequence[Accuracy], results: Results) -> Options:
    methods = grouped(records, lambda r: (results.family(r), *results.names(r).values())).values()
    return {
        title + f" ({results.show(results.family(runs[0]))})" * bool(same[1:]): make_cell(runs)
        for title, same in grouped(methods, lambda runs: results.title(runs[0])).items()
        for runs in same
    }


def _sentences(records: list[Accuracy], results: Results) -> Iterator[str]:
    """Of the inductive methods as given, the tuned ones, and the transductive ones, in turn."""
    given = _options([r for r in records if not (r.transductive or r.tuned)], results)
    name = next(iter(given), "")
    if len(given) > 1:
        name, text = _pick(given, "methods", results)
        yield text
        plain = next((n for n, cell in given.items() if _is_reference(cell.records[0])), None)
        if plain == name:
            yield f"On test it reaches {number(given[name])} %, and no other is preferred to it."
        else:
            yield _outcome(given[name], given.get(plain or ""), "no normalization")
        if plain and plain != name:
            yield from _hubness(given[plain], given[name], results)
    rival = given.get(name)
    tuned = _options([r for r in records if r.tuned and not r.transductive], results)
    transductive = _options([r for r in records if r.transductive], results)
    for kind, options in [("tuned inductive", tuned), ("transductive", transductive)]:
        if not options or not (rival or len(options) > 1 or options is tuned):
            continue
        # One that chose its classifier on validation needs no further choice.
        chosen = [title for title, cell in options.items() if _chose_classifier(cell.first)]
        best = next(iter(chosen or options))
        if len(chosen or options) > 1:
            best, text = _pick(options, f"{kind} methods", results)
            yield text
        else:
            yield f"Among {kind} methods there is {best}."
        first = options[best].first
        if first.chosen and not options[best].records[1:]:
            yield f"For it, {choice_text(first)}."
        yield _outcome(options[best], rival, name)
        if not rival or options[best].value > rival.value:
            name, rival = best, options[best]


def _pick(options: Options, what: str, results: Results) -> tuple[str, str]:
    """The option that validation chooses, or else the best on test, and a sentence on which."""
    validation = on_validation(options, results)
    best = max(options, key=lambda name: options[name].value)
    if len(validation) < 2:
        return best, (
            f"Of {len(options)} {what} with no validation results to compare, {best} was chosen "
            "on test, so its figures are optimistic."
        )
    choice = max(validation, key=lambda name: validation[name].value)
    if not (unchecked := [name for name in options if name not in validation]):
        return choice, f"Validation chooses {choice}."
    text = f"There are no validation results for {listed(unchecked, 4)}"
    if best in unchecked:
        text += f", so {best}, at {number(options[best])} %, could only be chosen on test"
    return choice, f"{text}. Of the others, validation chooses {choice}."


def _chose_classifier(record: Accuracy) -> bool:
    asked = meaning(record, "classifier").partition("(")[0]
    return "classifier" in record.tuned and record.methods["classifier"][0][0] != asked


def _is_reference(record: Record) -> bool:
    return is_plain(record) and is_papers_method(record)


def _outcome(cell: Cell, rival: Cell | None, name: str) -> str:
    text = f"On test it reaches {number(cell)} %"
    if rival is None:
        return f"{text}."
    gain = difference(cell, rival)
    paired = "" if math.isnan(gain.interval) else "paired "
    kind = "gain" if gain.value >= 0 else "difference"
    text += f", a {paired}{kind} of {number(gain)} points over {name}"
    return text + (", which can't be told from zero." if abs(gain.value) <= gain.interval else ".")


def _hubness(plain: Cell, chosen: Cell, results: Results) -> Iterator[str]:
    def searches(cell: Cell) -> dict[tuple[int, int, str], list[Hubness]]:
        """Those that have one result for each of the cell's runs."""
        tests = [h for h in results.hubness if h.split == "test"]
        matching = [h for run in cell.records for h in results.counterparts(run, tests)]
        groups = grouped(matching, lambda h: (h.k, len(h.neighbors), results.draw(h)))
        runs = sorted(record.features for record in cell.records)
        return {key: hs for key, hs in groups.items() if sorted(h.features for h in hs) == runs}

    before, after = searches(plain), searches(chosen)
    if shared := before.keys() & after.keys():
        k, n, _ = search = max(shared)
        old, new = make_cell(before[search]).value, make_cell(after[search]).value
        verb = "falls" if new < old else "rises" if new > old else "goes"
        yield f"The skewness of {k}-occurrence among {n:,} points {verb}"
        yield f"from {old:.3f} to {new:.3f}."


def _verdicts(results: Results) -> Iterator[Finding]:
    """Figure 3 claims that ZN leaves fewer neighbours from other classes, and removes hubs."""
    for heading, lines in counted(results):
        for record, (count, cells) in lines.items():
            if not is_zn(record) or f"Δ {FOREIGN}" not in cells:
                continue
            foreign, largest = changes = [cells[f"Δ {name}"] for name in (FOREIGN, LARGEST)]
            falls = [change.value + change.interval < 0 for change in changes]
            verdict = ["is not supported", "holds in part", "holds"][sum(falls)]
            verdict = f"The claim of Figure 3, that both fall, {verdict}."
            if count < ENOUGH_SUBSETS:
                verdict = "That is too few subsets for a verdict on Figure 3's claim."
                verdict += " `hubless hubness` with a fresh --out draws more." * (
                    len(record.subset_rows) == 2
                )
            yield Finding(
                f"{heading}: Figure 3 of Fei et al.",
                f"Over {count} subsets, {results.title(record)} changes the share of neighbours "
                f"from another class by {number(foreign)} points, to {cells[FOREIGN].value:.1f} %, "
                f"and the largest {record.k}-occurrence by {number(largest)}, to "
                f"{cells[LARGEST].value:.1f}. {verdict}",
            )
