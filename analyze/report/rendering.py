"""A table as LaTeX, Markdown or a DataFrame. Names stay text in each."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ..results.identity import grouped
from .cells import TIE, Cell, Table

_WIDEST, _LONGEST = 145, 44  # characters at \scriptsize, and lines below a long caption

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    # After a line break, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "Δ": r"$\Delta$",
    "λ": r"$\lambda$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "“": "``",
    "”": "''",
    "′": "$'$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327\u030a", "`'^~\"vcr", strict=True))


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character if character.isprintable() else " ")
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"  # pdflatex would stop at it


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", "".join(map(_latex_character, text)))


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


def number(cell: Cell) -> str:
    if math.isnan(cell.value):
        return "undefined"
    text = f"{cell.value:{'+' * cell.signed}z.{cell.decimals}f}".replace("-", "−")
    return text if math.isnan(cell.interval) else f"{text} ± {cell.interval:.{cell.decimals}f}"


def _cells(
    table: Table, cells: dict[str, Cell], text: Callable[[str], str], bold: str
) -> list[str]:
    return [
        (bold if cell.best else "%s") % text(number(cell)) + text(TIE) * cell.tied if cell else ""
        for cell in map(cells.get, table.columns)
    ]


def headings(table: Table) -> list[str]:
    """The paper's figure and the difference follow ours, so they need no name of their own."""
    short = [re.sub(r".* (paper|Δ)$|^(Δ) .*", r"\1\2", column) for column in table.columns]
    return [*table.label_heads, *short]


def _width(table: Table) -> int:
    """In characters: about 50 fit one column of a paper at \\small, and 105 fit both."""
    texts = [[*row.labels, *_cells(table, row.cells, str, "%s")] for row in table.rows]
    return sum(
        3 + max(len(text) + 10 * latex_text(text).count("U+") for text in column)
        for column in zip(headings(table), *texts, strict=True)
    )


def _pages(table: Table) -> Iterator[Table]:
    """The table, or as many parts of it as it takes for each to fit a page."""
    groups: list[list[str]] = []
    for column, heading in zip(
        table.columns, headings(table)[len(table.label_heads) :], strict=True
    ):
        if groups and heading != column:  # a difference stays beside its figure
            groups[-1].append(column)
        else:
            groups.append([column])
    lines = [(heading, row) for heading, rows in table.sections.items() for row in rows]
    if len(groups) > 1 and _width(table) > _WIDEST:
        half = -(-len(groups) // 2)
        for some in (groups[:half], groups[half:]):
            yield from _pages(replace(table, columns=[c for group in some for c in group]))
    elif len(lines) + len(table.sections) > _LONGEST:
        for part in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
            blocks = grouped(part, lambda line: line[0]).items()
            yield from _pages(
                replace(table, sections={h: [r for _, r in own] for h, own in blocks})
            )
    else:
        yield table


def to_latex(table: Table) -> str:
    first, *others = _pages(table)
    label = f"tab:{table.name}"
    floats = [_float(first, rf"\caption{{{latex_text(table.caption)}}}", rf"\label{{{label}}}")]
    floats += [_float(part, rf"\caption{{Table~\ref{{{label}}}, continued.}}") for part in others]
    return "% Needs \\usepackage{booktabs}\n" + "".join(floats)


def _float(table: Table, *caption: str) -> str:
    def line(cells: list[str]) -> str:
        return "    " + " & ".join(cells) + r" \\"

    width = len(table.label_heads) + len(table.columns)
    body = [line(list(map(latex_text, headings(table))))]
    for heading, rows in table.sections.items():
        body.append(r"    \midrule")
        if heading:
            body.append(line([rf"\multicolumn{{{width}}}{{l}}{{\emph{{{latex_text(heading)}}}}}"]))
        for row in rows:
            numbers = _cells(table, row.cells, latex_text, r"{\bfseries\boldmath %s}")
            body.append(line([*map(latex_text, row.labels), *numbers]))
    shape = "l" * len(table.label_heads) + "r" * len(table.columns)
    length = _width(table)
    environment = "table" if max(length, *map(len, table.sections)) <= 50 else "table*"
    size = r"\small" if length <= 105 else r"\scriptsize\setlength{\tabcolsep}{3pt}"
    return "\n".join(
        [
            rf"\begin{{{environment}}}",
            rf"  \centering{size}",
            *(f"  {command}" for command in caption),
            rf"  \begin{{tabular}}{{{shape}}}",
            r"    \toprule",
            *body,
            r"    \bottomrule",
            r"  \end{tabular}",
            rf"\end{{{environment}}}",
            "",
        ]
    )


def to_markdown(table: Table) -> str:
    lines = [list(map(markdown_text, headings(table)))]
    lines.append([":--"] * len(table.label_heads) + ["--:"] * len(table.columns))
    for heading, rows in table.sections.items():
        if heading:
            lines.append([f"*{markdown_text(heading)}*", *[""] * (len(lines[0]) - 1)])
        for row in rows:
            lines.append(
                [*map(markdown_text, row.labels), *_cells(table, row.cells, str, "**%s**")]
            )
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{grid}\n{markdown_text(table.caption)}\n"


def to_frame(table: Table) -> pd.DataFrame:
    """A column's number, and beside it `ci95`, `runs` and `mark` where it has any."""
    lines = []
    for heading, rows in table.sections.items():
        for row in rows:
            line: dict[str, Any] = {"block": heading or None}
            line |= dict(zip(table.label_heads, row.labels, strict=True))
            parts = (part for record in row.records for part in record.transductive_parts)
            line["transductive_part"] = " and ".join(dict.fromkeys(parts)) or None
            for column in table.columns:
                cell = row.cells.get(column, Cell(math.nan))
                line[column], line[f"{column} ci95"] = cell.value, cell.interval
                line[f"{column} runs"] = len(cell.records) if cell.records[1:] else None
                line[f"{column} mark"] = "best" if cell.best else "tied" if cell.tied else None
            lines.append(line)
    return pd.DataFrame(lines).dropna(axis="columns", how="all")
