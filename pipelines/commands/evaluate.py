"""`hubless evaluate`."""

from typing import TYPE_CHECKING

from ...analyze.evaluation.options import EvaluateOptions
from ...common.options import option
from .flags import with_flags

if TYPE_CHECKING:
    from ...analyze.results.records import Accuracy

_ROW = ("features", "norm", "classifier", "protocol", "ways", "shots", "dirichlet", "class")
_CONFUSIONS_SHOWN = 5


class EvaluateFlags(EvaluateOptions):
    """The function's options, and what only a terminal needs."""

    per_class: bool = option(False, "Also print each class's accuracy, and the confusions.")


@with_flags(EvaluateFlags)
def command(options: EvaluateFlags) -> None:
    from ...analyze import evaluate

    evaluate.run(options, show=lambda records: _print_results(records, options))


def _print_results(records: "list[Accuracy]", options: EvaluateFlags) -> None:
    from ...analyze.results.accuracy_tables import accuracy_table, class_table, confusion_table
    from .. import printing

    printing.accuracy(accuracy_table(records, options.baseline))
    if options.per_class:
        by_class = class_table(records)
        row = printing.as_named(*(name for name in _ROW if name in by_class))
        printing.frame("By class", by_class, row | {"accuracy": "%"}, left=len(row))
        taken = row | {"taken_for": "taken for", "percent_of_class": "% of its queries"}
        confusions = confusion_table(records, _CONFUSIONS_SHOWN)
        printing.frame("Most confused", confusions, taken, left=len(row) + 1)
    if options.out and records:
        print(f"Results: {options.out / 'accuracy.csv'}")
