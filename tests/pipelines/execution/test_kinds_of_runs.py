"""Whole runs from each kind of input, and with each kind of network."""

import json

import benchmark_forms
import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, write_classes, write_features

from hubless.analyze import evaluate, hubness
from hubless.data import load_features
from hubless.extract import create_backbone, embed
from hubless.extract.backbones import BACKBONES
from hubless.extract.training.methods import METHODS

pytestmark = pytest.mark.slow


def setting(*overrides):
    return [word for text in overrides for word in ("--set", text)]


def test_published_weights_stand_in_for_pretraining(cli, photos, tmp_path):
    import torch

    state = create_backbone("conv4-64").state_dict()
    in_feats_layout = {name.replace("blocks", "encoder"): value for name, value in state.items()}
    torch.save({"params": in_feats_layout}, tmp_path / "w.pth")
    flags = setting(f"weights={tmp_path}/w.pth", "evaluate.episodes=20", "evaluate.norm=cl2n")
    flags += ["--only", "*/pretrain/evaluate", "--device", "cpu"]
    result = cli("run", "--dataset", photos, "--out", tmp_path / "out", *flags)
    steps = {path.name for path in tmp_path.glob("out/conv4-64/*/*")}
    assert steps == {"extract", "evaluate"}
    assert "meant for a GPU" not in result.err  # nothing is trained


def test_a_recipe_gives_pretraining_several_processes(cli, photos, tmp_path):
    flags = ["--recipe", "smoke", "--set", "gpus=2", "--only", "*/pretrain/train"]
    cli("run", "--dataset", photos, "--out", tmp_path, "--device", "cpu", *flags)
    assert json.loads((tmp_path / "conv4-64/pretrain/train/run.json").read_text())["processes"] == 2


@pytest.mark.parametrize("name", benchmark_forms.WRITERS)
def test_each_benchmark_from_its_usual_form_to_the_report(cli, tmp_path, name):
    benchmark_forms.WRITERS[name](tmp_path / "data")
    flags = ["--dataset", name, "--data", tmp_path / "data", "--recipe", "smoke"]
    if name == "inat":  # it has no validation split
        flags += setting("shots=1", "rows.protonet.norm=zn")
    elif name != "tiered":
        flags += setting("shots=1", "rows.protonet.enabled=false", "evaluate.norm=none,cl2n")
    cli("run", *flags, "--out", tmp_path / "out")
    report = tmp_path / "out/report"
    assert f"Not the standard {name}" in (report / "index.html").read_text()
    assert (report / "figures/hubs-conv4-64-pretrain.pdf").exists()
    assert (report / "tables/simpleshot-table5.tex").exists() == (name == "inat")


def test_every_backbone_and_method_runs_through_a_recipe(cli, recipe_file, tmp_path):
    for split, first in {"train": 0, "val": 5, "test": 10}.items():
        write_classes(tmp_path / "data" / split, [f"c{first + i}" for i in range(5)], 3, 32, first)
    recipe = recipe_file(f"""
        extends = "smoke"
        shots = 1
        pretrain = {{ batches = 1, batch_size = 4, val_queries = 2, optimizer = "sgd" }}
        meta = {{ queries = 2, val_queries = 2 }}
        evaluate = {{ queries = 2, norm = "l2", splits = "test" }}
        hubness.k = []
        rows.pretrain.backbone = {list(BACKBONES)}
        rows.protonet = {{ method = {list(METHODS)[1:]}, norm = "none" }}
    """)
    cli("run", "--dataset", tmp_path / "data", "--recipe", recipe, "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "accuracy.csv")
    assert set(table.backbone) == set(BACKBONES)
    assert set(table.method) == set(METHODS)


def test_a_recipe_gives_the_numbers_of_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_features(tmp_path / "mine.h5", size=90)
    (tmp_path / "m.py").write_text("def f(x, alpha=1):\n    return x**alpha\n")
    protocol = {"dirichlet": "balanced,2", "episodes": 50}
    options = protocol | {"norm": "whiten(shrinkage=[1,5]),Ours=m.py:f(alpha=2)", "tune": True}
    overrides = [f"evaluate.{key}={value}" for key, value in options.items()]
    overrides.append("hubness.reduce=none,csls")
    cli("run", *setting("features=mine.h5", "shots=1", "splits=test", *overrides))

    [stored] = tmp_path.glob("runs/mine*-standard/accuracy.csv")
    auto = evaluate(path, classifier="auto", shots=1, **protocol)
    wanted = pd.concat([evaluate(path, shots=1, **options), auto])
    assert sorted(pd.read_csv(stored).accuracy) == pytest.approx(sorted(wanted.accuracy))
    skewness = hubness(path, norm=options["norm"], reduce="none,csls").skewness
    stored_skewness = pd.read_csv(stored.with_name("hubness.csv")).skewness
    assert sorted(stored_skewness) == pytest.approx(sorted(skewness), abs=1e-6)


def test_best_runs_to_its_report(cli, photos, tmp_path):
    net = f"{FIXTURES}/format1/net.py:small"
    flags = setting(f"backbone={net}", "seed=0,1", "shots=1", "views=2", "hubness.k=[]", "mixup=0")
    flags += setting("pretrain.epochs=1", "pretrain.val_episodes=5", "batches=2")
    flags += setting("evaluate.episodes=20")
    cli("run", "--dataset", photos, "--recipe", "best", "--out", tmp_path, *flags)

    table = pd.read_csv(tmp_path / "accuracy.csv")
    models = [f"net.py-small/pretrain{suffix}" for suffix in ("", "-seed1", "-joined")]
    assert set(table[table.classifier == "auto"].features) == set(models)
    part = load_features(tmp_path / models[1] / "extract/features.h5")["test"].features
    joined = load_features(tmp_path / models[2] / "join/features.h5")["test"].features
    assert joined.shape[1] == 2 * part.shape[1]
    direct = embed(tmp_path / models[1] / "train", photos, backbone=net, views=2, split="test")
    np.testing.assert_allclose(part, direct["test"].features, atol=1e-5)
