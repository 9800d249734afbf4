"""`import`, `evaluate`, `hubness`, `predict` and `report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...data.errors import InputError
from . import options as o

_METHOD = {"features": "features", "norm": "norm"}


def import_(
    files: Annotated[list[str], Argument(help="The files of one model, in any known format.")],
    out: Annotated[Path, Option(metavar="FILE.h5", help="The feature file to write.")],
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
) -> None:
    """Convert other projects' feature files into one of ours."""
    from ...data.features.files import import_files
    from ...data.features.formats.layouts import Hints
    from .inspection import describe_splits

    describe_splits(f"Wrote {out}", import_files(files, Hints(labels, class_split), out))


def evaluate(
    features: o.Features,
    norm: o.Norm = None,
    classifier: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="centroid (default), cosine or FILE.py:function."),
    ] = None,
    ways: Annotated[list[str] | None, Option(metavar="LIST", help="5 by default; or all.")] = None,
    shots: Annotated[list[str] | None, Option(metavar="LIST", help="1,5 by default.")] = None,
    queries: Annotated[int, Option(help="For each class of an episode.")] = 15,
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
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
    jobs: o.Jobs = None,
    out: o.Out = None,
) -> None:
    """Few-shot accuracy of cached features, under each normalization."""
    from ...analyze import evaluation, views
    from ...analyze.batch import raise_errors
    from ...analyze.subjects import Request
    from .. import printing

    request = Request.make(o.joined(norm), split, base, shrinkage, labels, class_split, out)
    plan = evaluation.Plan.make(
        o.joined(classifier) or "centroid",
        o.joined(ways),
        o.joined(shots),
        queries,
        episodes,
        seed,
        disjoint=disjoint,
        drop_small_classes=drop_small_classes,
        episodes_from=episodes_from,
        export_episodes=export_episodes,
    )
    records, errors = evaluation.run_evaluation(features, None, request, plan, baseline, jobs)
    printing.accuracy(views.accuracy_table(records, baseline))
    if per_class:
        method = _METHOD | {n: n for n in ("classifier", "ways", "shots", "class")}
        printing.frame("By class", views.class_table(records), method | {"accuracy": "%"}, 6)
        taken = method | {"taken_for": "taken for", "percent_of_class": "% of its queries"}
        printing.frame("Most confused", views.confusion_table(records, 5), taken, 7)
    if out and records:
        print(f"Results: {out / 'accuracy.csv'}")
    raise_errors(errors)


def hubness(
    features: o.Features,
    norm: o.Norm = None,
    k: Annotated[list[str] | None, Option(metavar="LIST", help="1,5 by default.")] = None,
    samples: Annotated[int | None, Option(help="Use a seeded subset of this many rows.")] = None,
    seed: int = 0,
    split: o.Split = "test",
    base: o.Base = None,
    shrinkage: o.Shrinkage = 5.0,
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
    device: o.Device = "auto",
    jobs: o.Jobs = None,
    out: o.Out = None,
) -> None:
    """Hubness of a whole split, from its exact nearest neighbours."""
    from ...analyze import views
    from ...analyze.batch import raise_errors
    from ...analyze.hubs import analysis
    from ...analyze.subjects import Request
    from .. import printing

    request = Request.make(o.joined(norm), split, base, shrinkage, labels, class_split, out)
    plan = analysis.Plan.make(o.joined(k) or (1, 5), samples, seed, device)
    records, errors = analysis.run_hubness(features, None, request, plan, jobs)
    table, largest = views.hubness_table(records), [r for r in records if r.k == max(plan.k)]
    measures = {"k": "k", "n": "n", "skewness": "skewness", "robin_hood": "Robin Hood"}
    measures |= {"gini": "Gini", "antihub_occurrence": "antihubs", "hub_occurrence": "to hubs"}
    printing.frame(f"Hubness of the {request.split} split", table, _METHOD | measures, 2)
    spread = {"cosine_mean": "cos to mean: μ", "cosine_std": "σ"}
    spread["top_prototype_share"] = "busiest prototype's share (even: 0.2)"
    printing.frame("Direction and balance", views.hubness_table(largest), _METHOD | spread, 2)
    hub = {"id": "id", "class": "class", "k": "k", "n": "n", "occurrence": "attracts"}
    hub["other_classes"] = "of other classes"
    printing.frame("Top hubs", views.hub_table(largest, 3), _METHOD | hub, 4)
    if out and records:
        from ...analyze.report.writing import write_hubness_figures

        write_hubness_figures(largest, out / "figures")
        print(f"Results: {out / 'hubness.csv'}; figures: {out / 'figures'}")
    raise_errors(errors)


def predict(
    support: Annotated[
        str, Option(metavar="FOLDER|FEATURES", help="Labelled examples: a folder for each class.")
    ],
    query: Annotated[str, Option(metavar="FOLDER|FEATURES", help="What to label.")],
    out: Annotated[Path, Option(metavar="FILE.csv")],
    weights: o.Weights = None,
    backbone: o.Backbone = None,
    preprocess: o.Preprocess = None,
    norm: Annotated[
        str | None, Option(metavar="NAME", help="By default trained, cl2n or zn, as available.")
    ] = None,
    classifier: Annotated[str, Option(metavar="NAME")] = "centroid",
    base: o.Base = None,
    shrinkage: o.Shrinkage = 5.0,
    device: o.Device = "auto",
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """Label new images or features from a few examples of each class."""
    from ...analyze import predict
    from ...data.images.forms.folders import images_below

    inputs: list[Any] = [support, query]
    folders = {
        i: path for i, path in enumerate(inputs) if Path(path).is_dir() and images_below(Path(path))
    }
    if folders and not (weights or backbone):
        raise InputError("Images need a model to embed them. Pass --weights.")
    if folders:
        from ...extract.embedding import embed_folders

        embedded = embed_folders(weights, folders, backbone, preprocess, device, skip_unreadable)
        inputs = [embedded.get(i, path) for i, path in enumerate(inputs)]
    table = predict(
        *inputs, norm=norm, classifier=classifier, base=base, shrinkage=shrinkage, out=out
    )
    print(f"Labelled {len(table):,} queries: {out}")


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Folders of stored results.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, DIR/report.")] = None,
    rows: Annotated[
        str | None, Option(metavar="LIST", help="The general table's rows, such as features,norm.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="LIST", help="Its columns, such as shots or dataset,shots.")
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="NAME", help="Add paired differences from the rows of this name."),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="FIELD=PATTERN", help="Keep only results that match.")
    ] = None,
    name: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Print a name differently.")
    ] = None,
    repeats: Annotated[
        list[str] | None, Option(metavar="NAME=PATTERN", help="These files repeat one method.")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="PATH", help="The images, if they have moved.")
    ] = None,
) -> None:
    """Turn stored results into a paper's tables and figures, and one HTML page."""
    from ...analyze.report.general import Layout
    from ...analyze.report.writing import write_report

    layout = Layout.make(rows, columns, baseline, only, name, repeats)
    out = out or folders[0] / "report"
    written = write_report(folders, out, layout, data=data)
    tables, figures = (sum(path.suffix == end for path in written) for end in (".tex", ".pdf"))
    print(f"Wrote {tables} tables and {figures} figures: {out / 'index.html'}")
