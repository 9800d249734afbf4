"""A table as LaTeX that needs only `booktabs`, and is split where it wouldn't fit a page."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from ...results.grouping import grouped
from ..cells import Cell
from .table import TIE, Table, heading_of

# Widths in characters.
_ONE_COLUMN = 50  # of a paper, at \small
_BOTH_COLUMNS = 105
_BOTH_COLUMNS_AT_SCRIPTSIZE = 145
_BETWEEN_COLUMNS = 3
_MOST_LINES = 44  # below a long caption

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


def latex_text(text: str) -> str:
    """Any text, such that LaTeX prints it as it is."""
    escaped = "".join(map(_escaped, text))
    return re.sub(r"-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def _escaped(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character.isascii():
        return character if character.isprintable() else " "
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"  # pdflatex would stop at it


def to_latex(table: Table) -> str:
    first, *others = _pages(table)
    label = f"tab:{table.name}"
    caption = [rf"\caption{{{latex_text(table.caption)}}}", rf"\label{{{label}}}"]
    continued = [rf"\caption{{Table~\ref{{{label}}}, continued.}}"]
    floats = [_float(first, caption), *(_float(part, continued) for part in others)]
    return "% Needs \\usepackage{booktabs}\n" + "".join(floats)


def _pages(table: Table) -> Iterator[Table]:
    """The table, or as many parts of it as it takes for each to fit a page."""
    groups = _column_groups(table)
    lines = [(heading, row) for heading, rows in table.sections.items() for row in rows]
    if len(groups) > 1 and _width(table) > _BOTH_COLUMNS_AT_SCRIPTSIZE:
        half = math.ceil(len(groups) / 2)
        for some in (groups[:half], groups[half:]):
            columns = [column for group in some for column in group]
            yield from _pages(replace(table, columns=columns))
    elif len(lines) + len(table.sections) > _MOST_LINES:
        half = len(lines) // 2
        for part in (lines[:half], lines[half:]):
            by_heading = grouped(part, lambda line: line[0])
            sections = {heading: [row for _, row in own] for heading, own in by_heading.items()}
            yield from _pages(replace(table, sections=sections))
    else:
        yield table


def _column_groups(table: Table) -> list[list[str]]:
    """Each column of ours, with the paper's figure and the difference that must stay beside it."""
    groups: list[list[str]] = []
    for column in table.columns:
        if groups and heading_of(column) != column:
            groups[-1].append(column)
        else:
            groups.append([column])
    return groups


def _width(table: Table) -> int:
    """The width in characters."""
    lines = [table.headings]
    for row in table.rows:
        lines.append([*row.labels, *(_plain(row.cells.get(column)) for column in table.columns)])
    columns = zip(*lines, strict=True)
    return sum(_BETWEEN_COLUMNS + max(map(_printed_length, column)) for column in columns)


def _printed_length(text: str) -> int:
    """A character that is printed as [U+732B] takes the room of about eleven."""
    return len(text) + 10 * latex_text(text).count("U+")


def _plain(cell: Cell | None) -> str:
    if cell is None:
        return ""
    return cell.text + TIE if cell.tied else cell.text


def _cell(cell: Cell | None) -> str:
    text = latex_text(_plain(cell))
    return rf"{{\bfseries\boldmath {text}}}" if cell and cell.best else text


def _line(cells: list[str]) -> str:
    return "    " + " & ".join(cells) + r" \\"


def _float(table: Table, caption: list[str]) -> str:
    body = [_line([latex_text(heading) for heading in table.headings])]
    for heading, rows in table.sections.items():
        body.append(r"    \midrule")
        if heading:
            across = rf"\multicolumn{{{len(table.headings)}}}{{l}}"
            body.append(_line([rf"{across}{{\emph{{{latex_text(heading)}}}}}"]))
        for row in rows:
            numbers = [_cell(row.cells.get(column)) for column in table.columns]
            body.append(_line([*map(latex_text, row.labels), *numbers]))
    alignment = "l" * len(table.label_heads) + "r" * len(table.columns)
    width = _width(table)
    fits_one_column = max(width, *map(len, table.sections)) <= _ONE_COLUMN
    environment = "table" if fits_one_column else "table*"
    size = r"\small" if width <= _BOTH_COLUMNS else r"\scriptsize\setlength{\tabcolsep}{3pt}"
    return "\n".join(
        [
            rf"\begin{{{environment}}}",
            rf"  \centering{size}",
            *(f"  {command}" for command in caption),
            rf"  \begin{{tabular}}{{{alignment}}}",
            r"    \toprule",
            *body,
            r"    \bottomrule",
            r"  \end{tabular}",
            rf"\end{{{environment}}}",
            "",
        ]
    )
