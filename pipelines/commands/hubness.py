"""`hubless hubness`."""

from typing import TYPE_CHECKING

from ...analyze.retrieval.options import HubnessOptions
from .flags import with_flags
from .search import shortened

if TYPE_CHECKING:
    from ...analyze.results.searches import Search

_HUBS_SHOWN = 3
_NAMES_SHOWN = 5
_MEASURES = {
    "skewness": "skewness",
    "robin_hood": "Robin Hood",
    "gini": "Gini",
    "antihub_occurrence": "antihubs",
    "hub_occurrence": "to hubs",
}
_DIRECTION = {
    "cosine_mean": "cos to mean: μ",
    "cosine_std": "σ",
    "top_prototype_share": "busiest prototype's share (even: 0.2)",
}

_NAME_COUNTS = {
    "mostly_from": "mostly from",
    "images": "its class's images",
    "occurrence": "attracts",
    "other_classes": "of other classes",
}


@with_flags(HubnessOptions)
def command(options: HubnessOptions) -> None:
    from ...analyze import hubness

    hubness.run(options, show=lambda records: _show(records, options))


def _show(records: "list[Search]", options: HubnessOptions) -> None:
    from ...analyze.results.search_tables import hub_table, name_hub_table, search_table
    from .. import printing

    method = ["features", "norm"]
    sizes = ["k", "n"]
    if not all(record.has_geometry for record in records):  # there are queries or reductions
        method.append("reduce")
        sizes.append("queries")

    title = f"Hubness of the {options.split} split"
    if options.query:
        title += f", for the queries of {options.query}"
    table = search_table(records)
    table["note"] = ["transductive" if record.transductive else "" for record in records]
    columns = printing.as_named(*method, *sizes) | _MEASURES | {"note": "note"}
    printing.frame(title, table, columns, left=len(method))

    deepest = [record for record in records if record.k == max(options.k)]
    each_norm = search_table(deepest).drop_duplicates(["features", "norm"])
    title = "Direction and balance" if deepest[0].has_geometry else "Direction"
    printing.frame(title, each_norm, printing.as_named("features", "norm") | _DIRECTION, left=2)

    hubs = hub_table(deepest, _HUBS_SHOWN)
    hubs["id"] = hubs["id"].map(shortened)
    names = [name for name in (*method, "id", "class") if name in hubs]
    counts = {"k": "k", "n": "n", "occurrence": "attracts", "other_classes": "of other classes"}
    printing.frame("Top hubs", hubs, printing.as_named(*names) | counts, left=len(names))

    name_hubs = name_hub_table(records)
    if not name_hubs.empty:
        worst = name_hubs.query("other_classes > 0").groupby("features").head(_NAMES_SHOWN)
        columns = printing.as_named("features", "name") | _NAME_COUNTS
        printing.frame("Class names that attract other classes' images", worst, columns, left=3)

    if options.out:
        from ...analyze.report.plots.catalogue import write_search_figures

        write_search_figures(deepest, options.out / "figures")
        print(f"Results: {options.out / 'hubness.csv'}; figures: {options.out / 'figures'}")
