"""The options of `evaluate`."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...common.options import REQUIRED, Device, option
from ...data.features.options import TextOption
from ..inputs.options import FEATURES, METHODS, ManySetsOptions
from ..tasks.options import ProtocolOptions

if TYPE_CHECKING:
    from ..methods.spelling import Spelling


class EvaluateOptions(ProtocolOptions, TextOption, ManySetsOptions):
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
        "default, `centroid` runs under all of the papers' that apply, and another classifier "
        "under its usual one. `hubless list norms` has the names.",
        takes=METHODS,
        comma_list=True,
    )
    classifier: Any = option(
        "centroid",
        "The classifiers, such as plda, 'ridge(alpha=0.1)', auto or FILE.py:function.",
        takes=METHODS,
        comma_list=True,
    )
    tune: bool = option(
        False,
        "Choose each method's parameters on the validation split, or under train-test on the "
        "supports and the labels that --val-shots allows.",
    )
    baseline: str | None = option(
        None, "Add paired differences from this normalization, classifier or feature set."
    )
    export_episodes: Path | None = option(
        None, "Write the tasks' row numbers to this file.", metavar="FILE.npz"
    )
    device: Device = option("cpu", "Where the episodes are scored. A GPU is used through torch.")

    # The parser is imported late, as it loads NumPy and `--help` must be instant.

    @cached_property
    def withholds_training(self) -> bool:
        """Whether the protocol keeps methods from the train split, so that only --base serves."""
        from ..tasks.selection import protocol_class

        return protocol_class(self).withholds_training

    @cached_property
    def norms(self) -> "list[Spelling] | None":
        from ..methods.parsing import parse_norms

        return parse_norms(self.norm)

    @cached_property
    def classifiers(self) -> "list[Spelling]":
        from ..methods.parsing import parse_classifiers

        return parse_classifiers(self.classifier)
