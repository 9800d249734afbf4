"""The page that shows each query beside its matches. It is one file, with its pictures inside."""

from pathlib import Path
from typing import NamedTuple

from ...common.outputs import write_output
from ...common.version import __version__
from ..inputs.pictures import Pictured
from ..results.searches import Search

_MOST_PICTURES = 4000  # which make about 30 MB


class _Matches(NamedTuple):
    """One query's answers under one method."""

    method: str
    rows_and_scores: list[tuple[int, float]]


def write_page(path: Path, records: list[Search], gallery: Pictured, queries: Pictured) -> None:
    import jinja2  # slow to import, and most searches write no page

    first = records[0]
    shown = min(first.setup.queries, max(1, _MOST_PICTURES // (len(records) * first.k + 1)))
    matches = [[_matches(record, query, records) for record in records] for query in range(shown)]
    found = {row for record in records for row in record.neighbors[:shown].ravel().tolist()}
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    page = template.render(
        record=first,
        matches=matches,
        query_ids=queries.ids,
        gallery_ids=gallery.ids,
        query_pictures=queries.pictures(range(shown)),
        gallery_pictures=gallery.pictures(found),
        unreadable=[
            *gallery.features.provenance.get("unreadable", []),
            *first.query_provenance.get("unreadable", []),
        ],
        version=__version__,
    )
    write_output(path, "matches", page)


def _matches(record: Search, query: int, records: list[Search]) -> _Matches:
    method = record.score_title
    if any(other.norm != record.norm for other in records):
        method += f", under {record.norm}"
    rows, scores = record.neighbors[query].tolist(), record.scores[query].tolist()
    return _Matches(method, list(zip(rows, scores, strict=True)))
