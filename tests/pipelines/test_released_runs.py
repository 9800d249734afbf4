"""What release 0.1.0 planned and ran. Its own code made these fixtures: never rewrite them."""

import json
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from support import FIXTURES, pictures, write_image

from hubless.common.storage import fingerprint
from hubless.common.version import __version__
from hubless.data.images.dataset import DataSpec
from hubless.extract.settings import Pretraining
from hubless.pipelines.planning.grid import model_plans
from hubless.pipelines.planning.planner import Planner
from hubless.pipelines.recipes.reading import SHIPPED, load_recipe

RELEASE = FIXTURES / "release-0.1"
KEYS = json.loads((RELEASE / "keys.json").read_text())


def keys(recipe, dataset, *overrides):
    spec = DataSpec(dataset)
    models = model_plans(load_recipe(str(recipe), overrides), spec)
    return {name: step.key for name, step in Planner(spec, RELEASE).plan(models).items()}


@pytest.mark.parametrize("recipe", KEYS["recipes"])
def test_released_recipes_keep_their_keys(recipe):
    text = (RELEASE / "recipes" / f"{recipe}.toml").read_text()
    for dataset, digest in KEYS["recipes"][recipe].items():
        released = keys(RELEASE / "recipes" / f"{recipe}.toml", dataset)
        assert fingerprint(released) == digest, dataset
        if recipe in SHIPPED and SHIPPED[recipe].read_text() != text:  # it may gain steps
            assert released.items() <= keys(recipe, dataset).items(), dataset


@pytest.mark.parametrize("override", KEYS["overrides"])
def test_released_spellings_keep_their_keys(override, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_bytes(b"def f(x, y=None):\n    return x\n")
    found = keys(RELEASE / "recipes" / "standard.toml", "mini", override)
    assert fingerprint(found) == KEYS["overrides"][override]


def test_a_later_setting_counts_only_when_it_is_changed():
    class Later(Pretraining):
        novelty: float = 0.5

    training = model_plans(load_recipe("standard"), DataSpec("mini"))[0].first
    same, changed = (
        replace(training, settings=Later(**vars(training.settings), novelty=value)).stamp()
        for value in (0.5, 0.25)
    )
    assert same == training.stamp()
    assert changed["settings"] == same["settings"] | {"novelty": 0.25}


def test_a_released_run_is_reused(cli, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for kind in range(15):
        for number, pixels in enumerate(pictures(kind, 4)):  # no compressor's version shows in BMP
            split = ("train", "val", "test")[kind // 5]
            write_image(data / split / f"c{kind}" / f"{number}.bmp", pixels, "BMP")
    shutil.copytree(RELEASE / "run", out)
    net = f"backbone={FIXTURES}/format1/net.py:small"
    recipe = RELEASE / "recipes" / "own.toml"
    result = cli(
        "run", "--dataset", data, "--recipe", recipe, "--set", net, "--out", out, "--device", "cpu"
    )
    assert re.findall(r"\] (\S+) ", result.err) == ["report"]  # too large for a fixture
    assert not (out / "superseded").exists()
    for name, measure in {"accuracy.csv": "accuracy", "hubness.csv": "skewness"}.items():
        before, after = (pd.read_csv(run / name)[measure] for run in (RELEASE / "run", out))
        assert sorted(after) == pytest.approx(sorted(before))


def test_version(cli):
    assert cli("--version").out == f"hubless {__version__}\n"
