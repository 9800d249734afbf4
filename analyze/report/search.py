"""Tables of searches: how good the answers are, and how evenly they cover the gallery."""

from collections.abc import Iterator

from ..nearest import occurrence
from ..results.identity import grouped
from ..results.intervals import normal_interval
from ..results.searches import Search
from .cells import TIE, Cell, Row, Table
from .notes import data_notes
from .results import Results

_SKEWNESS, _NEVER = "Skewness", "Never found (%)"


def subject(record: Search, results: Results) -> str:
    gallery = f"{record.n:,} {record.split} rows of {results.show(record.features)}"
    if record.query is None:
        return f"Within {gallery}"
    return f"{len(record.neighbors):,} queries of {results.show(record.query)} in {gallery}"


def reduction_title(record: Search, results: Results) -> str:
    bank = f", bank {results.show(record.bank)}" * bool(record.bank)
    name = results.marked(record, "reduce")
    if record.chosen:
        unnamed = results.label(record, "reduce").startswith(record.methods["reduce"][0][0])
        mark = name.removeprefix(results.label(record, "reduce"))
        name = f"{record.chosen}{mark}, tuned" if unnamed else f"{name}: {record.chosen}"
    return name + bank


def search_tables(results: Results) -> Iterator[Table]:
    titles = {True: ("search", "Search."), False: ("search-hubness", "Hubness of searches.")}
    for scored, records in grouped(results.of(Search), lambda r: r.truth is not None).items():

        def heading(r: Search) -> str:
            truth = r.truth and f"truth {r.truth}, {(r.ranks >= 0).sum():,} scored"
            split = f"queries of the {r.query_split} split" * (r.query_split != r.split)
            seed = f"seed {r.seed}" * (r.seed is not None)
            return ", ".join(filter(None, [subject(r, results), split, f"k = {r.k}", truth, seed]))

        sections = {
            title: _rows(same, results) for title, same in grouped(records, heading).items()
        }
        names = dict.fromkeys(c for rows in sections.values() for row in rows for c in row.cells)
        columns = sorted(names, key=_place)
        heads = ["Normalization", "Reduction"]
        yield Table(*titles[scored], heads, columns, sections, list(_notes(records, results)))


def _place(column: str) -> tuple[object, ...]:
    """Recalls by depth and then MRR, each followed by its gain, and then hubness."""
    measure, _, depth = column.removeprefix("Δ ").partition("@")
    return not depth, measure == "MRR", int(depth or 0), column.startswith("Δ")


def _rows(records: list[Search], results: Results) -> list[Row]:
    rows = {}
    for record in records:
        cells, before, counts = {}, record.measures(plain=True), record.counts()
        for name, values in record.measures().items():
            title, gains = name.replace("recall", "R").upper(), values - before[name]
            decimals = 3 if name.startswith("mrr") else 1
            cells[title] = Cell(float(values.mean()), decimals=decimals, records=[record])
            if not record.is_plain:
                interval = normal_interval(gains)
                cells[f"Δ {title}"] = Cell(float(gains.mean()), interval, decimals, signed=True)
        cells[_SKEWNESS] = Cell(occurrence.skewness(counts), records=[record])
        cells[_NEVER] = Cell(100 * float((counts == 0).mean()), decimals=1)
        labels = [results.marked(record, "norm"), reduction_title(record, results)]
        rows[tuple(labels)] = record, Row(labels, cells)  # `search` and `hubness` may both have it
    for rivals in grouped(rows.values(), lambda p: (p[0].transductive, p[0].pairing)).values():
        _mark_best(rivals)
    return [row for _, row in rows.values()]


def _mark_best(rivals: list[tuple[Search, Row]]) -> None:
    measures = [record.measures() for record, _ in rivals]
    for name in measures[0] if rivals[1:] else ():
        best = max((own[name] for own in measures), key=lambda values: values.mean())
        for own, (_, row) in zip(measures, rivals, strict=True):
            cell, gaps = row.cells[name.replace("recall", "R").upper()], best - own[name]
            cell.best = bool(own[name].mean() == best.mean())
            cell.tied = not cell.best and bool(gaps.mean() <= normal_interval(gaps))


def _notes(records: list[Search], results: Results) -> Iterator[str]:
    if records[0].truth:
        yield (
            "R@k is the percentage of queries with a right answer among their first k, and MRR@k "
            "counts a later one as 0. Δ is the gain over no reduction under the same "
            "normalization, with a paired 95 % interval over the queries."
        )
        yield (
            f"Bold is the best of its block, and {TIE} is within the paired interval of it. "
            "Transductive rows compete among themselves."
        )
    yield "Skewness is of the gallery's k-occurrence; a row that no query finds has 0."
    if any(record.transductive for record in records):
        yield "Transductive rows learned from the test queries themselves."
    for place in dict.fromkeys(record.chosen_on for record in records if record.chosen):
        yield f"Tuned rows took the parameters of the highest MRR@10 on {place}."
    for record in records:
        yield from data_notes([record], results)
