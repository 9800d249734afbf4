"""What the results say, in sentences: validation's choice, its gain on test, and hubness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..results.records import Accuracy, Record
from .cells import Cell, difference, make_cell
from .rendering import number
from .results import Results, grouped, is_untrained, method_title


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str


def _option(record: Record, results: Results) -> str:
    """A frozen normalization of one model, or one model among those of a method."""
    return (
        results.family(record)
        if record.norm_kind == "trained"
        else f"{record.norm} {record.base} {record.shrinkage}"
    )


def _subject(record: Record, results: Results) -> str:
    if record.norm_kind == "trained":
        backbone = record.provenance.get("backbone")
        return f"{method_title(record, with_norm=False)} on {results.show(backbone)}"
    return results.show(results.family(record))


def findings(results: Results) -> list[Finding]:
    found = []
    usable = [r for r in results.accuracy if not r.transductive and not is_untrained(r)]

    def question(r: Accuracy) -> tuple[object, ...]:
        protocol = (r.classifier, r.ways, r.shots, r.queries, len(r.correct), r.seed)
        return _subject(r, results), results.data_name(r), *protocol

    tests = grouped((r for r in usable if r.split == "test"), question)
    for (subject, data, *_), records in tests.items():
        test = _cells(records, results)
        if len(test) < 2:
            continue
        first, names = records[0], {record.features for record in records}
        # meta-iNat aside, validation may have used another number of episodes, or another seed.
        checks = [r for r in usable if r.split == "val" and r.features in names]
        checks = [
            r
            for r in checks
            if question(r)[2:5] == question(first)[2:5] and _subject(r, results) == subject
        ]
        validation = _cells(next(iter(grouped(checks, question).values()), []), results)
        protocol = f"{first.ways}-way" + (f" {first.shots}-shot" if first.shots else "")
        found.append(Finding(f"{subject}, {data}, {protocol}", _text(test, validation, results)))
    return found


def _cells(records: Sequence[Record], results: Results) -> dict[str, Cell]:
    groups = grouped(records, lambda record: _option(record, results))
    return {
        option: make_cell(list({r.content: r for r in runs}.values()))
        for option, runs in groups.items()
    }


def _text(test: dict[str, Cell], validation: dict[str, Cell], results: Results) -> str:
    validated = test.keys() <= validation.keys()
    option = max(test, key=lambda option: (validation if validated else test)[option].value)
    chosen = test[option]
    name = results.norm_title(chosen.records[0])
    text = f"Validation chooses {name}."
    if not validated:
        text = (
            f"There are no validation results for all of these, so {name} was chosen on test, and "
            "its figures are optimistic."
        )
    text += f" On test it reaches {number(chosen)} %"
    plain = next((cell for cell in test.values() if _is_plain(cell.records[0])), None)
    if plain is None or plain is chosen:
        return text + (", and no normalization was preferred to it." if plain else ".")
    gain = difference(chosen, plain)
    paired = "" if math.isnan(gain.interval) else "paired "
    text += f", a {paired}gain of {number(gain)} points over no normalization"
    text += ", which can't be told from zero." if abs(gain.value) <= gain.interval else "."
    return text + _hubness_text(plain, chosen, results)


def _is_plain(record: Record) -> bool:
    return (
        record.training.get("norm") if record.norm_kind == "trained" else record.norm_kind
    ) == "none"


def _hubness_text(plain: Cell, chosen: Cell, results: Results) -> str:
    def searches(cell: Cell) -> dict[tuple[int, int], list]:
        runs = {(r.features, r.norm, r.base, r.split) for r in cell.records}
        matching = (h for h in results.hubness if (h.features, h.norm, h.base, h.split) in runs)
        return grouped(matching, lambda h: (h.k, len(h.neighbors)))

    before, after = searches(plain), searches(chosen)
    if not (shared := before.keys() & after.keys()):
        return ""
    k, n = search = max(shared)
    old, new = make_cell(before[search]).value, make_cell(after[search]).value
    verb = "falls" if new < old else "rises" if new > old else "goes"
    return f" The skewness of {k}-occurrence among {n:,} points {verb} from {old:.3f} to {new:.3f}."
