"""Tables for the terminal. No cell is ever cut short, or read as markup."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

_RULE = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """The first `left` columns are text, and the others numbers. Empty columns are left out."""
    cells = [[str(cell) for cell in row] for row in rows]
    kept = [i for i in range(len(header)) if any(row[i] for row in cells)]
    grid = Table(box=_RULE, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for i in kept:
        grid.add_column(Text(header[i]), justify="left" if i < left else "right", no_wrap=True)
    for row in cells:
        grid.add_row(*(Text(row[i]) for i in kept))
    console = Console(width=10_000, file=sys.stdout)
    with console.capture() as captured:
        console.print(Text(title, "bold"), grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()) + "\n", flush=True)


def _known(value: Any) -> bool:
    import pandas as pd

    return not pd.isna(value)


def _plus_minus(mean: Any, interval: Any, sign: str = "") -> str:
    if not _known(mean):
        return ""
    return f"{mean:{sign}.2f}" + (f" ± {interval:.2f}" if _known(interval) else "")


def _pivot(
    title: str, frame: "pd.DataFrame", cells: Callable[[dict[str, Any]], dict[str, str]]
) -> None:
    """One line for each method. `cells` gives a result's columns."""
    names = ["features", "norm"]
    if "classifier" in frame and set(frame["classifier"]) != {"centroid"}:
        names.append("classifier")
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for row in frame.to_dict("records"):
        parts = row.get("transductive_part")
        marks = [f"transductive {parts}" if _known(parts) else "transductive"] * bool(
            row["transductive"]
        )
        marks += ["non-standard data"] * _known(row.get("nonstandard"))
        line = lines.setdefault(tuple(row[n] for n in names), {})
        noted = filter(None, [*line.get("note", "").split(", "), *marks])
        line.update(cells(row), note=", ".join(dict.fromkeys(noted)))
    last = ["compared with", "note"]
    columns = [*dict.fromkeys(c for line in lines.values() for c in line if c not in last), *last]
    rows = [[*key, *(line.get(column, "") for column in columns)] for key, line in lines.items()]
    table(title, [*names, *columns], rows, left=len(names))


def accuracy(rows: "pd.DataFrame") -> None:
    if rows.empty:
        return
    sizes = rows[["episodes", "queries"]].drop_duplicates()
    episodic = len(sizes) == 1 and _known(sizes["queries"].iloc[0])
    several = "compared_with" in rows and rows["compared_with"].nunique() > 1

    def cells(row: dict[str, Any]) -> dict[str, str]:
        if not _known(row["shots"]):
            name = f"{row['ways']}-way"
            found = {f"{name} per class": f"{row['class_mean_accuracy']:.2f}"}
            name += " mean"
        else:
            name, found = f"{row['ways']}-way {row['shots']}-shot", {}
            each = f" × {row['queries']} queries" if _known(row["queries"]) else " episodes"
            name += "" if episodic else f" ({row['episodes']:,}{each})"
            name += f"\nDirichlet({row['dirichlet']:g})" if _known(row.get("dirichlet")) else ""
            name += f"\n{row['episode_set']}" if _known(row.get("episode_set")) else ""
        found[name] = _plus_minus(row["accuracy"], row["ci95"])
        if "difference" in row:
            gap = _plus_minus(row["difference"], row["difference_ci95"], "+")
            found[f"{name}\n− {row['baseline']}"] = gap
            if several and _known(row["compared_with"]):
                found["compared with"] = row["compared_with"]
        if _known(row.get("disjoint_episodes")):
            apart = _plus_minus(row["disjoint_accuracy"], row["disjoint_ci95"])
            found[f"{name}\ndisjoint"] = f"{apart} ({row['disjoint_episodes']})"
        return found

    title = f"Accuracy (%) on the {rows['split'].iloc[0]} split"
    if episodic:
        count, queries = sizes.iloc[0]
        title += f": {count:,} episodes of {queries} queries a class, with 95 % intervals"
    _pivot(title, rows, cells)
    if "chosen" in rows:
        names = ("features", "norm", "classifier", "ways", "shots", "dirichlet", "chosen")
        columns = {name: name for name in names} | {"chosen_on": "on", "candidates": "candidates"}
        tuned = rows[rows["chosen"].notna()]
        if "dirichlet" in tuned:
            tuned = tuned.assign(dirichlet=tuned["dirichlet"].map("{:g}".format, "ignore"))
        frame("Chosen before the split was scored", tuned, columns, len(columns) - 1)


def skewness(frame: "pd.DataFrame") -> None:
    if not frame.empty:
        title = "Hubness: skewness of k-occurrence"
        _pivot(title, frame, lambda r: {"n": f"{r['n']:,}", f"k={r['k']}": f"{r['skewness']:.3f}"})


def frame(title: str, values: "pd.DataFrame", columns: dict[str, str], left: int) -> None:
    """`columns` maps the columns to show, where present, to their headings."""

    def text(value: Any) -> str:
        if not _known(value):
            return ""
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    shown = [name for name in columns if name in values]
    rows = [[text(row[name]) for name in shown] for row in values.to_dict("records")]
    if rows:
        table(title, [columns[name] for name in shown], rows, left)
