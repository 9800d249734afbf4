"""Tables and figures from stored results. Nothing here recomputes an accuracy or needs torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

__all__ = ["figures", "tables"]

_Folders = str | Path | Sequence[str | Path]
_Pairs = Mapping[str, str | float] | Sequence[str] | None


def tables(
    folders: _Folders,
    *,
    rows: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    baseline: str | None = None,
    only: _Pairs = None,
    name: _Pairs = None,
    repeats: _Pairs = None,
) -> "dict[str, pd.DataFrame]":
    """The tables of `hubless report` by name, with numbers as numbers. Keywords are its flags."""
    from .layout import Layout
    from .rendering import to_frame
    from .writing import all_tables, load

    layout = Layout.make(rows, columns, baseline, only, name, repeats)
    return {table.name: to_frame(table) for table in all_tables(load(folders, layout), layout)}


def figures(
    folders: _Folders, *, only: _Pairs = None, name: _Pairs = None, data: str | Path | None = None
) -> "dict[str, Figure]":
    """The figures of `hubless report` by name. `data` is where the images are, if they moved."""
    from .layout import Layout
    from .plots import all_plots
    from .writing import load

    results = load(folders, Layout.make(only=only, name=name))
    return {plot.name: plot.figure for plot in all_plots(results, str(data) if data else None)}
