"""`report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Folders of stored results.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, DIR/report.")] = None,
    rows: Annotated[
        str | None, Option(metavar="LIST", help="The general table's rows, such as features,norm.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="LIST", help="Its columns, such as shots or dataset,shots.")
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="NAME", help="Add paired differences from the rows of this name."),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="FIELD=PATTERN", help="Keep only results that match.")
    ] = None,
    name: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Print a name differently.")
    ] = None,
    repeats: Annotated[
        list[str] | None, Option(metavar="NAME=PATTERN", help="These files repeat one method.")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="PATH", help="The images, if they have moved.")
    ] = None,
) -> None:
    from ...analyze.report.layout import Layout
    from ...analyze.report.writing import write_report

    layout = Layout.make(rows, columns, baseline, only, name, repeats)
    out = out or folders[0] / "report"
    written = write_report(folders, out, layout, data=data)
    tables, figures = (sum(path.suffix == end for path in written) for end in (".tex", ".pdf"))
    print(f"Wrote {tables} tables and {figures} figures: {out / 'index.html'}")
