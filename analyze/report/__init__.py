"""Tables and figures from stored results. Nothing here recomputes an accuracy or needs torch.

The work is imported when it is called for, as the command's `--help` imports this package too.
"""

from typing import TYPE_CHECKING

from ...common.options import takes
from .options import PAPERS, FiguresOptions, TablesOptions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

__all__ = ["figures", "tables"]


@takes(TablesOptions, positional=["folders"])
def tables(options: TablesOptions) -> "dict[str, pd.DataFrame]":
    """Make the tables of `hubless report`, including those of the two papers.

    Returns
    -------
    dict of DataFrame
        The tables by their names, with numbers as numbers.
    """
    from .results import Results
    from .tabulation.catalogue import all_tables
    from .tabulation.rendering import to_frame

    results = Results.load(options, options.repeats)
    return {table.name: to_frame(table) for table in all_tables(results, options, PAPERS)}


@takes(FiguresOptions, positional=["folders"])
def figures(options: FiguresOptions) -> "dict[str, Figure]":
    """Draw the figures of `hubless report`, including those of the two papers.

    Returns
    -------
    dict of matplotlib.figure.Figure
        The figures by their names.
    """
    from .plots.catalogue import all_plots
    from .results import Results

    plots = all_plots(Results.load(options), options.data, PAPERS)
    return {plot.name: plot.figure for plot in plots}
