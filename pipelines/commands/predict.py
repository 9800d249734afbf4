"""`hubless predict`."""

from ...analyze.classify.options import PredictOptions
from .flags import with_flags


@with_flags(PredictOptions, required=["query", "out"])
def command(options: PredictOptions) -> None:
    from ...analyze import predict

    table = predict.run(options)
    print(f"Labelled {len(table):,} queries: {options.out}")
    if options.html:
        print(f"Contact sheet: {options.html}")
