"""Putting a report together, and writing its files."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from ...common.errors import InputError, listed, log
from ...common.storage import OUTPUT_MARK, atomic, check_output, make_folder, write_json, write_text
from ...common.version import __version__
from ...data.delimited import to_csv
from ..results.identity import grouped
from ..results.records import Hubness, Record
from . import rendering
from .beyond import best_published_tables, beyond_tables
from .cells import TIE, Table
from .details import episode_hubness_tables, tuning_tables
from .findings import findings
from .folders import Place, read_folders
from .general import general_table
from .layout import Layout
from .papers import paper_tables
from .results import Results
from .search import search_tables
from .subsets import subset_tables
from .sweeps import find_sweeps

# After the general tables.
TABLES: list[Callable[[Results], Iterator[Table]]] = [
    search_tables,
    tuning_tables,
    episode_hubness_tables,
    paper_tables,
    subset_tables,
    beyond_tables,
    best_published_tables,
]


def load(folders: str | Path | Sequence[str | Path], layout: Layout) -> Results:
    paths = [Path(folders)] if isinstance(folders, str | Path) else list(map(Path, folders))
    places = {r: place for r, place in read_folders(paths).items() if layout.keeps(r)}
    if not places:
        raise InputError(f"No result matches {listed(map('='.join, layout.only))}. Loosen --only.")
    return Results(places, layout.names, layout.repeats)


def all_tables(results: Results, layout: Layout) -> list[Table]:
    kinds: list[tuple[str, str, Sequence[Record]]] = [
        ("accuracy", "Few-shot classification.", results.accuracy),
        ("hubness", "Hubness.", results.hubness),
    ]
    general = [general_table(*kind, results, layout) for kind in kinds if kind[2]]
    return [*general, *(table for make in TABLES for table in make(results))]


def _write(path: Path, content: bytes) -> Path:
    with atomic(path) as temporary:
        temporary.write_bytes(content)
    return path


def write_hubness_figures(records: list[Hubness], folder: Path) -> None:
    """What `hubless hubness --out` draws for each feature set."""
    from .plots import style, zn

    results = Results(dict.fromkeys(records, Place(folder, folder)))
    for name, same in grouped(results.hubness, lambda record: record.features).items():
        stem = f"{style.slug(name)}-{same[0].split}"
        with style.paper():
            figures = {f"k-occurrence-{stem}": zn.occurrences_and_cosines(same, results)}
            if same[0].subset_rows.size:
                figures[f"knn-matrix-{stem}"] = zn.knn_matrices(same, results)
        for title, figure in figures.items():
            _write(folder / f"{title}.png", style.render(figure, "png"))


def write_report(
    folders: Sequence[Path],
    out: Path,
    layout: Layout | None = None,
    title: str = "",
    data: str | None = None,
) -> list[Path]:
    from .plots import all_plots, style

    check_output(out / "index.html", "report")
    layout = layout or Layout()
    results = load(folders, layout)
    tables = all_tables(results, layout)
    sweeps = find_sweeps(results, results.accuracy)
    for warning in dict.fromkeys(sweep.warning for sweep in sweeps if not sweep.validation):
        if warning:
            log.warning(warning)
    for part in ("tables", "figures"):
        (make_folder(out / part) / OUTPUT_MARK).touch()
    written, shown = [], []
    for table in tables:
        texts = {
            "tex": rendering.to_latex(table),
            "md": rendering.to_markdown(table),
            "csv": to_csv(rendering.to_frame(table).round(4)),
        }
        written += [
            _write(out / "tables" / f"{table.name}.{k}", t.encode()) for k, t in texts.items()
        ]
    for plot in all_plots(results, data):
        png, pdf = (style.render(plot.figure, kind) for kind in ("png", "pdf"))
        written.append(_write(out / "figures" / f"{plot.name}.png", png))
        written.append(_write(out / "figures" / f"{plot.name}.pdf", pdf))
        width = round(130 * plot.figure.get_figwidth())
        shown.append((plot.name, plot.caption, width, base64.b64encode(png).decode()))
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=title or listed(folder.resolve().name for folder in folders),
        findings=findings(results),
        tables=tables,
        figures=shown,
        origins=_origins(results),
        rendering=rendering,
        tie=TIE,
        version=__version__,
    )
    write_text(out / "index.html", page)
    _remove_outdated(out, written)
    return [*written, out / "index.html"]


def _remove_outdated(out: Path, written: list[Path]) -> None:
    """A table from an earlier report would look current. Only files that we listed are removed."""
    listing = out / ".report-files.json"
    names = [path.relative_to(out).as_posix() for path in written]
    try:
        earlier = set(json.loads(listing.read_bytes())) if listing.exists() else set()
    except (ValueError, TypeError):
        earlier = set()
        log.warning(f"{listing} is damaged, so files of an earlier report may remain beside these.")
    for path in [*(out / "tables").iterdir(), *(out / "figures").iterdir()]:
        if path.relative_to(out).as_posix() in earlier - set(names):
            path.unlink(missing_ok=True)
    write_json(listing, names)


def _origins(results: Results) -> dict[str, dict[str, Any]]:
    origins = {}
    for name, records in grouped(results.records, lambda record: record.features).items():
        provenance, training = records[0].provenance, records[0].training
        facts = {
            "stored in": listed(dict.fromkeys(results.places[r].own for r in records)),
            "results": len(records),
            "features": {record.split: record.content for record in records},
            **{k: v for k, v in provenance.items() if k not in ("training", "splits")},
            **{f"training: {k}": v for k, v in training.items() if k != "history"},
        }
        origins[name] = {
            key: json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
            for key, value in facts.items()
            if value not in (None, [], {})
        }
    return origins
