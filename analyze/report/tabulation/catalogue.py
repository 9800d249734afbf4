"""Which tables a report has."""

from collections.abc import Callable, Iterator

from ..options import TablesOptions
from ..results import Results
from .beyond import best_published_tables, beyond_tables
from .details import episode_hubness_tables, subset_tables, tuning_tables
from .general import general_tables
from .papers import paper_tables
from .searches import search_tables
from .table import Table

# These follow the general tables. Each gives none if there are no results for it.
TABLES: list[Callable[[Results], Iterator[Table]]] = [
    search_tables,
    tuning_tables,
    episode_hubness_tables,
    paper_tables,
    subset_tables,
    beyond_tables,
    best_published_tables,
]


def all_tables(results: Results, options: TablesOptions) -> list[Table]:
    tables = list(general_tables(results, options))
    for make in TABLES:
        tables.extend(make(results))
    return tables
