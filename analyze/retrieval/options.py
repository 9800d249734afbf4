"""The options of `hubness`, `search` and `neighbors`."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ...common.errors import InputError
from ...common.options import REQUIRED, AnyCase, Device, Options, Seed, Several, option
from ...data.images.options import NetworkOptions
from ..inputs.options import (
    FEATURES,
    LABELS,
    METHODS,
    ManySetsOptions,
    ReadingOptions,
    ResultOptions,
    SplitName,
)
from ..nearest import MOST_NEIGHBORS, Metric

NeighborCount = Annotated[int, Field(ge=1, le=MOST_NEIGHBORS)]

PAGE_FILE = "matches.html"
_PHOTOS_OR_FEATURES = f"folder, list of paths or PIL images, {FEATURES}"


def _reduce_option() -> Any:
    return option(
        "none",
        "The hubness reductions, such as none,'csls(k=20)', or all. `hubless list reductions` has "
        "the names.",
        takes="str, a list of them, or a dict from printed names to them",
        comma_list=True,
    )


class QueryOptions(Options):
    """What is searched for in a gallery, and where the search runs."""

    query: Any = option(
        None,
        "The queries. By default, each gallery row looks for the others.",
        takes=FEATURES,
        metavar="FEATURES",
    )
    query_split: SplitName | None = option(
        None, "The split of the queries, if it isn't that of the gallery."
    )
    bank: Any = option(
        None,
        "Other queries, which a reduction learns from in place of the queries themselves.",
        takes=FEATURES,
        metavar="FEATURES",
    )
    device: Device = option("auto", "Where the neighbours are found. A GPU is used through FAISS.")

    @model_validator(mode="after")
    def _query_split_needs_queries(self) -> Self:
        if self.query is None and self.query_split is not None:
            raise InputError("--query-split describes the queries. Give --query too.")
        return self


class LabelledQueryOptions(QueryOptions):
    """The same for the commands that read the queries' classes."""

    query_labels: Any = option(
        None, "The classes of queries that come without any.", takes=LABELS, metavar="FILE"
    )

    @model_validator(mode="after")
    def _query_labels_need_queries(self) -> Self:
        if self.query is None and self.query_labels is not None:
            raise InputError("--query-labels describes the queries. Give --query too.")
        return self


class MetricOption(Options):
    """What ranks the normalized rows."""

    metric: AnyCase[Metric] | None = option(
        None,
        "What ranks the rows after --norm. By default, the cosine under a normalization that gives "
        "all rows one length, and otherwise the Euclidean distance.",
    )

    @model_validator(mode="before")
    @classmethod
    def _lengths_are_kept_where_they_count(cls, values: dict[str, Any]) -> dict[str, Any]:
        if str(values.get("metric")).strip().lower() in ("dot", "euclidean"):
            return {"norm": "none"} | values
        return values


class HubnessOptions(LabelledQueryOptions, ManySetsOptions):
    """What `hubness` was asked."""

    features: Any = option(
        REQUIRED,
        "The features to measure: files, or folders of them. NAME=FILE gives a file a name.",
        takes=f"{FEATURES}, or a list of paths or feature sets",
        argument=True,
        repeated=True,
    )
    norm: Any = option(
        None,
        "The normalizations, such as none,zn or FILE.py:function. By default, all of the papers' "
        "that apply to a whole split.",
        takes=METHODS,
        comma_list=True,
    )
    k: Several[NeighborCount] = option(
        (1, 5), "The number of neighbours of each query.", comma_list=True
    )
    reduce: Any = _reduce_option()
    samples: Annotated[int, Field(ge=2, le=10**9)] | None = option(
        None,
        "Use a random subset of this many rows. Skewness grows with the number of rows, so sets "
        "of different sizes are compared at one value of this.",
    )
    seed: Seed = option(0, "The seed that subsets of the rows are drawn with.")


class SearchOptions(MetricOption, LabelledQueryOptions, ResultOptions, NetworkOptions):
    """What `search` was asked."""

    gallery: Any = option(
        REQUIRED,
        "The photos or the features to search in. NAME=FILE gives a file a name.",
        takes=_PHOTOS_OR_FEATURES,
        metavar="PHOTOS|FEATURES",
        argument=True,
    )
    query: Any = option(
        None,
        "The queries: features, a photo, a folder of photos or a sentence. By default, each "
        "gallery row looks for the others.",
        takes=f"sentence, list of sentences, {_PHOTOS_OR_FEATURES}",
        metavar="FEATURES|PHOTOS|SENTENCE",
    )
    k: NeighborCount = option(10, "The number of answers for each query.")
    # Under `l2` the plain search is by cosine, like most reductions.
    norm: Any = option(
        "l2",
        "The normalizations. With --metric dot or euclidean, the default is none.",
        takes=METHODS,
        comma_list=True,
    )
    reduce: Any = _reduce_option()
    truth: Any = option(
        None,
        "The right answers: judgements that pair a query's id with a gallery id, `rows` for row i "
        "of each, or `labels` for the rows of the query's class.",
        takes="'rows', 'labels', path, DataFrame, pairs, or a dict from query ids to answers",
        metavar="FILE|rows|labels",
    )
    tune: bool = option(
        False, "Choose each reduction's parameters on validation or held-out queries."
    )
    measure: AnyCase[str] | None = option(
        None,
        "What --tune maximizes, and what decides whether a correction pays, such as recall@1. By "
        "default, ndcg@10 for judgements with grades, and otherwise mrr@10.",
    )
    run: Path | None = option(None, "Write the answers as a TREC run.", metavar="FILE")
    html: Path | None = option(
        None,
        f"The page of each query beside its matches. For photos, it is {PAGE_FILE} by default.",
        metavar="FILE",
    )
    export: Path | None = option(
        None, "Save the corrected gallery for an inner-product index.", metavar="FILE.npz"
    )
    seed: Seed = option(0, "The seed that tuning holds out queries with.")

    @model_validator(mode="after")
    def _tuning_needs_the_truth(self) -> Self:
        if self.tune and self.truth is None:
            raise InputError("--tune chooses by the right answers. Give --truth too.")
        if self.measure and self.truth is None:
            raise InputError("--measure needs the right answers. Give --truth too.")
        return self


class NeighborsOptions(MetricOption, QueryOptions, ReadingOptions):
    """What `neighbors` was asked."""

    features: Any = option(REQUIRED, "The gallery.", takes=FEATURES)
    k: NeighborCount = option(5, "The number of neighbours of each query.")
    norm: Any = option(
        "none",
        "The normalization. Unless `metric` is given, none ranks by distance and l2 by cosine.",
        takes="str or function",
    )
    reduce: str = option("none", "The hubness reduction, such as 'csls(k=10)'.")
    split: SplitName = option("test", "The gallery's split: train, val or test.")
