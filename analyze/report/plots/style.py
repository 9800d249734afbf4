"""Sizes, colours and text for figures in a two-column paper."""

import io
import itertools
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ....common.storage import fingerprint
from ..results import MARK
from .fonts import fit_fonts

T = TypeVar("T")
Draft = tuple[str, str, Callable[[], Figure]]  # name, caption, and how to draw it
Look = dict[str, Any]

COLUMN, PAGE = 3.25, 6.875  # inches
# Okabe and Ito's colours, each with a marker and a dash of its own for print in grey.
BLUE, ORANGE = "#0072B2", "#E69F00"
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


def paper() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_SETTINGS)


def looks() -> Iterator[Look]:
    for colour, marker, dash in zip(
        *map(itertools.cycle, (_COLOURS, _MARKERS, _DASHES)), strict=False
    ):
        yield {"color": colour, "marker": marker, "linestyle": dash}


def at_most(items: Sequence[T], count: int) -> list[list[T]]:
    """Split evenly among as few figures as can hold them."""
    size = -(-len(items) // -(-len(items) // count))
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Figure, np.ndarray]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for panel in axes.flat:
        panel.tick_params(labelsize=6.5, length=2, width=0.6, pad=2)
    return figure, axes


def text(name: str, width: int = 24, lines: int = 2) -> str:
    """A user's name, wrapped and shortened to fit, with no dollar sign read as mathematics."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in name)
    width = max(4, round(width / (1 + wide / max(1, len(name)))))  # those take twice the room
    most = width * lines - 4 * (lines - 1)
    if len(name) > most and MARK in name:
        return f"{text(name.replace(MARK, ''), width, lines)}\n{MARK.strip()}"
    if len(name) > most:
        name = f"{name[: most // 2]}…{name[1 - most // 2 :]}"
    return "\n".join(textwrap.wrap(name, max(width, len(MARK) * (MARK in name)))).replace(
        "$", r"\$"
    )


def slug(name: str) -> str:
    """For a file's name. Names that lose more than their slashes get a hash, to stay distinct."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80]
    exact = plain == re.sub(r"[/.]", "-", name)
    return plain if exact else f"{plain}-{fingerprint(name)[:6]}".strip("-")


def render(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with paper(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # said once by fit_fonts
        fit_fonts(figure).savefig(
            buffer, format=kind, dpi=250, metadata={"CreationDate": None} if kind == "pdf" else None
        )
    return buffer.getvalue()
