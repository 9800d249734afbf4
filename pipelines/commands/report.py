"""`hubless report`."""

from ...analyze.report.options import ReportOptions
from .flags import with_flags


@with_flags(ReportOptions)
def command(options: ReportOptions) -> None:
    from ...analyze.report.writing import write_report

    *files, page = write_report(options)
    tables = sum(path.suffix == ".tex" for path in files)
    figures = sum(path.suffix == ".pdf" for path in files)
    print(f"Wrote {tables} tables and {figures} figures: {page}")
