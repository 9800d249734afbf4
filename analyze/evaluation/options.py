"""The options of `evaluate`."""

from pathlib import Path
from typing import Any

from ...common.options import REQUIRED, Count, Device, Seed, option
from ..inputs.options import FEATURES, METHODS, ManySetsOptions


class EvaluateOptions(ManySetsOptions):
    """What `evaluate` was asked."""

    features: Any = option(
        REQUIRED,
        "The features to score: files, or folders of them. NAME=FILE gives a file a name.",
        takes=f"{FEATURES}, or a list of paths or feature sets",
        argument=True,
        repeated=True,
    )
    norm: Any = option(
        None,
        "The normalizations, such as none,l2, 'power(beta=0.5)+cl2n' or FILE.py:function. By "
        "default, all of the papers' that apply. `hubless list norms` has the names.",
        takes=METHODS,
        comma_list=True,
    )
    classifier: Any = option(
        "centroid",
        "The classifiers, such as plda, 'ridge(alpha=0.1)', auto or FILE.py:function.",
        takes=METHODS,
        comma_list=True,
    )
    tune: bool = option(False, "Choose each method's parameters on the validation split.")
    ways: Any = option(
        None,
        "The number of classes in an episode, or all. By default, 5.",
        takes="int or 'all', or a list of them",
        comma_list=True,
    )
    shots: Any = option(
        None,
        "The number of supports of each class. By default, 1 and 5.",
        takes="int, or a list of them",
        comma_list=True,
    )
    queries: Count = option(15, "The number of queries of each class in an episode.")
    dirichlet: Any = option(
        None,
        "Give the classes unequal shares of the queries, drawn with this concentration: 2 is "
        "usual, and lower is more uneven.",
        takes="float or 'balanced', or a list of them",
        comma_list=True,
    )
    episodes: Count = option(10_000, "The number of episodes.")
    seed: Seed = option(0, "The seed that the episodes are drawn with.")
    baseline: str | None = option(
        None, "Add paired differences from this normalization, classifier or feature set."
    )
    disjoint: bool = option(False, "Also estimate the accuracy from episodes that share no image.")
    drop_small_classes: bool = option(False, "Leave out classes that are too small for an episode.")
    episodes_from: Path | None = option(
        None, "Score the episodes in this file, and draw none.", metavar="FILE.npz"
    )
    export_episodes: Path | None = option(
        None, "Write the episodes' row numbers to this file.", metavar="FILE.npz"
    )
    device: Device = option("cpu", "Where the episodes are scored. A GPU is used through torch.")
