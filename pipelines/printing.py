"""Tables for the terminal. No cell is ever cut short, or read as markup."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

Result = dict[Any, Any]  # one row of a DataFrame

_RULE_BELOW_HEADER = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
_LAST_COLUMNS = ("labels", "extra labels", "compared with", "note")
_MOST_SHOTS_BESIDE_DIFFERENCES = 2  # with more, one table would be wider than a terminal


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """Print a table whose first `left` columns are text. Empty columns are left out."""
    cells = [[str(cell) for cell in row] for row in rows]
    kept = [i for i in range(len(header)) if any(row[i] for row in cells)]
    grid = Table(box=_RULE_BELOW_HEADER, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for i in kept:
        grid.add_column(Text(header[i]), justify="left" if i < left else "right", no_wrap=True)
    for row in cells:
        grid.add_row(*(Text(row[i]) for i in kept))
    console = Console(width=10_000, file=sys.stdout)
    with console.capture() as captured:
        console.print(Text(title, "bold"), grid)
    lines = [line.rstrip() for line in captured.get().splitlines()]
    print("\n".join(lines) + "\n", flush=True)


def frame(title: str, values: "pd.DataFrame", columns: Mapping[str, str], left: int) -> None:
    """Print a DataFrame. `columns` maps those to show, where it has them, to their headings."""
    shown = [name for name in columns if name in values]
    rows = [[_text(row[name]) for name in shown] for row in values.to_dict("records")]
    if rows:
        table(title, [columns[name] for name in shown], rows, left)


def as_named(*names: str) -> dict[str, str]:
    """Describe, for `frame`, columns that are headed by their own names."""
    return {name: name for name in names}


def accuracy(results: "pd.DataFrame") -> None:
    """Print a table for each measure, with a line for each method, and then what tuning chose."""
    if results.empty:
        return
    if "protocol" in results:  # side by side, data sets of other classes would share no column
        sizes = results.columns.intersection(["protocol", "episodes", "ways"])
        for _, alike in results.groupby(list(sizes), sort=False, dropna=False):
            _measures(alike)
    else:
        _measures(results)
    if "chosen" in results:
        _choices(results[results["chosen"].notna()])


def _measures(results: "pd.DataFrame") -> None:
    from ..analyze.results.accuracy_tables import MEASURE_TITLES

    shared = _shared_protocol(results)
    several_baselines = "compared_with" in results and results["compared_with"].nunique() > 1
    titles = {measure: name for measure, name in MEASURE_TITLES.items() if measure in results}
    if "macro_f1" in results:
        gaps = (results["class_mean_accuracy"] - results["accuracy"]).abs()
        if (gaps < 1e-9).all():  # as each class has the same number of queries
            titles["accuracy"] += f" and {titles.pop('class_mean_accuracy').lower()}"
    for measure, name in titles.items():
        if results[measure].isna().all():
            continue
        title = f"{name} (%) on the {results['split'].iloc[0]} split"
        if shared:
            title += f": {shared}, with 95 % intervals"
        having = results[results[measure].notna()]
        values = partial(_value_cells, measure, bool(shared))
        differences = partial(_difference_cells, measure, bool(shared), several_baselines)
        if "baseline" not in results:
            _by_method(title, having, values)
        elif results["shots"].nunique() <= _MOST_SHOTS_BESIDE_DIFFERENCES:
            _by_method(title, having, values, differences)
        else:
            _by_method(title, having, values)
            _by_method(f"{name}: paired differences", having, differences)


def _shared_protocol(results: "pd.DataFrame") -> str:
    """What the tasks of all columns have in common, if that can go into the title."""
    from ..analyze.results.accuracy_tables import counted_tasks

    first = results.iloc[0]
    if _known(first.get("protocol")):
        classes = f" for {first['ways']:g} classes" if _known(first.get("ways")) else ""
        return counted_tasks(first["protocol"], first["episodes"]) + classes
    if len(results[["episodes", "queries"]].drop_duplicates()) == 1 and _known(first["queries"]):
        return f"{first['episodes']:,} episodes of {first['queries']} queries a class"
    return ""


def skewness(results: "pd.DataFrame") -> None:
    """Print a table of hubness with a line for each method, and a column for each k."""

    def cells(result: Result) -> dict[str, str]:
        return {"n": f"{result['n']:,}", f"k={result['k']}": f"{result['skewness']:.3f}"}

    if not results.empty:
        _by_method("Hubness: skewness of k-occurrence", results, cells)


def _by_method(
    title: str, results: "pd.DataFrame", *kinds_of_cells: Callable[[Result], dict[str, str]]
) -> None:
    """Print one line for each method, which gathers the cells of all its results."""
    names = ["features", "norm"]
    if "classifier" in results and set(results["classifier"]) != {"centroid"}:
        names.append("classifier")
    if "val_shots" in results:
        names.append("val_shots")
    rows = results.to_dict("records")
    of_all = [mark for mark in _marks(rows[0]) if all(mark in _marks(row) for row in rows)]
    by_method: dict[tuple[str, ...], list[Result]] = {}
    for row in rows:
        by_method.setdefault(tuple(_text(row[name]) for name in names), []).append(row)
    lines = {}
    for method, own in by_method.items():
        line: dict[str, str] = {}
        for row, cells_of in product(own, kinds_of_cells):
            line |= cells_of(row)
        lines[method] = line | _label_counts(own) | {"note": _note(own, of_all)}
    filled = dict.fromkeys(column for line in lines.values() for column in line)
    columns = [*(column for column in filled if column not in _LAST_COLUMNS), *_LAST_COLUMNS]
    cells = [[*method, *(line.get(c, "") for c in columns)] for method, line in lines.items()]
    if of_all:
        title += f"\nEvery row: {', '.join(of_all)}"
    table(title, [*(name.replace("_", " ") for name in names), *columns], cells, left=len(names))


def _label_counts(line: list[Result]) -> dict[str, str]:
    """The labels that a line used, and those beyond its supports, where a protocol counts them."""
    from ..analyze.results.accuracy_tables import range_text

    counted = [result for result in line if _known(result.get("val_labels"))]
    cells = {}
    for heading, column in (("labels", "labels"), ("extra labels", "val_labels")):
        if counts := [int(result[column]) for result in counted if _known(result.get(column))]:
            cells[heading] = range_text(counts)
    return cells


def _marks(result: Result) -> list[str]:
    marks = result["marks"].split("; ") if _known(result.get("marks")) else []
    if _known(result.get("nonstandard")):
        marks.append("non-standard data")
    return marks


def _note(line: list[Result], said: list[str]) -> str:
    """The line's marks, less those that were `said` of all lines, each with where it applies."""
    notes = [f"transductive {r['transductive_part']}" for r in line if r["transductive"]]
    for mark in (mark for result in line for mark in _marks(result) if mark not in said):
        marked = [result for result in line if mark in _marks(result)]
        shots = [f"{result['shots']}-shot" for result in marked if _known(result.get("shots"))]
        is_of_some = len(marked) < len(line) and len(shots) > 0
        notes.append(f"{mark} ({', '.join(dict.fromkeys(shots))})" if is_of_some else mark)
    return ", ".join(dict.fromkeys(notes))


