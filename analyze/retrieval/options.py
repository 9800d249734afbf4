"""The options of `hubness`, `search` and `neighbors`."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ...common.errors import InputError
from ...common.options import REQUIRED, Device, Options, Seed, Several, option
from ..inputs.options import (
    FEATURES,
    LABELS,
    METHODS,
    ManySetsOptions,
    ReadingOptions,
    ResultOptions,
    SplitName,
)
from ..nearest import MOST_NEIGHBORS

NeighborCount = Annotated[int, Field(ge=1, le=MOST_NEIGHBORS)]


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


class SearchOptions(LabelledQueryOptions, ResultOptions):
    """What `search` was asked."""

    gallery: Any = option(
        REQUIRED,
        "The features to search in. NAME=FILE gives a file a name.",
        takes=FEATURES,
        argument=True,
    )
    k: NeighborCount = option(10, "The number of answers for each query.")
    # Under `l2` the plain search is by cosine, like most reductions.
    norm: Any = option(
        "l2",
        "The normalizations. l2 ranks by cosine, and none by Euclidean distance.",
        takes=METHODS,
        comma_list=True,
    )
    reduce: Any = _reduce_option()
    truth: Any = option(
        None,
        "The right answers: pairs of a query's id and a gallery id, `rows` for row i of each, or "
        "`labels` for the rows of the query's class.",
        takes="'rows', 'labels', path, DataFrame, pairs, or a dict from query ids to answers",
        metavar="FILE|rows|labels",
    )
    tune: bool = option(
        False, "Choose each reduction's parameters on validation or held-out queries."
    )
    export: Path | None = option(
        None, "Save the corrected gallery for an inner-product index.", metavar="FILE.npz"
    )
    seed: Seed = option(0, "The seed that tuning holds out queries with.")

    @model_validator(mode="after")
    def _tuning_needs_the_truth(self) -> Self:
        if self.tune and self.truth is None:
            raise InputError("--tune chooses by the right answers. Give --truth too.")
        return self


class NeighborsOptions(QueryOptions, ReadingOptions):
    """What `neighbors` was asked."""

    features: Any = option(REQUIRED, "The gallery.", takes=FEATURES)
    k: NeighborCount = option(5, "The number of neighbours of each query.")
    norm: Any = option(
        "none",
        "The normalization. none ranks by Euclidean distance, and l2 by cosine.",
        takes="str or function",
    )
    reduce: str = option("none", "The hubness reduction, such as 'csls(k=10)'.")
    split: SplitName = option("test", "The gallery's split: train, val or test.")
