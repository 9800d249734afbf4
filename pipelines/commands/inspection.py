"""`info` and `import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...common.errors import InputError, log
from . import options as o

if TYPE_CHECKING:
    from ...data.features.featureset import FeatureSet
    from ...data.features.hints import Hints


def _class_sizes(labels: Any) -> list[str]:
    import numpy as np

    if labels is None:
        return ["no labels", ""]
    sizes = np.unique(labels, return_counts=True)[1]
    return [str(len(sizes)), " to ".join(map(str, sorted({sizes.min(), sizes.max()})))]


def describe_splits(title: str, features: "FeatureSet") -> None:
    from .. import printing

    rows = [
        [name, f"{len(split):,}", split.features.shape[1], *_class_sizes(split.labels)]
        for name, split in features.splits.items()
    ]
    printing.table(title, ["split", "rows", "dimensions", "classes", "class size"], rows)


def _facts(title: str, facts: dict[str, Any]) -> None:
    """Nested facts as dotted names, less the long lists."""
    from .. import printing

    def lines(prefix: str, values: dict[str, Any]) -> list[list[str]]:
        found = []
        for key, value in values.items():
            if isinstance(value, dict):
                found += lines(f"{prefix}{key}.", value)
            elif isinstance(value, list) and (len(value) > 8 or key == "history"):
                found.append([prefix + key, f"{len(value)} entries"])
            elif value not in (None, "", []):
                found.append([prefix + key, str(value)])
        return found

    printing.table(title, ["name", "value"], lines("", facts), left=2)


def _describe_files(path: str, hints: "Hints") -> None:
    """One bad file in a folder hides no other."""
    from ...analyze.inputs.parallel import raise_errors
    from ...data.features.assembly import load_set
    from ...data.features.discovery import find_feature_sets
    from ...data.features.files import note_oddities

    errors = []
    for files in find_feature_sets([path]):
        try:
            features = load_set(files, hints)
        except InputError as error:
            errors.append(error)
            continue
        if features.reading:
            print(features.reading)
        note_oddities(features)
        if len(files.named) == 1 and files.roles[files.named[0]] != "test" and features.reading:
            print(
                f"Named alone to a command, {files.named[0].name} plays the role that it is given."
            )
        describe_splits(features.name, features)
        facts = {
            "files": list(map(str, features.files)),
            "training mean": features.train_mean is not None,
        }
        fitted = features.method and {
            key: features.method.get(key) for key in ("norm", "classifier")
        }
        stored = {"head": features.head and features.head.as_json(), "fitted": fitted}
        _facts("Origin", facts | features.provenance | stored)
    raise_errors(errors)


def info(
    path: Annotated[str | None, Argument(metavar="[FEATURES|RUN_DIR]")] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME|FOLDER", help="Describe this data set.")
    ] = None,
    data: o.Data = None,
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
    key: o.Key = None,
    columns: o.Columns = None,
    download: o.Download = False,
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """What a feature file, a run or a data set holds, and where it came from."""
    from ...data.features.hints import Hints
    from ...data.images.dataset import DataSpec, open_dataset
    from ...extract import runfolder
    from .. import printing
    from ..planning.steps import PLAN, read_plan, status

    if (path is None) == (dataset is None):
        raise InputError("Give either a path, or --dataset.")
    folder, hints = Path(path or ""), Hints(labels, class_split, key, columns)
    is_training, is_run = ((folder / name).is_file() for name in (runfolder.RUN, PLAN))
    if hints != Hints() and (dataset is not None or is_training or is_run):
        log.warning("--labels, --class-split, --key and --columns apply only to feature files.")
    if dataset is None and (data or download or skip_unreadable):
        log.warning("--data, --download and --skip-unreadable apply only to a --dataset.")
    if dataset is not None:
        images = open_dataset(DataSpec(dataset, data, download, skip_unreadable))
        rows = [[n, f"{len(s):,}", *_class_sizes(s.labels)] for n, s in images.splits.items()]
        printing.table(images.name, ["split", "images", "classes", "class size"], rows)
        _facts("Origin", images.provenance())
    elif is_training:
        run = runfolder.read_run(folder)
        _facts(f"{path}: {'a finished' if 'selected' in run else 'an unfinished'} training", run)
    elif is_run:
        plan = read_plan(folder)
        rows = [[name, status(folder / name)] for name in plan["steps"]]
        title = " ".join(
            [f"{path}: recipe {plan['recipe']} on {plan['dataset']}", *plan["overrides"]]
        )
        printing.table(title, ["step", "status"], rows, left=2)
    else:
        _describe_files(str(path), hints)


def import_(
    files: Annotated[list[str], Argument(help="The files of one model, in any known format.")],
    out: Annotated[Path, Option(metavar="FILE.h5", help="The feature file to write.")],
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
    key: o.Key = None,
    columns: o.Columns = None,
    join: Annotated[
        bool,
        Option("--join", help="Put several networks' features of the same images side by side."),
    ] = False,
) -> None:
    """Convert other projects' feature files into one of ours, or join several networks'."""
    from ...data.features.hints import Hints
    from ...data.features.importing import import_files

    features = import_files(files, Hints(labels, class_split, key, columns), out, join)
    describe_splits(f"Wrote {out}", features)
