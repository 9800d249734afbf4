"""`hubness` and `search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from . import options as o

if TYPE_CHECKING:
    from ...analyze.results.searches import Search

Query = Annotated[
    str | None,
    Option(metavar="FEATURES", help="The queries. By default, each row looks for the others."),
]
Reduce = Annotated[
    list[str] | None,
    Option(
        metavar="LIST", help="Such as none,'csls(k=20)', or all; see `hubless list reductions`."
    ),
]
Bank = Annotated[
    str | None,
    Option(metavar="FEATURES", help="Other queries, for the reduction to learn from."),
]
QueryLabels = Annotated[
    Path | None, Option(metavar="FILE", help="The labels of a bare array of queries.")
]
QuerySplit = Annotated[
    str | None, Option(metavar="NAME", help="The queries' split, if not that of --split.")
]

_METHOD = {"features": "features", "norm": "norm", "reduce": "reduce"}
_SHOWN_QUERIES = _SHOWN_HUBS = 3


def hubness(
    features: o.Features,
    norm: o.Norm = None,
    k: Annotated[list[str] | None, Option(metavar="LIST", help="1,5 by default.")] = None,
    query: Query = None,
    reduce: Reduce = None,
    bank: Bank = None,
    samples: Annotated[int | None, Option(help="Use a seeded subset of this many rows.")] = None,
    seed: int = 0,
    split: o.Split = "test",
    query_split: QuerySplit = None,
    base: o.Base = None,
    labels: o.Labels = None,
    query_labels: QueryLabels = None,
    dataset_name: o.DatasetName = None,
    class_split: o.ClassSplit = None,
    key: o.Key = None,
    columns: o.Columns = None,
    device: o.Device = "auto",
    jobs: o.Jobs = None,
    out: o.Out = None,
) -> None:
    """Hubness of a whole split, from its own or some queries' exact nearest neighbours."""
    from ...analyze.inputs.parallel import raise_errors
    from ...analyze.inputs.request import Request
    from ...analyze.results import searches, tables
    from ...analyze.retrieval import hubness as analysis
    from ...analyze.retrieval.problem import Sides
    from .. import printing

    request = Request.make(
        norm=o.joined(norm),
        split=split,
        base=base,
        labels=labels,
        class_split=class_split,
        out=out,
        key=key,
        columns=columns,
        dataset_name=dataset_name,
    )
    sides = Sides(query, bank, query_labels, query_split)
    plan = analysis.hubness_plan(
        sides, o.joined(reduce), o.joined(k) or (1, 5), samples, seed, device
    )
    records, errors = analysis.run_hubness(features, None, request, plan, jobs)
    largest, alone = [r for r in records if r.k == max(plan.k)], plan.reductions == []
    table = analysis.table_of(records)
    table["note"] = ["transductive" * record.transductive for record in records]
    measures = {"k": "k", "n": "n", "queries": "queries", "skewness": "skewness"}
    measures |= {"robin_hood": "Robin Hood", "gini": "Gini", "antihub_occurrence": "antihubs"}
    measures |= {"hub_occurrence": "to hubs", "note": "note"}
    title = f"Hubness of the {request.split} split" + f", for the queries of {query}" * bool(query)
    printing.frame(title, table, _METHOD | measures, 3 - alone)
    spread = {"features": "features", "norm": "norm", "cosine_mean": "cos to mean: μ"}
    spread |= {"cosine_std": "σ", "top_prototype_share": "busiest prototype's share (even: 0.2)"}
    if records:
        once = analysis.table_of(largest).drop_duplicates(["features", "norm"])
        printing.frame("Direction and balance" if alone else "Direction", once, spread, 2)
    hubs = (tables.hub_table if alone else searches.search_hub_table)(largest, _SHOWN_HUBS)
    hub = {"id": "id", "class": "class", "k": "k", "n": "n", "occurrence": "attracts"}
    hub["other_classes"] = "of other classes"
    printing.frame("Top hubs", hubs, _METHOD | hub, 4 - alone + ("class" in hubs))
    if out and records:
        from ...analyze.report.plots.search import write_search_figures
        from ...analyze.report.writing import write_hubness_figures

        (write_hubness_figures if alone else write_search_figures)(largest, out / "figures")
        print(f"Results: {out / 'hubness.csv'}; figures: {out / 'figures'}")
    raise_errors(errors)


