"""`hubless import`."""

from ...data.features.options import ImportOptions
from .flags import with_flags
from .info import describe_splits


@with_flags(ImportOptions)
def command(options: ImportOptions) -> None:
    from ...data.features.importing import import_files

    describe_splits(f"Wrote {options.out}", import_files(options))
