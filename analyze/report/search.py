"""Searches in a report."""

from pathlib import Path

from ...data.storage import atomic
from ..results.identity import grouped
from ..results.searches import Search


def comparisons(records: list[Search]) -> list[list[Search]]:
    """Those that differ only in their reduction, and so share one plain search."""

    def question(r: Search) -> tuple[object, ...]:
        return r.features, r.split, r.norm, r.query, r.query_split, r.plain.shape, r.plain.tobytes()

    return list(grouped(records, question).values())


def stem(record: Search) -> str:
    from .plots import style

    names = [record.features, record.split, record.query, record.norm, f"k{record.k}"]
    return "-".join(style.slug(name) for name in names if name)


def write_search_figures(records: list[Search], folder: Path) -> None:
    """What `search --out` and `hubness --query --out` draw."""
    from .plots import search, style

    for same in comparisons(records):
        with style.paper():
            figure = search.occurrences(same)
        with atomic(folder / f"search-{stem(same[0])}.png") as temporary:
            temporary.write_bytes(style.render(figure, "png"))