def search(
    gallery: Annotated[str, Argument(help="The features to search in. NAME=FILE names them.")],
    query: Query = None,
    k: Annotated[int, Option(help="Answers for each query.")] = 10,
    norm: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="l2 by default, which ranks by cosine. none is Euclidean."),
    ] = None,
    reduce: Reduce = None,
    bank: Bank = None,
    truth: Annotated[
        str | None,
        Option(
            metavar="FILE|rows|labels",
            help="The right answers: pairs of ids, row i for row i, or rows of the same class.",
        ),
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose parameters on validation or held-out queries.")
    ] = False,
    export: Annotated[
        Path | None,
        Option(metavar="FILE.npz", help="Save the corrected gallery for inner-product search."),
    ] = None,
    seed: Annotated[int, Option(help="Of the queries that --tune holds out.")] = 0,
    split: o.Split = "test",
    query_split: QuerySplit = None,
    base: o.Base = None,
    labels: o.Labels = None,
    query_labels: QueryLabels = None,
    dataset_name: o.DatasetName = None,
    key: o.Key = None,
    columns: o.Columns = None,
    device: o.Device = "auto",
    out: o.Out = None,
) -> None:
    """Each query's best gallery rows, exactly, with or without a hubness reduction."""
    from ...analyze.inputs.request import Request
    from ...analyze.retrieval import search as retrieval
    from ...analyze.retrieval.problem import Sides

    norms = retrieval.NORM if norm is None else o.joined(norm)
    request = Request.make(
        norm=norms,
        split=split,
        base=base,
        labels=labels,
        out=out,
        key=key,
        columns=columns,
        dataset_name=dataset_name,
    )
    sides, reductions = Sides(query, bank, query_labels, query_split), ",".join(reduce or ["none"])
    plan = retrieval.search_plan(sides, reductions, k, truth, tune, export, seed, device)
    records = retrieval.run_search(gallery, None, request, plan)
    _print_search(records)
    if export:
        print(f"Vectors for inner-product search: {export}")
    if out:
        from ...analyze.report.plots.search import write_search_figures

        write_search_figures(records, out / "figures")
        answers, table = out / "neighbors.csv", out / "search.csv"
        print(f"Answers: {answers}; results: {table}; figures: {out / 'figures'}")
    elif not export:
        print("To write every query's answers, add --out DIR.")


def _print_search(records: "list[Search]") -> None:
    from ...analyze.results.searches import neighbor_table, search_hub_table, search_table
    from .. import printing

    first, rows = records[0], search_table(records).to_dict("records")
    several = len({record.norm for record in records}) > 1
    measures = list(first.measures())
    header = ["norm", "reduce", *(name.replace("mrr", "MRR") for name in measures)]
    lines = [
        [
            record.norm * several,
            record.chosen or record.reduce,
            *(_cell(row, name, record.is_plain) for name in measures),
            f"{row['skewness']:.2f}",
            f"{100 * row['antihub_occurrence']:.1f} %",
            ", ".join(["tuned"] * bool(record.chosen) + ["transductive"] * record.transductive),
        ]
        for record, row in zip(records, rows, strict=True)
    ]
    title = (
        f"{len(first.neighbors):,} queries in {first.n:,} rows of {first.features}, k = {first.k}"
    )
    title += f", under {first.norm}" * (not several)
    if measures:
        title += f"\n{rows[0]['scored']:,} queries scored, with 95 % intervals"
        title += "; in brackets, the paired gain over none" * any(not r.is_plain for r in records)
    printing.table(title, [*header, "skewness", "never found", "note"], lines, left=2)
    method = {"norm": "norm"} if several else {}
    hubs = search_hub_table(records, _SHOWN_HUBS if len(records) < 4 else 1)
    hub = method | {"reduce": "reduce", "id": "id", "class": "class", "occurrence": "attracts"}
    printing.frame("Top hubs", hubs, hub, len(method) + 2 + ("class" in hubs))
    if not measures:
        last = records[-1]
        answers = neighbor_table(last, slice(_SHOWN_QUERIES))
        shown = {name: name for name in ("query", "id", "rank", "score")}
        printing.frame(f"The first queries' answers under {last.reduce}", answers, shown, 2)


def _cell(row: dict[Any, Any], name: str, plain: bool) -> str:
    digits = 3 if name.startswith("mrr") else 1
    interval = row[f"{name}_ci95" if plain else f"{name}_gain_ci95"]
    spread = f" ± {interval:.{digits}f}" * (row["scored"] > 1)
    gain = spread if plain else f" ({row[f'{name}_gain']:+.{digits}f}{spread})"
    return f"{row[name]:.{digits}f}{gain}"