def _value_cells(measure: str, sizes_in_title: bool, result: Result) -> dict[str, str]:
    from ..analyze.results.accuracy_tables import column_of

    heading = _heading(result, sizes_in_title)
    cells = {heading: _plus_minus(result[measure], result.get(column_of(measure, "ci95")))}
    if measure == "accuracy" and _known(result.get("disjoint_episodes")):
        disjoint = _plus_minus(result["disjoint_accuracy"], result["disjoint_ci95"])
        cells[f"{heading}\ndisjoint"] = f"{disjoint} ({result['disjoint_episodes']})"
    return cells


def _difference_cells(
    measure: str, sizes_in_title: bool, name_baseline: bool, result: Result
) -> dict[str, str]:
    from ..analyze.results.accuracy_tables import column_of

    gain, interval = (result.get(column_of(measure, c)) for c in ("difference", "difference_ci95"))
    heading = f"{_heading(result, sizes_in_title)}\n− {result['baseline']}"
    cells = {heading: _plus_minus(gain, interval, sign="+")}
    if name_baseline and _known(result["compared_with"]):
        cells["compared with"] = result["compared_with"]
    return cells


def _heading(result: Result, sizes_in_title: bool) -> str:
    if _known(result.get("protocol")):
        return _named_protocol_heading(result)
    if _known(result["shots"]):
        return _protocol_heading(result, sizes_in_title)
    return f"{result['ways']}-way"  # a single task with given supports


def _named_protocol_heading(result: Result) -> str:
    heading = f"{result['shots']:g}-shot" if _known(result.get("shots")) else "varying shots"
    if _known(result.get("episode_set")):
        heading += f"\n{result['episode_set']}"
    return heading


def _protocol_heading(result: Result, sizes_in_title: bool) -> str:
    heading = f"{result['ways']}-way {result['shots']}-shot"
    if not sizes_in_title:
        each = f"× {result['queries']} queries" if _known(result["queries"]) else "episodes"
        heading += f" ({result['episodes']:,} {each})"
    if _known(result.get("dirichlet")):
        heading += f"\nDirichlet({result['dirichlet']:g})"
    if _known(result.get("episode_set")):
        heading += f"\n{result['episode_set']}"
    return heading


def _choices(tuned: "pd.DataFrame") -> None:
    if "dirichlet" in tuned:
        tuned = tuned.assign(dirichlet=tuned["dirichlet"].map("{:g}".format, na_action="ignore"))
    if "chosen_share" in tuned:
        shares = tuned["chosen_share"].map("{:.0%} of tasks".format, na_action="ignore")
        tuned = tuned.assign(chosen_share=shares)
    columns = as_named("features", "norm", "classifier", "ways", "shots", "dirichlet", "chosen")
    columns |= {"chosen_share": "by", "at_edge": "at its grid's edge"}
    columns |= {"chosen_on": "on", "candidates": "candidates"}
    frame("Chosen before the split was scored", tuned, columns, left=len(columns) - 1)


def _known(value: Any) -> bool:
    import pandas as pd  # which `hubless list` does without

    return not pd.isna(value)


def _text(value: Any) -> str:
    if not _known(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _plus_minus(mean: Any, interval: Any, sign: str = "") -> str:
    if not _known(mean):
        return ""
    if not _known(interval):
        return f"{mean:{sign}.2f}"
    return f"{mean:{sign}.2f} ± {interval:.2f}"
