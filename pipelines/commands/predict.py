"""`hubless predict`."""

from typing import TYPE_CHECKING

from ...analyze.classify.options import PredictOptions
from .fit import cells, confusions
from .flags import with_flags

if TYPE_CHECKING:
    from ...analyze.classify.truth import Score


@with_flags(PredictOptions, required=["query", "out"])
def command(options: PredictOptions) -> None:
    from ...analyze import predict

    table = predict.run(options)
    if "score" in table.attrs:
        _print_score(table.attrs["score"])
    verb = "Labelled" if options.knows_classes else "Listed"
    queries = "1 query" if len(table) == 1 else f"{len(table):,} queries"
    print(f"{verb} {queries}: {options.out}")
    if options.suggest:
        print(f"{table['suggested'].sum():,} are marked `suggested`. Label those first.")
    if options.html:
        print(f"Page to check and correct them: {options.html}")
    if options.sort_into:
        print(f"Copies, by class: {options.sort_into}")


def _print_score(score: "Score") -> None:
    from ...analyze.classify.truth import summary
    from ..printing import table

    rows = [
        [c["name"], c["photos"], *cells(c["estimate"]), confusions(c["taken_for"])]
        for c in score["classes"]
    ]
    if rows:
        header = ["class", "queries", "accuracy", "95 % interval", "taken for"]
        table("Accuracy (%) against the truth", header, rows)
    print(*summary(score), sep="\n", end="\n\n")
