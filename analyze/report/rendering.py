"""A table as LaTeX, Markdown or a DataFrame. Names stay text in each."""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import pandas as pd

from .cells import TIE, Cell, Table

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


def to_latex(table: Table) -> str:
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
    texts = [
        [*row.labels, *_cells(table, row.cells, str, "%s")]
        for rows in table.sections.values()
        for row in rows
    ]
    # In characters: about 50 fit one column of a paper at \small, and 105 fit both.
    length = sum(3 + max(map(len, column)) for column in zip(headings(table), *texts, strict=True))
    environment = "table" if max(length, *map(len, table.sections)) <= 50 else "table*"
    size = r"\small" if length <= 105 else r"\scriptsize\setlength{\tabcolsep}{3pt}"
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}",
            rf"\begin{{{environment}}}",
            rf"  \centering{size}",
            rf"  \caption{{{latex_text(table.caption)}}}",
            rf"  \label{{tab:{table.name}}}",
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
