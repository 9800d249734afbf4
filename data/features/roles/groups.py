"""The column or array that the user named as saying which rows belong together."""

from dataclasses import replace

from ..containers.arrays import Array
from ..containers.contents import Contents
from .array_names import named_arrays
from .raw import UNSTATED, Reading


def apart_from_groups(contents: Contents, name: str | None) -> tuple[Contents, dict[str, Array]]:
    """The file without the groups, which are no feature or label, and those of each split."""
    if name is None:
        return contents, {}
    if contents.table is not None:
        found = contents.table.find(name)
        rest = [column for column in contents.table.columns if column not in found]
        groups = {UNSTATED: found[0].cells} if found else {}
        return replace(contents, table=replace(contents.table, columns=rest)), groups
    named = [a for a in named_arrays(contents.arrays) if name == a.name or name.lower() == a.key]
    addresses = {a.address for a in named}
    arrays = {address: a for address, a in contents.arrays.items() if address not in addresses}
    return replace(contents, arrays=arrays), {a.split: a.array for a in named}


def with_groups(reading: Reading, groups: dict[str, Array]) -> Reading:
    """The reading with the groups of each split that has any."""
    splits = {name: replace(raw, groups=groups.get(name)) for name, raw in reading.splits.items()}
    return replace(reading, splits=splits)
