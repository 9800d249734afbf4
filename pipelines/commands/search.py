"""`hubless search`."""

from typing import TYPE_CHECKING, Any

from ...analyze.retrieval.options import SearchOptions
from .flags import with_flags

if TYPE_CHECKING:
    from ...analyze.results.searches import Search

_QUERIES_SHOWN = 3
_HUBS_SHOWN = 3  # for each of up to as many methods; of more methods, one each


@with_flags(SearchOptions)
def command(options: SearchOptions) -> None:
    from ...analyze import search

    search.run(options, show=lambda records: _show(records, options))


def _show(records: "list[Search]", options: SearchOptions) -> None:
    several_norms = len({record.norm for record in records}) > 1
    _print_measures(records, several_norms)
    _print_hubs(records, several_norms)
    if options.truth is None:
        _print_answers(records[-1])
    if options.export:
        print(f"Vectors for inner-product search: {options.export}")
    if out := options.out:
        from ...analyze.report.plots.catalogue import write_search_figures

        write_search_figures(records, out / "figures")
        print(
            f"Answers: {out / 'neighbors.csv'}; results: {out / 'search.csv'}; "
            f"figures: {out / 'figures'}"
        )
    elif not options.export:
        print("To write every query's answers, add --out DIR.")


def _print_measures(records: "list[Search]", several_norms: bool) -> None:
    from ...analyze.results.search_tables import search_table
    from .. import printing

    first = records[0]
    measures = list(first.measures())
    rows = search_table(records).to_dict("records")
    lines = [
        [
            record.norm if several_norms else "",
            record.chosen.spelling if record.chosen else record.reduce,
            *(_measure_text(row, name, record.is_plain) for name in measures),
            f"{row['skewness']:.2f}",
            f"{100 * row['antihub_occurrence']:.1f} %",
            _note(record),
        ]
        for record, row in zip(records, rows, strict=True)
    ]
    title = (
        f"{first.setup.queries:,} queries in {first.n:,} rows of {first.features}, k = {first.k}"
    )
    if not several_norms:
        title += f", under {first.norm}"
    if measures:
        title += f"\n{rows[0]['scored']:,} queries scored, with 95 % intervals"
        if not all(record.is_plain for record in records):
            title += "; in brackets, the paired gain over none"
    headings = [name.replace("mrr", "MRR") for name in measures]
    header = ["norm", "reduce", *headings, "skewness", "never found", "note"]
    printing.table(title, header, lines, left=2)


def _measure_text(row: dict[Any, Any], name: str, plain: bool) -> str:
    """`52.6 ± 2.2` with no reduction, and `62.4 (+9.7 ± 1.4)` with one."""
    digits = 3 if name.startswith("mrr") else 1
    interval = row[f"{name}_ci95"] if plain else row[f"{name}_gain_ci95"]
    spread = f" ± {interval:.{digits}f}" if row["scored"] > 1 else ""
    if plain:
        return f"{row[name]:.{digits}f}{spread}"
    return f"{row[name]:.{digits}f} ({row[f'{name}_gain']:+.{digits}f}{spread})"


def _note(record: "Search") -> str:
    notes = []
    if record.chosen:
        notes.append("tuned")
    if record.transductive:
        notes.append("transductive")
    return ", ".join(notes)


def _print_hubs(records: "list[Search]", several_norms: bool) -> None:
    from ...analyze.results.search_tables import hub_table
    from .. import printing

    hubs = hub_table(records, _HUBS_SHOWN if len(records) <= _HUBS_SHOWN else 1)
    names = [name for name in ("reduce", "id", "class") if name in hubs]
    if several_norms:
        names.insert(0, "norm")
    columns = printing.as_named(*names) | {"occurrence": "attracts"}
    printing.frame("Top hubs", hubs, columns, left=len(names))


def _print_answers(record: "Search") -> None:
    from ...analyze.results.search_tables import neighbor_table
    from .. import printing

    answers = neighbor_table(record, slice(_QUERIES_SHOWN))
    columns = printing.as_named("query", "id", "rank", "score")
    printing.frame(f"The first queries' answers under {record.reduce}", answers, columns, left=2)
