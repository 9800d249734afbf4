"""`hubless info`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...common.errors import InputError, listed, log
from ...common.options import option
from ...data.features.options import FileOptions
from ...data.images.options import DatasetOptions
from .flags import with_flags

if TYPE_CHECKING:
    from ...analyze.results.records import Record
    from ...data.features.discovery import FeatureFiles
    from ...data.features.featureset import FeatureSet
    from ...data.features.hints import Hints

_LONGEST_LIST = 8  # of a longer one, only the length is shown


class InfoOptions(FileOptions, DatasetOptions):
    """What `info` was asked."""

    path: str | None = option(
        None,
        "A feature file, a folder of them, or the folder of results, a training or a run.",
        metavar="[FEATURES|DIR]",
        argument=True,
    )
    dataset: str | None = option(  # type: ignore[assignment]
        None, "Describe this data set.", metavar="NAME|FOLDER"
    )


@with_flags(InfoOptions)
def command(options: InfoOptions) -> None:
    from ...data.features.hints import Hints
    from ...extract.runfolder import RUN
    from ..planning.steps import PLAN

    if (options.path is None) == (options.dataset is None):
        raise InputError("Give either a path, or --dataset.")
    if options.dataset is None and (options.data or options.download or options.skip_unreadable):
        log.warning("--data, --download and --skip-unreadable apply only to a --dataset.")
    hints = Hints.of(options)
    if options.path is None:
        _describe_dataset(options)
    elif Path(options.path, RUN).is_file():
        _describe_training(Path(options.path))
    elif Path(options.path, PLAN).is_file():
        _describe_run(Path(options.path))
    else:
        has_results = Path(options.path).is_dir() and _describe_results(Path(options.path))
        if not has_results or _holds_features(Path(options.path)):
            _describe_feature_sets(options.path, hints)
            return
    if hints != Hints():
        log.warning("--labels, --class-split, --key and --columns apply only to feature files.")


def _describe_dataset(options: InfoOptions) -> None:
    from ...data.images.dataset import DataSpec, open_dataset
    from .. import printing

    dataset = open_dataset(DataSpec.of(options))
    rows = [
        [name, f"{len(split):,}", *_classes_and_sizes(split.labels)]
        for name, split in dataset.splits.items()
    ]
    printing.table(dataset.name, ["split", "images", "classes", "class size"], rows)
    _print_facts("Origin", dataset.provenance())


def _describe_training(folder: Path) -> None:
    from ...extract.runfolder import read_run

    run = read_run(folder)
    state = "a finished" if "selected" in run else "an unfinished"
    _print_facts(f"{folder}: {state} training", run)


def _describe_run(folder: Path) -> None:
    from .. import printing
    from ..planning.steps import read_plan, status

    plan = read_plan(folder)
    title = [f"{folder}: recipe {plan['recipe']} on {plan['dataset']}", *plan["overrides"]]
    rows = [[name, status(folder / name)] for name in plan["steps"]]
    printing.table(" ".join(title), ["step", "status"], rows, left=2)
    _print_commands(folder)


def _describe_results(folder: Path) -> bool:
    """Describe the results and the commands that a folder keeps. It says whether there are any."""
    from ...analyze.results.folders import read_folders
    from ...analyze.results.grouping import grouped
    from ...analyze.results.store import record_files
    from .. import printing

    origins = read_folders([folder]) if record_files(folder) else {}
    groups = grouped(origins, lambda r: (origins[r].features, r.split, _command_of(r)))
    rows = [
        [*group, len(records), listed(sorted(set(map(_method_of, records))), 6)]
        for group, records in sorted(groups.items())
    ]
    if rows:
        header = ["features", "split", "command", "results", "methods"]
        printing.table(f"{folder}: stored results", header, rows, left=len(header))
    has_commands = _print_commands(folder)
    return bool(rows) or has_commands


def _command_of(record: "Record") -> str:
    from ...analyze.results.searches import Search

    if not isinstance(record, Search):
        return "evaluate"
    return "search" if record.setup.with_scores else "hubness"


def _method_of(record: "Record") -> str:
    parts = ("norm", "classifier", "reduce")
    return "/".join(record.methods[part].name for part in parts if part in record.methods)


def _print_commands(folder: Path) -> bool:
    """Print the commands that a folder keeps. It says whether there are any."""
    from ...analyze.results.command_lines import RERUN
    from ...analyze.results.commands import read_commands
    from .. import printing

    commands = read_commands(folder)
    if not commands:
        return False
    rows = [[command.last_run[:10], command.version, command.line] for command in commands]
    printing.table("Commands", ["last run", "version", "command"], rows, left=3)
    if copies := sorted({copy for command in commands for copy in command.copies}):
        print(f"Copies of the code and recipes: {', '.join(copies)}")
    print(f"To run them again: sh {folder / RERUN / 'commands.sh'}\n")
    return True


def _holds_features(folder: Path) -> bool:
    from ...data.features.folders import feature_files_in
    from ...data.features.siblings import FolderIndex

    return bool(feature_files_in(folder.absolute(), FolderIndex()))


def _describe_feature_sets(path: str, hints: "Hints") -> None:
    """Describe every feature set at the path. One bad file in a folder hides no other."""
    from ...analyze.inputs.parallel import raise_errors
    from ...data.features.discovery import find_feature_sets

    errors = []
    for files in find_feature_sets([path]):
        try:
            _describe_feature_set(files, hints)
        except InputError as error:
            errors.append(error)
    raise_errors(errors)


def _describe_feature_set(files: "FeatureFiles", hints: "Hints") -> None:
    from ...data.features.assembly import load_set
    from ...data.features.files import note_oddities

    features = load_set(files, hints)
    if features.reading:
        print(features.reading)
        for path in files.named:
            if files.split_of(path) != "test":
                print(f"Named alone to a command, {path.name} plays the role that it is given.")
    note_oddities(features)
    describe_splits(features.name, features)
    facts = {
        "files": [str(path) for path in features.files],
        "training mean": features.train_mean is not None,
        **features.provenance,
    }
    if text := features.text:
        facts["text"] = {
            "classes": len(text.names),
            "scale": text.scale,
            "templates": list(text.templates),
        }
    if features.head:
        facts["head"] = features.head.as_json()
    if features.method:
        facts["fitted"] = {key: features.method.get(key) for key in ("norm", "classifier")}
    _print_facts("Origin", facts)


def describe_splits(title: str, features: "FeatureSet") -> None:
    """Print the size of each split of a feature set."""
    from .. import printing

    rows = [
        [name, f"{len(split):,}", features.size, *_classes_and_sizes(split.labels)]
        for name, split in features.splits.items()
    ]
    printing.table(title, ["split", "rows", "dimensions", "classes", "class size"], rows)


def _classes_and_sizes(labels: Any) -> tuple[str, str]:
    """Two cells of a table: the number of classes, and the range of their sizes."""
    import numpy as np

    if labels is None:
        return "no labels", ""
    _, sizes = np.unique(labels, return_counts=True)
    if sizes.min() == sizes.max():
        return str(len(sizes)), str(sizes.min())
    return str(len(sizes)), f"{sizes.min()} to {sizes.max()}"


def _print_facts(title: str, facts: dict[str, Any]) -> None:
    from .. import printing

    printing.table(title, ["name", "value"], _fact_rows(facts), left=2)


def _fact_rows(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each fact that has a value, with a dotted name where it is nested."""
    for key, value in facts.items():
        if isinstance(value, dict):
            yield from _fact_rows(value, f"{prefix}{key}.")
        elif isinstance(value, list) and (len(value) > _LONGEST_LIST or key == "history"):
            yield prefix + key, f"{len(value)} entries"
        elif value not in (None, "", []):
            yield prefix + key, str(value)
