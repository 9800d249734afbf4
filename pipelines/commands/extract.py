"""`hubless extract`."""

from ...extract.options import ExtractOptions
from .flags import with_flags


@with_flags(ExtractOptions, required=["out"])
def command(options: ExtractOptions) -> None:
    from ...extract import embed
    from .info import describe_splits

    describe_splits(f"Wrote {options.out}", embed(**dict(options)))
