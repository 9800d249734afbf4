"""`hubness`."""

from typing import Annotated

from typer import Option

from . import options as o

_METHOD = {"features": "features", "norm": "norm"}


def hubness(
    features: o.Features,
    norm: o.Norm = None,
    k: Annotated[list[str] | None, Option(metavar="LIST", help="1,5 by default.")] = None,
    samples: Annotated[int | None, Option(help="Use a seeded subset of this many rows.")] = None,
    seed: int = 0,
    split: o.Split = "test",
    base: o.Base = None,
    shrinkage: o.Shrinkage = 5.0,
    labels: o.Labels = None,
    class_split: o.ClassSplit = None,
    device: o.Device = "auto",
    jobs: o.Jobs = None,
    out: o.Out = None,
) -> None:
    """Hubness of a whole split, from its exact nearest neighbours."""
    from ...analyze.hubs import analysis
    from ...analyze.inputs.parallel import raise_errors
    from ...analyze.inputs.sources import Request
    from ...analyze.results import tables
    from .. import printing

    request = Request.make(o.joined(norm), split, base, shrinkage, labels, class_split, out)
    plan = analysis.Plan.make(o.joined(k) or (1, 5), samples, seed, device)
    records, errors = analysis.run_hubness(features, None, request, plan, jobs)
    table, largest = tables.hubness_table(records), [r for r in records if r.k == max(plan.k)]
    measures = {"k": "k", "n": "n", "skewness": "skewness", "robin_hood": "Robin Hood"}
    measures |= {"gini": "Gini", "antihub_occurrence": "antihubs", "hub_occurrence": "to hubs"}
    printing.frame(f"Hubness of the {request.split} split", table, _METHOD | measures, 2)
    spread = {"cosine_mean": "cos to mean: μ", "cosine_std": "σ"}
    spread["top_prototype_share"] = "busiest prototype's share (even: 0.2)"
    printing.frame("Direction and balance", tables.hubness_table(largest), _METHOD | spread, 2)
    hub = {"id": "id", "class": "class", "k": "k", "n": "n", "occurrence": "attracts"}
    hub["other_classes"] = "of other classes"
    printing.frame("Top hubs", tables.hub_table(largest, 3), _METHOD | hub, 4)
    if out and records:
        from ...analyze.report.writing import write_hubness_figures

        write_hubness_figures(largest, out / "figures")
        print(f"Results: {out / 'hubness.csv'}; figures: {out / 'figures'}")
    raise_errors(errors)
