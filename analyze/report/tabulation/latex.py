"""A table as LaTeX that needs only `booktabs`, and that fits the text width.

A table that is too wide is set smaller, then has its long headings and labels wrapped, and then has
its columns divided among panels, one below the other. Only one that is too long for a page takes
two floats.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..cells import TIE, Cell
from .latex_text import ems, latex_text
from .table import Row, Table

# Lengths are in points.
_INCH = 72.27
_ONE_COLUMN = 225  # of a paper in two columns
_SCRIPT_EM = 8.0  # intervals and marks are set in \scriptsize
_BOLD = 1.15  # how much wider it is
_NARROWEST_LABEL = 62
_PAGE_HEIGHT = 520
_LINE_HEIGHT = 1.2  # in ems
_FIRST_STAND_IN = 0xF0000  # Unicode keeps these characters for private use


class _Size(NamedTuple):
    command: str
    em: float
    padding: int  # on each side of a column
    wraps_headings: bool = False


_SIZES = [
    _Size(r"\small", 9.25, 5),
    _Size(r"\footnotesize", 8.5, 3),
    _Size(r"\footnotesize", 8.5, 3, wraps_headings=True),
]


def stand_ins(names: Mapping[str, str]) -> dict[str, str]:
    """A character for each name that has LaTeX of its own, to stand for it in a table's texts."""
    return {name: chr(_FIRST_STAND_IN + number) for number, name in enumerate(names)}


def to_latex(table: Table, label: str, inches: float, raw: Mapping[str, str] | None = None) -> str:
    """The table's floats. `raw` has the LaTeX that takes the place of each stand-in."""
    layouts = [_Layout(table, size, _INCH * inches, raw or {}) for size in _SIZES]
    layout = next((own for own in layouts if own.fits_unwrapped), layouts[-1])
    pages = list(layout.pages())
    floats = []
    for number, panels in enumerate(pages):
        caption = rf"\caption{{{layout.prose(table.caption)}}}\label{{{label}}}"
        if number > 0:
            caption = rf"\caption{{Table~\ref{{{label}}}, continued.}}"
        lines = [
            rf"\centering{layout.size.command}\setlength{{\tabcolsep}}{{{layout.size.padding}pt}}",
            rf"\sloppy{caption}\smallskip",
            *(line for panel in panels for line in panel.tabular()),
            *(layout.notes() if number == len(pages) - 1 else []),
        ]
        kind = "table" if layout.natural_width <= _ONE_COLUMN else "table*"
        body = "".join(f"  {line}\n" for line in lines)
        floats.append(f"\\begin{{{kind}}}[tbp]\n{body}\\end{{{kind}}}\n")
    return "% Needs \\usepackage{booktabs}\n" + "".join(floats)


