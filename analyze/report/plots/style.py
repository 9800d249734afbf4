"""Sizes, colours and text for figures in a two-column paper."""

import io
import itertools
import math
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ....common.storage import fingerprint
from ..titles import TRANSDUCTIVE_MARK
from .fonts import fit_fonts

T = TypeVar("T")
Look = dict[str, Any]  # a line's colour, marker and dash

COLUMN = 3.25  # inches
PAGE = 6.875
# Okabe and Ito's colours, each with a marker and a dash of its own for print in grey.
BLUE = "#0072B2"
ORANGE = "#E69F00"
_COLOURS = ["#000000", ORANGE, BLUE, "#009E73", "#D55E00", "#CC79A7", "#56B4E9"]
_MARKERS = "os^DvPX*<>h"
_DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]

_SETTINGS: dict[Any, Any] = {
    "font.size": 7,
    "axes.titlesize": 7.5,
    "figure.labelsize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


class Draft(NamedTuple):
    """A figure that is yet to be drawn."""

    name: str  # of its files
    caption: str
    draw: Callable[[], Figure]
    notes: Sequence[str] = ()  # sentences that follow the caption


def paper() -> AbstractContextManager[None]:
    """The settings under which figures are drawn and saved."""
    return matplotlib.rc_context(_SETTINGS)


def looks() -> Iterator[Look]:
    """Looks without end."""
    for i in itertools.count():
        yield {
            "color": _COLOURS[i % len(_COLOURS)],
            "marker": _MARKERS[i % len(_MARKERS)],
            "linestyle": _DASHES[i % len(_DASHES)],
        }


def looks_for(names: Iterable[str]) -> dict[str, Look]:
    """A look for each different name."""
    return dict(zip(dict.fromkeys(names), looks(), strict=False))


def at_most(items: Sequence[T], count: int) -> list[list[T]]:
    """Split the items evenly among as few figures as can hold them, at `count` in each."""
    figures = math.ceil(len(items) / count)
    size = math.ceil(len(items) / figures)
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def width_for(panels_across: int) -> float:
    return COLUMN if panels_across <= 2 else PAGE


def panel_title(name: str, panels_across: int) -> str:
    return text(name, min(20, 84 // panels_across))


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure of this size in inches, and its (rows, columns) axes."""
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for panel in axes.flat:
        panel.tick_params(labelsize=6.5, length=2, width=0.6, pad=2)
    return figure, axes


def text(name: str, width: int = 24, lines: int = 2) -> str:
    """A user's name, wrapped and shortened to fit, with no dollar sign read as mathematics."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in name)
    room_of_each = 1 + wide / max(1, len(name))  # wide characters take twice the room
    width = max(4, round(width / room_of_each))
    most = width * lines - 4 * (lines - 1)  # wrapping wastes a few characters of each line
    if TRANSDUCTIVE_MARK in name:  # which is never shortened or broken
        if len(name) > most:
            rest = name.replace(TRANSDUCTIVE_MARK, "")
            return f"{text(rest, width, lines)}\n{TRANSDUCTIVE_MARK.strip()}"
        width = max(width, len(TRANSDUCTIVE_MARK))
    if len(name) > most:
        half = most // 2
        name = f"{name[:half]}…{name[1 - half :]}"
    return "\n".join(textwrap.wrap(name, width)).replace("$", r"\$")


def slug(name: str) -> str:
    """A name for a file. One that loses more than its slashes gets a hash, to stay distinct."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80]
    if plain == re.sub(r"[/.]", "-", name):
        return plain
    return f"{plain}-{fingerprint(name)[:6]}".strip("-")


def render(figure: Figure, kind: str) -> bytes:
    """The figure as a `png` or `pdf` file."""
    metadata = {"CreationDate": None} if kind == "pdf" else None  # so that equal figures are equal
    buffer = io.BytesIO()
    with paper(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # said once by fit_fonts
        fit_fonts(figure).savefig(buffer, format=kind, dpi=250, metadata=metadata)
        figure.set_layout_engine(None)  # it is laid out now, and doing so again would be slow
    return buffer.getvalue()
