"""`info` and `import`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...data.errors import InputError
from . import options as o

if TYPE_CHECKING:
    from ...data.features.featureset import FeatureSet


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


def info(
    path: Annotated[str | None, Argument(metavar="[FEATURES|RUN_DIR]")] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME|FOLDER", help="Describe this data set.")
    ] = None,
    data: o.Data = None,
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
    download: o.Download = False,
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """What a feature file, a run or a data set holds, and where it came from."""
    from ...data.errors import reading
    from ...data.features.discovery import find_feature_sets
    from ...data.features.files import load_set
    from ...data.features.formats.layouts import Hints
    from ...data.images.dataset import DataSpec, open_dataset
    from ...data.splits import SPLITS
    from ...extract import runfolder
    from .. import printing
    from ..planning.steps import PLAN, status

    if (path is None) == (dataset is None):
        raise InputError("Give either a path, or --dataset.")
    if dataset is not None:
        images = open_dataset(DataSpec(dataset, data, download, skip_unreadable))
        rows = [[n, f"{len(s):,}", *_class_sizes(s.labels)] for n, s in images.splits.items()]
        printing.table(images.name, ["split", "images", "classes", "class size"], rows)
        _facts("Origin", images.provenance())
    elif (Path(str(path)) / runfolder.RUN).is_file():
        run = runfolder.read_run(Path(str(path)))
        _facts(f"{path}: {'a finished' if 'selected' in run else 'an unfinished'} training", run)
    elif (plan_file := Path(str(path)) / PLAN).is_file():
        with reading(plan_file, "a run's plan"):
            plan = json.loads(plan_file.read_text(encoding="utf-8"))
        rows = [[name, status(plan_file.parent / name)] for name in plan["steps"]]
        title = " ".join(
            [f"{path}: recipe {plan['recipe']} on {plan['dataset']}", *plan["overrides"]]
        )
        printing.table(title, ["step", "status"], rows, left=2)
    else:
        for files in find_feature_sets([str(path)]):
            features = load_set(files, Hints(labels, class_split), SPLITS)
            describe_splits(features.name, features)
            facts = {
                "files": list(map(str, files.roles)),
                "training mean": features.train_mean is not None,
            }
            head = features.head and features.head.as_json()
            _facts("Origin", facts | features.provenance | {"head": head})


def import_(
    files: Annotated[list[str], Argument(help="The files of one model, in any known format.")],
    out: Annotated[Path, Option(metavar="FILE.h5", help="The feature file to write.")],
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
) -> None:
    """Convert other projects' feature files into one of ours."""
    from ...data.features.files import import_files
    from ...data.features.formats.layouts import Hints

    describe_splits(f"Wrote {out}", import_files(files, Hints(labels, class_split), out))
