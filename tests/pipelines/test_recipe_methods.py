"""Recipes that spell methods, tune them, and start from weights or from feature files."""

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, ROOT, write_features

from hubless.analyze import evaluate
from hubless.analyze.evaluation.checks import check_evaluation
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.norms import NORMS
from hubless.data import load_features
from hubless.data.images.dataset import DataSpec
from hubless.extract import embed
from hubless.pipelines.planning.analyses import evaluate_options
from hubless.pipelines.planning.grid import model_plans
from hubless.pipelines.planning.planner import Planner
from hubless.pipelines.recipes.reading import load_recipe

PRE = "conv4-64/pretrain"


def plan(*overrides, recipe="standard"):
    spec = DataSpec("mini")
    return Planner(spec, ROOT / "nowhere").plan(model_plans(load_recipe(recipe, overrides), spec))


def changed(*overrides, since=()):
    before, after = plan(*since), plan(*since, *overrides)
    return {name for name in after if name not in before or before[name].key != after[name].key}


@pytest.mark.parametrize("text", ["{},zn", "[{}, zn]", '["{}", "zn"]', '"{}, zn"'])
def test_only_commas_outside_brackets_separate(text):
    norm = "power(beta=[0.5,1])+whiten(shrinkage=[1,5])"
    options = plan(f"evaluate.norm={text.format(norm)}")[f"{PRE}/evaluate"].job["options"]
    assert options["norm"] == [norm, "zn"]


def test_own_code_is_keyed_by_content_and_arguments(tmp_path, monkeypatch):
    def step(folder, code, argument):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "m.py").write_text(f"def f(x, alpha=1):\n    return {code}\n")
        norm = f"Ours=l2+{folder}/m.py:f(alpha={argument})"
        return plan(f"evaluate.norm={norm}")[f"{PRE}/evaluate"]

    monkeypatch.chdir(tmp_path)
    first = step("a", "x", 2)
    assert first.job["options"]["norm"] == [f"Ours=l2+{tmp_path}/a/m.py:f(alpha=2)"]
    assert step("b", "x", 2).key == first.key
    assert first.key not in (step("a", "x", 3).key, step("a", "-x", 2).key)


def test_a_training_methods_parameters_are_its_settings():
    steps = plan("rows.protonet.method=Wide=imp(alpha=[0.1,1])", "shots=1")
    plain = plan("rows.protonet.method=imp", "shots=1", "meta.alpha=0.1")
    assert steps["conv4-64/Wide-1shot/train-alpha=0.1"].key == plain["conv4-64/imp-1shot/train"].key


@pytest.mark.parametrize(
    ("override", "kinds"),
    [
        ("tune=false", ""),
        ("dirichlet=balanced", ""),
        ("views=1", ""),
        ("tune=true", "evaluate"),
        ("dirichlet=balanced,2", "evaluate auto"),
        ("views=2", "extract evaluate auto hubness"),
        ("size=96", "extract evaluate auto hubness"),
    ],
)
def test_a_later_key_changes_only_what_reads_it(override, kinds):
    assert {name.rpartition("/")[2] for name in changed(override)} == set(kinds.split())


def test_the_auto_row_changes_no_other_step():
    assert changed("auto=true", "rows.protonet.auto=false", since=["auto=false"]) == {f"{PRE}/auto"}
    narrow = ["rows.protonet.enabled=false", "evaluate.norm=zn", "splits=test", "auto=false"]
    assert changed("auto=true", since=narrow) == {f"{PRE}/extract-auto", f"{PRE}/auto"}
    assert f"{PRE}/auto" in plan(recipe="quick")
    assert f"{PRE}/auto" not in plan("splits=val")


def test_what_is_read_is_embedded():
    def splits(*overrides):
        steps = plan("auto=false", "splits=test", "evaluate.norm=zn", *overrides)
        return steps[f"{PRE}/extract"].job["splits"]

    assert splits() == ["test"]
    assert splits("classifier=plda") == ["train", "test"]
    assert splits("classifier=ridge", "tune=true") == ["val", "test"]


def test_a_list_of_views_shares_the_training():
    assert changed("rows.pretrain.views=1,6") == {
        f"{PRE}-6views/{kind}" for kind in ("extract", "evaluate", "hubness", "auto")
    }


