"""Tables for the terminal. No cell is ever cut short, or read as markup."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

Result = dict[Any, Any]  # one row of a DataFrame

_RULE_BELOW_HEADER = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
_LAST_COLUMNS = ("compared with", "note")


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
    """Print a table of accuracies with a line for each method, and then what tuning chose."""
    if results.empty:
        return
    title = f"Accuracy (%) on the {results['split'].iloc[0]} split"
    sizes = results[["episodes", "queries"]].drop_duplicates()
    episodes, queries = sizes.iloc[0]
    sizes_in_title = len(sizes) == 1 and _known(queries) and "protocol" not in results
    if sizes_in_title:
        title += f": {episodes:,} episodes of {queries} queries a class, with 95 % intervals"
    several_baselines = "compared_with" in results and results["compared_with"].nunique() > 1
    _by_method(title, results, lambda r: _accuracy_cells(r, sizes_in_title, several_baselines))
    if "chosen" in results:
        _choices(results[results["chosen"].notna()])


def skewness(results: "pd.DataFrame") -> None:
    """Print a table of hubness with a line for each method, and a column for each k."""

    def cells(result: Result) -> dict[str, str]:
        return {"n": f"{result['n']:,}", f"k={result['k']}": f"{result['skewness']:.3f}"}

    if not results.empty:
        _by_method("Hubness: skewness of k-occurrence", results, cells)


def _by_method(
    title: str, results: "pd.DataFrame", cells_of: Callable[[Result], dict[str, str]]
) -> None:
    """Print one line for each method, which gathers the cells of all its results."""
    names = ["features", "norm"]
    if "classifier" in results and set(results["classifier"]) != {"centroid"}:
        names.append("classifier")
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    notes: dict[tuple[str, ...], list[str]] = {}
    for result in results.to_dict("records"):
        method = tuple(result[name] for name in names)
        lines.setdefault(method, {}).update(cells_of(result))
        notes.setdefault(method, []).extend(_notes(result))
    for method, line in lines.items():
        line["note"] = ", ".join(dict.fromkeys(notes[method]))
    filled = dict.fromkeys(column for line in lines.values() for column in line)
    columns = [*(column for column in filled if column not in _LAST_COLUMNS), *_LAST_COLUMNS]
    rows = [[*method, *(line.get(c, "") for c in columns)] for method, line in lines.items()]
    table(title, [*names, *columns], rows, left=len(names))


def _notes(result: Result) -> list[str]:
    notes = []
    if result["transductive"]:
        parts = result.get("transductive_part")
        notes.append(f"transductive {parts}" if _known(parts) else "transductive")
    if _known(result.get("nonstandard")):
        notes.append("non-standard data")
    return notes


def _accuracy_cells(result: Result, sizes_in_title: bool, name_baseline: bool) -> dict[str, str]:
    cells = {}
    if _known(result.get("protocol")):
        heading = _named_protocol_heading(result)
    elif _known(result["shots"]):
        heading = _protocol_heading(result, sizes_in_title)
    else:  # a single task with given supports
        cells[f"{result['ways']}-way per class"] = f"{result['class_mean_accuracy']:.2f}"
        heading = f"{result['ways']}-way mean"
    cells[heading] = _plus_minus(result["accuracy"], result["ci95"])
    if "difference" in result:
        difference = _plus_minus(result["difference"], result["difference_ci95"], sign="+")
        cells[f"{heading}\n− {result['baseline']}"] = difference
        if name_baseline and _known(result["compared_with"]):
            cells["compared with"] = result["compared_with"]
    if _known(result.get("disjoint_episodes")):
        disjoint = _plus_minus(result["disjoint_accuracy"], result["disjoint_ci95"])
        cells[f"{heading}\ndisjoint"] = f"{disjoint} ({result['disjoint_episodes']})"
    return cells


def _named_protocol_heading(result: Result) -> str:
    heading = result["protocol"]
    if _known(result.get("ways")):
        heading += f" {result['ways']:g}-way"
    if _known(result.get("shots")):
        heading += f" {result['shots']:g}-shot"
    heading += f" ({result['episodes']:,} tasks)"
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
    columns = as_named("features", "norm", "classifier", "ways", "shots", "dirichlet", "chosen")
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
