"""The recipes that come with hubless."""

import re

import pytest

from hubless.analyze.evaluation.checks import check_evaluation
from hubless.analyze.evaluation.options import EvaluateOptions
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.norms import NORMS, PAPERS
from hubless.analyze.report.papers import _SCHEDULES, published
from hubless.analyze.retrieval.options import HubnessOptions
from hubless.data.images.benchmarks import BENCHMARKS
from hubless.pipelines.recipes.reading import SHIPPED

PAPERS_DATA_SETS = sorted({(key[0], key[2]) for key in published()})
# Our names for the rows that the papers name otherwise.
METHODS = {"ProtoNet+Ring": "ring", "SEN": "sen"}
FROZEN_NORMS = {"None": "none", "UN": "none", "L2N": "l2", "SimpleShot": "cl2n"}


def options_of(step):
    kind = EvaluateOptions if step.kind == "evaluate" else HubnessOptions
    return kind.checked(features=step.job["features"], **step.job["options"])


@pytest.mark.parametrize("recipe", SHIPPED)
def test_a_dry_run_needs_no_data_and_writes_nothing(cli, tmp_path, recipe):
    flags = ["--dataset", "tiered", "--recipe", recipe, "--out", tmp_path / "o", "--dry-run"]
    flags += ["--device", "cpu"]  # looking for a GPU takes seconds
    assert re.search(r"(\d+) of \1 steps to do. Disk space: about", cli("run", *flags).out)
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize("recipe", SHIPPED)
def test_a_recipe_evaluates_something_on_every_benchmark(plan, recipe):
    for dataset in BENCHMARKS:
        steps = plan(recipe=recipe, dataset=dataset).values()
        assert any(step.kind == "evaluate" for step in steps), dataset


def model_and_norm(paper, table, row, shots):
    """Those behind a row of a paper's table."""
    if (paper, table) == ("simpleshot", "4"):
        return f"protonet-{shots}shot", FROZEN_NORMS.get(row, row.lower())
    if paper == "zn" and table != "4":
        method = METHODS.get(row) or row.lower().replace("†", "").replace("+", "-")
        return f"{method}-{shots or 1}shot", "trained"
    return "pretrain", FROZEN_NORMS.get(row, row.lower())


@pytest.mark.parametrize(("paper", "dataset"), PAPERS_DATA_SETS)
def test_the_paper_recipes_cover_every_cell_of_their_tables(plan, paper, dataset):
    steps = plan(recipe=f"{paper}-paper", dataset=dataset)
    cells = [key[1:] for key in published() if (key[0], key[2]) == (paper, dataset)]
    for table, _, backbone, row, measure in cells:
        shots = int(measure[0]) if measure.endswith("-shot") else None
        model, norm = model_and_norm(paper, table, row, shots)
        kind = "hubness" if measure.startswith("k=") else "evaluate"
        step = steps[f"{backbone}/{model}/{kind}"]
        options = options_of(step)
        assert f"table{table}" in step.tags
        assert norm in (options.norm or PAPERS)
        if kind == "hubness":
            assert int(measure[2:]) in options.k
        else:
            assert shots in (options.shots or [None])
            assert options.episodes == (2000 if paper == "zn" else None)


@pytest.mark.parametrize(("paper", "dataset"), PAPERS_DATA_SETS)
def test_the_paper_recipes_train_as_long_as_the_report_expects(models, paper, dataset):
    for model in models(recipe=f"{paper}-paper", dataset=dataset):
        for training in (model.first, (model.start or model).first):
            for name, usual in _SCHEDULES[paper, not training.episodic].items():
                assert getattr(training.settings, name) in usual


def test_the_papers_figures_are_all_there():
    assert len(published()) == 2 * (18 + 18 + 6) + 2 * (18 + 22) + 2 * (18 + 18 + 3 + 3) + 48


def test_best_joins_its_three_networks(plan):
    steps = plan(recipe="best")
    join = steps["resnet12/pretrain-joined/join"]
    assert [steps[name].job["options"]["views"] for name in join.parents] == [30, 30, 30]
    assert steps["resnet12/pretrain-joined/auto"].parents == [join.name]


def test_quick_joins_four_short_trainings(plan):
    steps = plan(recipe="quick")
    parts = [steps[name] for name in steps["conv4-64/short-joined/join"].parents]
    assert len({steps[part.parents[0]].key for part in parts}) == 4


def test_quick_has_the_auto_row(plan):
    assert "conv4-64/pretrain/auto" in plan(recipe="quick")


def test_transductive_tunes_every_method_on_both_kinds_of_queries(plan):
    options = options_of(plan(recipe="transductive")["conv4-64/pretrain/evaluate"])
    assert options.dirichlet == ["balanced", 2]
    pairs = check_evaluation(options).pairs
    tuned = {pair.parts[part].kind for pair in pairs for part in pair.tuned}
    every = {name for name, kind in {**NORMS, **CLASSIFIERS}.items() if kind.transductive is True}
    assert every - tuned == {"tim_gd"}  # TIM again, by a far slower route
