"""`fit` and `predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...common.errors import listed
from . import options as o

if TYPE_CHECKING:
    from ...analyze.classify.review import Estimate
    from ...data.features.featureset import FeatureSet

Size = Annotated[int | None, Option(metavar="N", help="The images' side in pixels.")]
Views = Annotated[int | None, Option(metavar="N", help="Average this many fixed views.")]
_SOURCE = "PHOTOS|FEATURES"
_EXAMPLES = "Labelled examples: a folder with a folder of photos for each class, or features."
_PRINTED = 5  # findings of each kind

Tune = Annotated[
    bool, Option("--tune", help="Choose the parameters by cross-validation on the examples.")
]


def fit(
    examples: Annotated[str, Argument(metavar=_SOURCE, help=_EXAMPLES)],
    out: Annotated[Path, Option(metavar="FILE.h5", help="The model, for `predict --model`.")],
    html: Annotated[
        Path | None, Option(metavar="FILE", help="The review. By default, beside --out.")
    ] = None,
    weights: Annotated[
        str | None,
        Option(metavar="hf:NAME|timm:NAME|RUN_DIR|FILE", help="By default, DINOv2-small."),
    ] = None,
    backbone: o.Backbone = None,
    preprocess: o.Preprocess = None,
    size: Size = None,
    views: Views = None,
    norm: Annotated[
        str | None, Option(metavar="NAME", help="By default, the one that suits the classifier.")
    ] = None,
    classifier: Annotated[
        str | None, Option(metavar="NAME", help="By default whitened_cosine; auto chooses one.")
    ] = None,
    tune: Tune = False,
    base: o.Base = None,
    labels: o.Labels = None,
    key: o.Key = None,
    columns: o.Columns = None,
    device: o.Device = "auto",
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """Make a classifier from a few photos of each class, and test it on them."""
    options = dict(locals())
    from ...analyze.classify import fit as fitting

    _print_review(fitting.fit(**options))
    print(f"Model: {out}\nReview, with pictures: {fitting.page_for(out, html)}")


def _interval(estimate: "Estimate") -> str:
    return f"{estimate['low']:.0f} to {estimate['high']:.0f}"


def _print_review(model: "FeatureSet") -> None:
    from ...analyze.classify.pages import origin
    from ..printing import table

    review, ids = (model.method or {})["review"], model["test"].row_ids
    classes, folds = review["classes"], review["folds"]
    print(f"{len(ids):,} examples of {len(classes)} classes. {origin(model)}\n")
    rows: list[list[Any]] = [
        [
            c["name"],
            c["examples"],
            c["estimate"],
            listed((f"{name} ({count})" for name, count in c["taken_for"]), 2),
        ]
        for c in classes
    ]
    rows += [["all examples", len(ids), review["overall"], ""]]
    rows += [["mean of classes", "", review["class_mean"], ""]]
    table(
        f"Accuracy (%) by {folds}-fold cross-validation" if folds else "Leave-one-out accuracy (%)",
        ["class", "examples", "accuracy", "95 % interval", "taken for"],
        (
            [name, size, *([f"{e['accuracy']:.1f}", _interval(e)] if e else ["", ""]), wrong]
            for name, size, e, wrong in rows
        ),
    )
    lines = list(review["notes"])
    if wanting := [c["name"] for c in classes if c["needs_more"]]:
        lines.append(f"Need more examples: {listed(wanting, 20)}.")
    headings = {"mislabelled": "Probably mislabelled", "duplicated": "Duplicated", "hubs": "Hubs"}
    for kind, heading in headings.items():
        lines.append(f"{heading}:" + " none." * (not review[kind]))
        for finding in review[kind][:_PRINTED]:
            named = [finding["row"], *finding["beside"] * (kind == "duplicated")]
            lines.append(f"  {listed(ids[named], 3)}: {finding['reason']}")
        if more := len(review[kind][_PRINTED:]):
            lines.append(f"  and {more} more")
    print("\n".join(lines), end="\n\n")


def predict(
    query: Annotated[str, Option(metavar=_SOURCE, help="What to label.")],
    out: Annotated[Path, Option(metavar="FILE.csv")],
    model: Annotated[str | None, Option(metavar="FILE.h5", help="What `fit` wrote.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="A contact sheet by class, least sure first.")
    ] = None,
    false_alarms: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Of the known classes' photos, how many may be marked unknown. By default, 0.05.",
        ),
    ] = None,
    support: Annotated[
        str | None, Option(metavar=_SOURCE, help=f"In place of --model. {_EXAMPLES}")
    ] = None,
    weights: o.Weights = None,
    backbone: o.Backbone = None,
    preprocess: o.Preprocess = None,
    size: Size = None,
    views: Views = None,
    norm: Annotated[
        str | None,
        Option(metavar="NAME", help="With --support: trained, cl2n or zn, as available."),
    ] = None,
    classifier: Annotated[
        str | None, Option(metavar="NAME", help="With --support: centroid. auto chooses one.")
    ] = None,
    tune: Tune = False,
    base: o.Base = None,
    labels: o.Labels = None,
    key: o.Key = None,
    columns: o.Columns = None,
    device: o.Device = "auto",
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """Label new photos or features, with a model or from a few examples of each class."""
    options = dict(locals())
    from ...analyze import predict

    table = predict(**options)
    print(f"Labelled {len(table):,} queries: {out}")
    if html:
        print(f"Contact sheet: {html}")
