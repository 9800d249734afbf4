"""Putting a report together, and writing its files."""

import base64
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...common.errors import listed, log, once
from ...common.outputs import check_output, outputs_in, remove_output, write_output
from ...common.storage import OUTPUT_MARK, fingerprint, make_folder, write_text
from ...data.delimited import to_csv
from ..results.command_lines import CommandWriter
from ..results.commands import keep_command
from ..results.upgrade import set_aside_earlier_report
from .options import PAPERS, ReportOptions
from .page import ShownFigure, ShownTable, render_page
from .plots import style
from .plots.catalogue import all_plots
from .results import Results
from .sweeps import find_sweeps
from .tabulation.catalogue import all_tables
from .tabulation.latex import stand_ins, to_latex
from .tabulation.rendering import to_frame, to_markdown

_KIND = "report"
_NAME_FILE = ".report-name"  # in `tables`


def write_report(options: ReportOptions, title: str = "") -> list[Path]:
    """Write the tables, the figures and the page. Returns their paths, with the page's last.

    A run gives the `title`, and keeps its own command.
    """
    first = options.folders[0]
    out = options.out or first / "report"
    page = out / "index.html"
    check_output(page, _KIND)
    results = Results.load(options, options.repeats)
    papers = {*options.papers, *_papers_of_runs(options.folders)}
    tables = _tables(results, options, papers, out)
    _warn_of_sweeps_on_test(results)

    set_aside_earlier_report(out)
    for folder in (out / "tables", out / "figures"):
        (make_folder(folder) / OUTPUT_MARK).touch()
    write_text(out / "tables" / _NAME_FILE, _report_name(results, options, out))
    written = [path for shown in tables for path in _write_table(shown, out / "tables")]
    figures = []
    for plot in all_plots(results, options.data, papers):
        images = {ending: style.render(plot.figure, ending) for ending in ("png", "pdf")}
        for ending, image in images.items():
            written.append(write_output(out / "figures" / f"{plot.name}.{ending}", _KIND, image))
        png, inches = base64.b64encode(images["png"]).decode(), plot.figure.get_figwidth()
        figures.append(ShownFigure(plot.name, plot.caption, plot.notes, inches, png))

    command = ""
    if not title:
        title = listed(folder.resolve().name for folder in options.folders)
        command, _ = CommandWriter(out).line("report", options)
        if out.resolve().is_relative_to(first.resolve()):  # otherwise the results are only read
            keep_command(first, "report", options, [])
    write_output(page, _KIND, render_page(title, results, tables, figures, command))
    _remove_outdated(out, written)
    return [*written, page]


def _papers_of_runs(folders: list[Path]) -> list[str]:
    """The papers that the recipes of these folders' runs reproduce."""
    papers: list[str] = []
    for folder in folders:
        with suppress(OSError, ValueError):  # it is no run
            plan = json.loads((folder / "plan.json").read_bytes())
            papers += plan.get("papers") or [str(plan.get("recipe")).removesuffix("-paper")]
    return [paper for paper in papers if paper in PAPERS]


def _tables(
    results: Results, options: ReportOptions, papers: set[str], out: Path
) -> list[ShownTable]:
    """Each table with its LaTeX. Names that hold LaTeX take a second pass, with stand-ins."""
    said: set[str] = set()
    with once(said):
        tables = for_latex = all_tables(results, options, papers)
        latex_names = results.renaming(options.latex_name)
        characters = stand_ins(latex_names)
        if latex_names:
            renamed = replace(results, printed={**results.printed, **characters})
            # The baseline may be called by a name that has just been replaced.
            old = next((o for o, new in results.printed.items() if new == options.baseline), None)
            asked = options.model_copy(update={"baseline": old or options.baseline})
            for_latex = all_tables(renamed, asked, papers)
    raw = {characters[name]: latex for name, latex in latex_names.items()}
    layout = [options.only, options.rows, options.columns, options.baseline]
    ending = fingerprint(_report_name(results, options, out), layout)[:6]
    return [
        ShownTable(table, to_latex(other, f"tab:{table.name}-{ending}", options.width, raw))
        for table, other in zip(tables, for_latex, strict=True)
    ]


def _report_name(results: Results, options: ReportOptions, out: Path) -> str:
    """What makes this report's LaTeX labels its own. It stays when results are added later."""
    with suppress(OSError):
        return (out / "tables" / _NAME_FILE).read_text(errors="replace")
    keys = sorted(record.identity.key for record in results.records)
    return fingerprint(keys, [folder.resolve().name for folder in (*options.folders, out)])


def _warn_of_sweeps_on_test(results: Results) -> None:
    sweeps = find_sweeps(results, results.accuracy)
    warnings = [sweep.warning for sweep in sweeps if sweep.warning and not sweep.validation]
    for warning in dict.fromkeys(warnings):
        log.warning(f"{warning} To choose on validation, evaluate with --tune.")


def _write_table(shown: ShownTable, folder: Path) -> list[Path]:
    table = shown.table
    texts = {"tex": shown.latex, "md": to_markdown(table), "csv": to_csv(to_frame(table).round(4))}
    return [
        write_output(folder / f"{table.name}.{ending}", _KIND, text)
        for ending, text in texts.items()
    ]


def _remove_outdated(out: Path, written: list[Path]) -> None:
    """A table or a figure of an earlier report would look current."""
    for folder in (out / "tables", out / "figures"):
        for name in outputs_in(folder):
            if folder / name not in written:
                remove_output(folder / name)
