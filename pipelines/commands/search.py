"""`hubless search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...analyze.retrieval.options import PAGE_FILE, SearchOptions
from .flags import with_flags

if TYPE_CHECKING:
    from ...analyze.results.searches import Search

_QUERIES_SHOWN = 3
_HUBS_SHOWN = 3  # for each of up to as many methods; of more methods, one each
_LONGEST_ID = 48  # characters


@with_flags(SearchOptions)
def command(options: SearchOptions) -> None:
    from ...analyze import search

    def show(records: "list[Search]", page: Path | None) -> None:
        _print_results(records)
        _print_outputs(records, options, page)

    search.run(options, show=show, usual_page=Path(PAGE_FILE))


def shortened(text: str) -> str:
    """An id on one line, without its middle if it is long. A path is told by both of its ends."""
    text = "".join(character if character.isprintable() else " " for character in text)
    if len(text) <= _LONGEST_ID:
        return text
    half = _LONGEST_ID // 2
    return f"{text[: half - 1]}…{text[-half:]}"


def _print_results(records: "list[Search]") -> None:
    first = records[0]
    queries = f"{first.setup.queries:,} {'query' if first.setup.queries == 1 else 'queries'}"
    title = f"{queries} in {first.n:,} rows of {first.features}, k = {first.k}"
    if not _varies(records, "norm"):
        title += f", under {first.norm}"
    if not _varies(records, "metric"):
        title += f", by {first.metric_title}"
    if first.setup.truth or first.shows_hubness:
        _print_measures(title, records)
    else:
        print(title + "\n")
    if first.shows_hubness:
        _print_hubs(records)
    if first.setup.truth:
        _print_decision(records)
    else:
        _print_answers(records[-1])


def _varies(records: "list[Search]", field: str) -> bool:
    return len({getattr(record, field) for record in records}) > 1


def _print_measures(title: str, records: "list[Search]") -> None:
    """A table for each group of measures. The first also has the hubness and the notes."""
    from ...analyze.results.measures import SUCCESS_NOTE, Measure
    from ...analyze.results.search_tables import search_table
    from ...analyze.results.searches import measure_groups
    from .. import printing

    rows = search_table(records).to_dict("records")
    groups = measure_groups(records) or {"recall": []}
    if records[0].setup.truth:
        title += f"\n{rows[0]['scored']:,} scored, with 95 % intervals"
        if not all(record.is_plain for record in records):
            title += "; in brackets, the paired gain over none"
    titles = {
        "recall": title,
        "success": SUCCESS_NOTE,
        "ranking": "Quality of the ranking (1 is best)",
    }
    for group, names in groups.items():
        lines = []
        for record, row in zip(records, rows, strict=True):
            line = _method_cells(record, records)
            for name in names:
                line[Measure.named(name).title] = _measure_text(row, name, record.is_plain)
            if group == "recall":
                line |= _last_cells(record, row)
            lines.append(line)
        printing.table(titles[group], list(lines[0]), [list(line.values()) for line in lines], 3)


def _method_cells(record: "Search", records: "list[Search]") -> dict[str, Any]:
    return {
        "norm": record.norm if _varies(records, "norm") else "",
        "metric": record.metric if _varies(records, "metric") else "",
        "reduce": record.chosen.spelling if record.chosen else record.reduce,
    }


def _measure_text(row: dict[Any, Any], name: str, plain: bool) -> str:
    """`52.6 ± 2.2` with no reduction, and `62.4 (+9.7 ± 1.4)` with one."""
    from ...analyze.results.measures import Measure

    digits = Measure.named(name).decimals
    interval = row[f"{name}_ci95"] if plain else row[f"{name}_gain_ci95"]
    spread = f" ± {interval:.{digits}f}" if row["scored"] > 1 else ""
    if plain:
        return f"{row[name]:.{digits}f}{spread}"
    return f"{row[name]:.{digits}f} ({row[f'{name}_gain']:+z.{digits}f}{spread})"


def _last_cells(record: "Search", row: dict[Any, Any]) -> dict[str, str]:
    cells = {}
    if record.shows_hubness:
        cells["skewness"] = f"{row['skewness']:.2f}"
        cells["never found"] = f"{100 * row['antihub_occurrence']:.1f} %"
    notes = []
    if record.chosen:
        notes.append("tuned")
    if record.transductive:
        notes.append("transductive")
    notes += [mark.short for mark in record.caveats.marks()]
    return cells | {"note": ", ".join(notes)}


def _print_hubs(records: "list[Search]") -> None:
    from ...analyze.results.search_tables import hub_table
    from .. import printing

    hubs = hub_table(records, _HUBS_SHOWN if len(records) <= _HUBS_SHOWN else 1)
    hubs["id"] = hubs["id"].map(shortened)
    names = [name for name in ("reduce", "id", "class") if name in hubs]
    if _varies(records, "norm"):
        names.insert(0, "norm")
    columns = printing.as_named(*names) | {"occurrence": "attracts"}
    printing.frame("Top hubs", hubs, columns, left=len(names))


def _print_decision(records: "list[Search]") -> None:
    from ...analyze.report.results import Results
    from ...analyze.report.search_findings import search_findings

    if not all(record.is_plain for record in records):
        for finding in search_findings(Results.of_one_command(records)):
            print(finding.text)
        print()


def _print_answers(record: "Search") -> None:
    from ...analyze.results.search_tables import neighbor_table
    from .. import printing

    answers = neighbor_table(record, slice(_QUERIES_SHOWN))
    for column in ("query", "id"):
        answers[column] = answers[column].map(shortened)
    whose = "The first queries'" if record.setup.queries > _QUERIES_SHOWN else "The"
    columns = printing.as_named("query", "id", "rank", "score")
    printing.frame(f"{whose} answers, by {record.score_title}", answers, columns, left=2)


def _print_outputs(records: "list[Search]", options: SearchOptions, page: Path | None) -> None:
    written = {
        "Each query beside its matches": page,
        "TREC run": options.run,
        "Vectors for inner-product search": options.export,
    }
    for what, path in written.items():
        if path:
            print(f"{what}: {path}")
    if out := options.out:
        places = f"Answers: {out / 'neighbors.csv'}; results: {out / 'search.csv'}"
        if records[0].shows_hubness:
            from ...analyze.report.plots.catalogue import write_search_figures

            write_search_figures(records, out / "figures")
            places += f"; figures: {out / 'figures'}"
        print(places)
    elif not any(written.values()):
        print("To write every query's answers, add --out DIR.")
