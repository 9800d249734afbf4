"""Putting a report together, and writing its files."""

import base64
import json
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ...common.errors import listed, log
from ...common.outputs import check_output, outputs_in, remove_output, write_output
from ...common.storage import OUTPUT_MARK, make_folder
from ...common.version import __version__
from ...data.delimited import to_csv
from ..results.grouping import grouped
from ..results.upgrade import set_aside_earlier_report
from .findings import findings
from .options import ReportOptions
from .plots import style
from .plots.catalogue import all_plots
from .results import Results
from .sweeps import find_sweeps
from .tabulation.catalogue import all_tables
from .tabulation.latex import to_latex
from .tabulation.rendering import to_frame, to_markdown
from .tabulation.table import TIE, Table

_PIXELS_AN_INCH = 130  # of a figure on the page


class _ShownFigure(NamedTuple):
    name: str
    caption: str
    width: int
    png: str  # in Base64


def write_report(options: ReportOptions, title: str = "") -> list[Path]:
    """Write the tables, the figures and the page. Returns their paths, with the page's last."""
    out = options.out or options.folders[0] / "report"
    page = out / "index.html"
    check_output(page, "report")
    results = Results.load(options, options.repeats)
    tables = all_tables(results, options)
    _warn_of_sweeps_on_test(results)

    set_aside_earlier_report(out)
    for folder in (out / "tables", out / "figures"):
        (make_folder(folder) / OUTPUT_MARK).touch()
    written = [path for table in tables for path in _write_table(table, out / "tables")]
    figures = []
    for plot in all_plots(results, options.data):
        images = {ending: style.render(plot.figure, ending) for ending in ("png", "pdf")}
        for ending, image in images.items():
            written.append(write_output(out / "figures" / f"{plot.name}.{ending}", "report", image))
        width = round(_PIXELS_AN_INCH * plot.figure.get_figwidth())
        png = base64.b64encode(images["png"]).decode()
        figures.append(_ShownFigure(plot.name, plot.caption, width, png))

    title = title or listed(folder.resolve().name for folder in options.folders)
    write_output(page, "report", _page(title, results, tables, figures))
    _remove_outdated(out, written)
    return [*written, page]


def _warn_of_sweeps_on_test(results: Results) -> None:
    sweeps = find_sweeps(results, results.accuracy)
    warnings = [sweep.warning for sweep in sweeps if sweep.warning and not sweep.validation]
    for warning in dict.fromkeys(warnings):
        log.warning(warning)


def _write_table(table: Table, folder: Path) -> list[Path]:
    texts = {
        "tex": to_latex(table),
        "md": to_markdown(table),
        "csv": to_csv(to_frame(table).round(4)),
    }
    return [
        write_output(folder / f"{table.name}.{ending}", "report", text)
        for ending, text in texts.items()
    ]


def _remove_outdated(out: Path, written: list[Path]) -> None:
    """A table or a figure of an earlier report would look current."""
    for folder in (out / "tables", out / "figures"):
        for name in outputs_in(folder):
            if folder / name not in written:
                remove_output(folder / name)


def _page(title: str, results: Results, tables: list[Table], figures: list[_ShownFigure]) -> str:
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        title=title,
        findings=findings(results),
        tables=tables,
        figures=figures,
        origins=_origins(results),
        sources_of=lambda cell: ", ".join(map(results.features, cell.records)),
        to_latex=to_latex,
        tie=TIE,
        version=__version__,
    )


def _origins(results: Results) -> dict[str, dict[str, Any]]:
    """For each feature set, where its results are stored and how it was made."""
    origins = {}
    for name, records in grouped(results.records, results.features).items():
        provenance, training = records[0].provenance, records[0].training
        facts = {
            "stored in": listed(dict.fromkeys(results.origins[r].folder for r in records)),
            "results": len(records),
            "features": {record.split: record.identity.content for record in records},
            **{
                key: value for key, value in provenance.items() if key not in ("training", "splits")
            },
            **{f"training: {key}": value for key, value in training.items() if key != "history"},
        }
        origins[name] = {
            key: json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
            for key, value in facts.items()
            if value not in (None, [], {})
        }
    return origins
