"""The CSV files of an output folder. They are views of its records, and are never read back."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...common.errors import InputError, log
from ...common.outputs import check_output, remove_output, write_output
from ...common.storage import write_json
from ...data.delimited import to_csv
from .accuracy_tables import accuracy_table, class_table, confusion_table
from .folders import each_once
from .naming import reading_order
from .records import Accuracy, Record
from .search_tables import hub_table, name_hub_table, search_table
from .searches import Search
from .store import RECORDS, read_record, record_files

_VIEWS = (
    "accuracy",
    "per_class",
    "confusions",
    "hubness",
    "hubs",
    "name_hubs",
    "search",
    "search_hubs",
)
_SETTINGS = "views.json"  # beside the records


def check_folder(out: Path | None) -> None:
    """Refuse a folder whose CSV files show more than its own records, or aren't ours."""
    if out is None:
        return
    if (out / "plan.json").exists():
        raise InputError(
            f"{out} belongs to a run, whose CSV files this would replace. Give --out another "
            "folder; `hubless report` takes several."
        )
    for name in _VIEWS:
        check_output(out / f"{name}.csv", "results")


def write_tables(folder: Path, records: Sequence[Record], baseline: str | None = None) -> None:
    """Write the CSV files that show these records, and remove those that would show none."""
    records = sorted(each_once(records), key=reading_order)
    accuracies = [record for record in records if isinstance(record, Accuracy)]
    searches = [record for record in records if isinstance(record, Search)]
    of_search = [record for record in searches if record.setup.with_scores]
    of_hubness = [record for record in searches if not record.setup.with_scores]
    tables = {
        "accuracy": accuracy_table(accuracies, baseline),
        "per_class": class_table(accuracies),
        "confusions": confusion_table(accuracies),
        "hubness": search_table(of_hubness),
        "hubs": hub_table(of_hubness),
        "name_hubs": name_hub_table(of_hubness),
        "search": search_table(of_search),
        "search_hubs": hub_table(of_search),
    }
    for name, table in tables.items():
        if table.empty:
            remove_output(folder / f"{name}.csv")
        else:
            write_output(folder / f"{name}.csv", "results", to_csv(table.round(6)))


def write_views(out: Path, baseline: str | None = None) -> None:
    """Bring the CSV files up to date. A baseline stays until a later command names another."""
    if baseline:
        write_json(out / RECORDS / _SETTINGS, {"format_version": 1, "baseline": baseline})
    # Other commands may be adding records. The last to finish sees them all, as each one goes on
    # until nothing has arrived while it wrote.
    shown = None
    while (current := _listing(out)) != shown:
        write_tables(out, _readable(list(current)), baseline or _stored_baseline(out))
        shown = current


def _listing(out: Path) -> dict[Path, int]:
    """Each record's file and its inode, which changes when the file is replaced."""
    found = {}
    for path in record_files(out / RECORDS):
        with suppress(FileNotFoundError):
            found[path] = path.stat().st_ino
    return found


def _readable(paths: Sequence[Path]) -> list[Record]:
    records = []
    for path in paths:
        try:
            records.append(read_record(path))
        except InputError as error:
            if path.exists():  # or else another command has just superseded it
                log.warning(f"Left out of the CSV files: {error}")
    return records


def _stored_baseline(out: Path) -> str | None:
    try:
        return str(json.loads((out / RECORDS / _SETTINGS).read_bytes())["baseline"])
    except (OSError, ValueError, KeyError, TypeError):  # none was named, or the file is damaged
        return None
