"""The report's page, which is one file that opens offline."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ...common.errors import listed
from ...common.version import __version__
from ...data.images.places import without_paths
from ..results.commands import Command
from ..results.folders import short_names
from ..results.grouping import grouped
from .findings import findings
from .results import Results
from .tabulation.table import Table

_MAIN_TABLES = ("data-sets", "accuracy", "search")  # which aren't folded away


class ShownTable(NamedTuple):
    table: Table
    latex: str


class ShownFigure(NamedTuple):
    name: str
    caption: str
    notes: Sequence[str]
    inches: float  # its width
    png: str  # in Base64


def render_page(
    title: str,
    results: Results,
    tables: list[ShownTable],
    figures: list[ShownFigure],
    report_command: str,
) -> str:
    """The first figure opens the page. `report_command` is the one that is writing it, if any."""
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    main = [
        shown for name in _MAIN_TABLES for shown in tables if shown.table.name == name
    ] or tables[:1]
    return template.render(
        title=title,
        findings=findings(results, [shown.table for shown in main]),
        main_tables=main,
        other_tables=[shown for shown in tables if shown not in main],
        figures=figures,
        origins=_origins(results),
        commands_of=lambda table: _commands_behind(table, results),
        report_command=report_command,
        sources_of=lambda cell: ", ".join(map(results.features, cell.records)),
        version=__version__,
    )


def _commands_behind(table: Table, results: Results) -> list[Command]:
    """The commands that asked for a table's results. A run stands for all of its steps."""
    wanted = set(table.records)
    of_runs = {r for c, records in results.commands.items() if c.name == "run" for r in records}
    return [
        command
        for command, records in results.commands.items()
        if not (wanted if command.name == "run" else wanted - of_runs).isdisjoint(records)
    ]


def _origins(results: Results) -> dict[str, dict[str, Any]]:
    """For each feature set, where its results are stored and how it was made."""
    folders = short_names({origin.root for origin in results.origins.values()})
    origins = {}
    for name, records in grouped(results.records, results.features).items():
        provenance = without_paths(records[0].provenance)
        training = provenance.get("training") or {}
        hidden = ("training", "splits", "places")
        facts = {
            "stored in": listed(dict.fromkeys(folders[results.origins[r].root] for r in records)),
            "results": len(records),
            "features": {record.split: record.identity.content for record in records},
            **{key: value for key, value in provenance.items() if key not in hidden},
            **{f"training: {key}": value for key, value in training.items() if key != "history"},
        }
        origins[name] = {
            key: json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
            for key, value in facts.items()
            if value not in (None, [], {})
        }
    return origins
