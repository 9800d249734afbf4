"""`hubless report`."""

from ...analyze.report.options import ReportOptions
from .flags import with_flags


@with_flags(ReportOptions)
def command(options: ReportOptions) -> None:
    from ...analyze.report.writing import write_report

    *files, page = write_report(options)
    tables = sum(path.suffix == ".tex" for path in files)
    figures = sum(path.suffix == ".pdf" for path in files)
    print(f"Wrote {_counted(tables, 'table')} and {_counted(figures, 'figure')}: {page}")


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
