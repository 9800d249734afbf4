"""Which tables a report has."""

from collections.abc import Callable, Collection, Iterator

from ..options import TablesOptions
from ..results import Results
from .annotations import add_label_counts, add_marks
from .beyond import best_published_tables, beyond_tables
from .details import episode_hubness_tables, subset_tables, tuning_tables
from .general import accuracy_tables, hubness_tables
from .papers import paper_tables
from .searches import search_tables
from .table import Table

# These follow the tables of accuracy. Each gives none if there are no results for it.
TABLES: list[Callable[[Results], Iterator[Table]]] = [
    search_tables,
    tuning_tables,
    episode_hubness_tables,
    best_published_tables,
]


def all_tables(results: Results, options: TablesOptions, papers: Collection[str]) -> list[Table]:
    """The tables, with those of these papers last."""
    tables = [*accuracy_tables(results, options), *hubness_tables(results, options)]
    for make in TABLES:
        tables.extend(make(results))
    tables.extend(paper_tables(results, papers))
    if "zn" in papers:
        tables.extend(subset_tables(results))
    if papers:
        tables.extend(beyond_tables(results))
    for table in tables:
        add_label_counts(table, results)
        add_marks(table)
    return tables