def test_a_hub_model_is_its_own_backbone_and_a_local_one_is_keyed_by_content(tmp_path):
    steps = plan("weights=hf:facebook/dinov2-small")
    assert "dinov2-small/pretrain/train" not in steps
    assert steps["dinov2-small/pretrain/extract"].job["backbone"] == "hf:facebook/dinov2-small"
    keys = set()
    for content in "ab":
        (tmp_path / "model.safetensors").write_text(content)
        keys.add(plan(f"weights=hf:{tmp_path}")[f"{tmp_path.name}/pretrain/extract"].key)
    assert len(keys) == 2


def test_best_joins_its_three_networks():
    steps = plan(recipe="best")
    join = steps["resnet12/pretrain-joined/join"]
    assert [steps[name].job["views"] for name in join.parents] == [30] * 3
    assert steps["resnet12/pretrain-joined/auto"].parents == [join.name]


def test_quick_joins_four_short_trainings():
    steps = plan(recipe="quick")
    parts = [steps[name] for name in steps["conv4-64/short-joined/join"].parents]
    assert len({steps[part.parents[0]].key for part in parts}) == 4


@pytest.mark.parametrize("override", ["seed=1", "weights={}", "method=protonet"])
def test_an_ensemble_with_nothing_to_join_is_left_out(override, log):
    steps = plan(override.format(FIXTURES / "format1/run/weights.safetensors"), recipe="quick")
    assert steps
    assert not any("short" in name for name in steps)
    assert "Left out the row short" in log.text


def test_the_transductive_recipe_tunes_every_method_on_both_kinds_of_queries():
    options = plan(recipe="transductive")[f"{PRE}/evaluate"].job["options"]
    needs = check_evaluation(evaluate_options(options))
    assert needs.options.concentrations == [None, 2]
    tuned = {q.parts[part].kind for q in needs.pairs for part in q.tuned}
    every = {name for name, kind in {**NORMS, **CLASSIFIERS}.items() if kind.transductive is True}
    assert every - tuned == {"tim_gd"}  # TIM again, by a far slower route


def test_a_feature_file_is_keyed_by_content(cli, tmp_path):
    def key(seed, name):
        path = write_features(tmp_path / name, seed)
        return plan(f"features=Mine={path}")["Mine/evaluate"].key

    assert key(0, "a.h5") == key(0, "b.h5") != key(1, "a.h5")
    flags = ["--set", f"features={tmp_path}/a.h5", "--set", "views=2"]
    assert "views has no effect" in cli("run", *flags, status=2).err


@pytest.mark.slow
def test_a_recipe_gives_the_numbers_of_evaluate(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_features(tmp_path / "mine.h5", size=90)
    (tmp_path / "m.py").write_text("def f(x, alpha=1):\n    return x**alpha\n")
    options = {"norm": "whiten(shrinkage=[1,5]),Ours=m.py:f(alpha=2)", "dirichlet": "balanced,2"}
    options |= {"tune": True, "episodes": 50}
    settings = [f"evaluate.{key}={value}" for key, value in options.items()]
    settings += ["features=mine.h5", "shots=1", "splits=test"]
    command = ["run", *(word for text in settings for word in ("--set", text))]
    assert "Left out the row protonet" in cli(*command).err
    [stored] = tmp_path.glob("runs/mine*-standard/accuracy.csv")
    auto = evaluate(path, classifier="auto", shots=1, episodes=50, dirichlet="balanced,2")
    wanted = pd.concat([evaluate(path, shots=1, **options), auto])
    assert sorted(pd.read_csv(stored).accuracy) == pytest.approx(sorted(wanted.accuracy))
    assert "done in" not in cli(*command).err


@pytest.mark.slow
def test_best_runs_to_its_report(cli, photos, tmp_path):
    net = f"{FIXTURES}/format1/net.py:small"
    settings = f"backbone={net} seed=0,1 shots=1 views=2 evaluate.episodes=20 hubness.k=[] mixup=0"
    settings += " pretrain.epochs=1 pretrain.val_episodes=5 batches=2"
    flags = [word for text in settings.split() for word in ("--set", text)]
    cli("run", "--dataset", photos, "--recipe", "best", "--out", tmp_path, *flags)
    table = pd.read_csv(tmp_path / "accuracy.csv")
    names = [f"net.py-small/pretrain{end}" for end in ("", "-seed1", "-joined")]
    assert set(table[table.classifier == "auto"].features) == set(names)
    *parts, joined = (load_features(next((tmp_path / n).glob("*/features.h5"))) for n in names)
    assert joined["test"].features.shape[1] == 2 * parts[0]["test"].features.shape[1]
    direct = embed(tmp_path / names[1] / "train", photos, backbone=net, views=2, split="test")
    np.testing.assert_allclose(parts[1]["test"].features, direct["test"].features, atol=1e-5)