@dataclass(frozen=True)
class _Layout:
    """A table, or a part of one, at one size of type."""

    table: Table
    size: _Size
    room: float
    raw: Mapping[str, str]

    # How wide things are

    def _width(self, text: str) -> float:
        printed = {ord(c): re.sub(r"\\[a-zA-Z]+|[{}$^_]", "M", tex) for c, tex in self.raw.items()}
        return self.size.em * ems(text.translate(printed))

    def _cell_width(self, cell: Cell) -> float:
        value = self._width(cell.value_text) * (_BOLD if cell.best else 1)
        return value + _SCRIPT_EM * ems(cell.interval_text + ",".join(cell.raised_marks))

    def _label_widths(self) -> list[float]:
        """What each column of labels needs so that none of them is wrapped."""
        widths = [0.0 for _ in self.table.label_heads]
        for row in self.table.rows:
            own = [self._width(label) for label in row.labels]
            own[0] += _SCRIPT_EM * ems(",".join(row.letters))
            widths = [max(pair) for pair in zip(widths, own, strict=True)]
        return list(map(self._column_width, self.table.label_heads, widths))

    def _column_width(self, heading: str, content: float) -> float:
        return max(content, *map(self._width, self._heading_lines(heading, content)))

    def _heading_lines(self, heading: str, content: float) -> list[str]:
        """A heading that is wider than its column's content may take two lines of like widths."""
        cuts = [match.end() for match in re.finditer(r"\w[ -](?=\S)", heading)]
        if not self.size.wraps_headings or not cuts or self._width(heading) <= content:
            return [heading]
        cut = min(cuts, key=lambda cut: abs(2 * cut - len(heading)))
        return [heading[:cut].rstrip(), heading[cut:]]

    def _numbers_width(self) -> float:
        """The width of all but the labels' own text."""
        table, gap = self.table, 2 * self.size.padding
        total = gap * (len(table.label_heads) - 1.0)
        for group, columns in table.header_groups():
            widths = [
                self._column_width(table.header(c).text, self._widest_cell(c)) for c in columns
            ]
            total += max(sum(widths) + gap * len(columns), self._width(group) + gap)
        return total

    def _widest_cell(self, column: str) -> float:
        cells = [row.cells[column] for row in self.table.rows if column in row.cells]
        return max(map(self._cell_width, cells), default=0.0)

    @property
    def natural_width(self) -> float:
        return sum(self._label_widths()) + self._numbers_width()

    @property
    def fits_unwrapped(self) -> bool:
        return self.natural_width <= self.room

    def _widest_label(self) -> float:
        """The most that any column of labels may take. The wider ones share what is left."""
        left, widths = self.room - self._numbers_width(), sorted(self._label_widths())
        for narrower, width in enumerate(widths):
            share = left / (len(widths) - narrower)
            if width > share:
                return share
            left -= width
        return math.inf

    # How it is divided

    def _panels(self) -> list["_Layout"]:
        """The fewest panels in which no label has to be wrapped much."""
        units = _column_units(self.table)
        if self._widest_label() >= _NARROWEST_LABEL or len(self.table.columns) == 1:
            return [self]
        if len(units) == 1:
            units = [[column] for column in self.table.columns]
        # Differences get panels of their own, if they follow all the values.
        is_difference = [self.table.header(unit[0]).group.startswith("Δ") for unit in units]
        half = math.ceil(len(units) / 2)
        if is_difference[-1] and not is_difference[0]:
            half = is_difference.index(True)
        parts = [
            [column for unit in some for column in unit] for some in (units[:half], units[half:])
        ]
        layouts = [replace(self, table=self.table.with_columns(columns)) for columns in parts]
        return [panel for layout in layouts for panel in layout._panels()]

    def _lines(self) -> float:
        widest = max(self._widest_label(), _NARROWEST_LABEL / 2)
        lines = 5.0 if self.size.wraps_headings else 4.0  # the headings and the rules
        for heading, rows in self.table.blocks():
            lines += 0.5 + math.ceil(self._width(heading) / self.room)
            for row in rows:
                lines += max(1, *(math.ceil(self._width(label) / widest) for label in row.labels))
        return lines

    @property
    def _most_lines(self) -> float:
        """How many lines of tables fit a page with the caption and the notes."""
        table = self.table
        prose = self._width(" ".join([table.caption, table.note_text, *table.footnotes.values()]))
        return max(20, _PAGE_HEIGHT / (_LINE_HEIGHT * self.size.em) - prose / self.room - 3)

    def _short_parts(self) -> list["_Layout"]:
        """This panel, or as many parts of its rows as it takes for each to fit a page."""
        lines = [(heading, row) for heading, rows in self.table.sections.items() for row in rows]
        if self._lines() <= self._most_lines or len(lines) == 1:
            return [self]
        # The cut is between two blocks, if there are several.
        starts = [i for i in range(1, len(lines)) if lines[i][0] != lines[i - 1][0]]
        cut = min(starts, key=lambda i: abs(2 * i - len(lines)), default=len(lines) // 2)
        parts = []
        for some in (lines[:cut], lines[cut:]):
            sections: dict[str, list[Row]] = {}
            for heading, row in some:
                sections.setdefault(heading, []).append(row)
            parts += replace(self, table=replace(self.table, sections=sections))._short_parts()
        return parts

    def pages(self) -> Iterator[list["_Layout"]]:
        """The panels of each float."""
        page: list[_Layout] = []
        for part in (part for panel in self._panels() for part in panel._short_parts()):
            if page and sum(own._lines() for own in (*page, part)) > self._most_lines:
                yield page
                page = []
            page.append(part)
        yield page

    # Its LaTeX

    def text(self, text: str) -> str:
        pieces = re.split(f"([{''.join(self.raw)}])", text) if self.raw else [text]
        return "".join(
            f"{{{self.raw[piece]}}}" if piece in self.raw else latex_text(piece) for piece in pieces
        )

    def _wrapping(self, text: str, width: float) -> str:
        """A text that may be broken within its words that are wider than this, such as paths."""
        limit = width / _BOLD  # as the widths are only estimates
        words = []
        for word in text.split(" "):
            pieces = [word]
            if self._width(word) > limit:
                parts = re.split(r"(?<=\w[/,(+_=-])", word)
                pieces = [piece for part in parts for piece in self._cut(part, limit)]
            words.append(r"\allowbreak{}".join(map(self.text, pieces)))
        return " ".join(words)

    def _cut(self, word: str, width: float) -> list[str]:
        if len(word) < 2 or self._width(word) <= width:
            return [word]
        half = len(word) // 2
        return [*self._cut(word[:half], width), *self._cut(word[half:], width)]

    def prose(self, text: str) -> str:
        return self._wrapping(text, _ONE_COLUMN / 2)

    def tabular(self) -> Iterator[str]:
        table, widest = self.table, max(self._widest_label(), _NARROWEST_LABEL / 2)
        wraps = [width > widest for width in self._label_widths()]
        alignment = "".join(f"p{{{widest:.0f}pt}}" if wrap else "l" for wrap in wraps)

        def labels(texts: list[str]) -> list[str]:
            return [
                rf"\raggedright {self._wrapping(text, widest)}" if wrap else self.text(text)
                for text, wrap in zip(texts, wraps, strict=True)
            ]

        yield rf"\begin{{tabular}}{{@{{}}{alignment}{'r' * len(table.columns)}@{{}}}}"
        yield r"  \toprule"
        yield from self._group_headers()
        heads = labels(table.label_heads)
        for i, width in enumerate(self._label_widths()):
            if not wraps[i]:
                heads[i] = self._heading(table.label_heads[i], width, "l")
        heads += [
            self._heading(table.header(c).text, self._widest_cell(c), "r") for c in table.columns
        ]
        yield _line(heads)
        for heading, rows in table.blocks():
            yield r"  \midrule"
            if heading:
                yield self._block_heading(heading)
            for row in rows:
                first, *others = labels(row.labels)
                numbers = [_cell(row.cells.get(column)) for column in table.columns]
                yield _line([first + _raised(row.letters), *others, *numbers])
        yield r"  \bottomrule"
        yield r"\end{tabular}\par\medskip"

    def _heading(self, heading: str, content: float, alignment: str) -> str:
        lines = [self.text(line) for line in self._heading_lines(heading, content)]
        if len(lines) == 1:
            return lines[0]
        return rf"\shortstack[{alignment}]{{\strut {lines[0]}\\{{}}{lines[1]}}}"

    def _group_headers(self) -> Iterator[str]:
        cells, rules = ["" for _ in self.table.label_heads], []
        start, groups = len(cells) + 1, self.table.header_groups()
        for number, (group, columns) in enumerate(groups, 1):
            alignment, trim = ("c@{}", "l") if number == len(groups) else ("c", "lr")
            cells.append(rf"\multicolumn{{{len(columns)}}}{{{alignment}}}{{{self.text(group)}}}")
            if group:
                rules.append(rf"\cmidrule({trim}){{{start}-{start + len(columns) - 1}}}")
            start += len(columns)
        if rules:
            yield _line(cells)
            yield "  " + "".join(rules)

    def _block_heading(self, heading: str) -> str:
        across = len(self.table.label_heads) + len(self.table.columns)
        width = min(self.natural_width, self.room)
        alignment, text = "l", self.text(heading)
        if self._width(heading) * _BOLD > width:  # italics are wider too
            alignment, text = (
                f"p{{{0.95 * width:.0f}pt}}",
                rf"\rightskip0pt plus5em {self._wrapping(heading, width)}",
            )
        return _line([rf"\multicolumn{{{across}}}{{@{{}}{alignment}@{{}}}}{{\itshape {text}}}"])

    def notes(self) -> Iterator[str]:
        notes = [self.prose(self.table.note_text)] if self.table.notes else []
        notes += [f"{_raised([a])}~{self.prose(note)}" for a, note in self.table.footnotes.items()]
        if notes:
            yield r"\parbox{\linewidth}{\footnotesize\raggedright"
            yield from (f"  {note}" for note in notes)
            yield "}"


def _column_units(table: Table) -> list[list[str]]:
    """The columns that stay together: those of one group, or one and its difference or rank."""
    units: list[list[str]] = []
    for group, columns in table.header_groups():
        if group:
            units.append(columns)
            continue
        for column in columns:
            if units and table.header(column).text in ("Δ", "Mean rank"):
                units[-1].append(column)
            else:
                units.append([column])
    return units


def _raised(marks: list[str]) -> str:
    text = ",".join(marks).replace(TIE, r"$\ddagger$")
    return rf"\textsuperscript{{{text}}}" if marks else ""


def _cell(cell: Cell | None) -> str:
    """The marks come first, so that the numbers of a column stay aligned."""
    if cell is None:
        return ""
    text = latex_text(cell.value_text)
    if cell.best:
        text = rf"\textbf{{{text}}}"
    if cell.interval_text:
        text += rf"\,{{\scriptsize {latex_text(cell.interval_text.replace(' ', ''))}}}"
    return _raised(cell.raised_marks) + text


def _line(cells: list[str]) -> str:
    return "  " + " & ".join(cells) + r" \\"
