"""`evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as o

_METHOD = {"features": "features", "norm": "norm"}


def evaluate(
    features: o.Features,
    norm: o.Norm = None,
    classifier: Annotated[
        list[str] | None,
        Option(
            metavar="LIST",
            help="centroid by default. Such as plda, 'ridge(alpha=0.1)', auto or FILE.py:function.",
        ),
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="Pick each method's parameters on the validation split.")
    ] = False,
    ways: Annotated[list[str] | None, Option(metavar="LIST", help="5 by default; or all.")] = None,
    shots: Annotated[list[str] | None, Option(metavar="LIST", help="1,5 by default.")] = None,
    queries: Annotated[int, Option(help="For each class of an episode.")] = 15,
    dirichlet: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="Give the classes unequal shares of the queries: 2 is usual."),
    ] = None,
    episodes: int = 10_000,
    seed: int = 0,
    split: o.Split = "test",
    base: o.Base = None,
    baseline: Annotated[
        str | None,
        Option(metavar="NAME", help="Add paired differences from this norm, classifier or file."),
    ] = None,
    disjoint: Annotated[
        bool, Option("--disjoint", help="Also estimate from episodes that share no image.")
    ] = False,
    drop_small_classes: Annotated[
        bool, Option("--drop-small-classes", help="Leave out classes too small for an episode.")
    ] = False,
    per_class: Annotated[
        bool, Option("--per-class", help="Also print each class's accuracy, and the confusions.")
    ] = False,
    shrinkage: o.Shrinkage = 5.0,
    episodes_from: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Use these episodes.")
    ] = None,
    export_episodes: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Write the episodes' row numbers.")
    ] = None,
    dataset_name: o.DatasetName = None,
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
    key: o.Key = None,
    columns: o.Columns = None,
    device: Annotated[
        str, Option(metavar="cpu|cuda", help="cuda scores the episodes on a GPU, through torch.")
    ] = "cpu",
    jobs: o.Jobs = None,
    out: o.Out = None,
) -> None:
    """Few-shot accuracy of cached features, under each normalization."""
    from ...analyze.evaluation import evaluate as evaluation
    from ...analyze.evaluation.protocols import Protocols
    from ...analyze.inputs.parallel import raise_errors
    from ...analyze.inputs.sources import Request
    from ...analyze.results import tables
    from .. import printing

    request = Request.make(
        o.joined(norm), split, base, shrinkage, labels, class_split, out, key, columns, dataset_name
    )
    protocols = Protocols.make(
        o.joined(ways),
        o.joined(shots),
        queries,
        episodes,
        seed,
        o.joined(dirichlet),
        disjoint=disjoint,
        drop_small_classes=drop_small_classes,
        episodes_from=episodes_from,
    )
    rules = o.joined(classifier) or "centroid"
    plan = evaluation.Plan.make(protocols, rules, tune, shrinkage, export_episodes, device)
    records, errors = evaluation.run_evaluation(features, None, request, plan, baseline, jobs)
    printing.accuracy(tables.accuracy_table(records, baseline))
    if per_class:
        method = _METHOD | {n: n for n in ("classifier", "ways", "shots", "dirichlet", "class")}
        printing.frame("By class", tables.class_table(records), method | {"accuracy": "%"}, 6)
        taken = method | {"taken_for": "taken for", "percent_of_class": "% of its queries"}
        printing.frame("Most confused", tables.confusion_table(records, 5), taken, 7)
    if out and records:
        print(f"Results: {out / 'accuracy.csv'}")
    raise_errors(errors)
