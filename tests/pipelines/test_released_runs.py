"""What the releases planned and ran. Their own code made these fixtures: never rewrite them."""

import json
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from support import FIXTURES, pictures, write_image

from hubless.analyze.results.store import record_files
from hubless.common.storage import fingerprint
from hubless.extract.settings import Pretraining
from hubless.pipelines.recipes.reading import SHIPPED

LAST = FIXTURES / "release-0ce9162"
# For each case, one hash of the keys of its trainings, extractions and joins.
HASHES = json.loads((LAST / "keys.json").read_text())


def costly_keys(steps):
    kinds = ("train", "extract", "join")
    return {name: step.key for name, step in steps.items() if step.kind in kinds}


@pytest.mark.parametrize("recipe", HASHES["recipes"])
def test_a_released_recipe_keeps_its_trainings_and_features(plan, recipe):
    for dataset, released in HASHES["recipes"][recipe].items():
        steps = plan(recipe=FIXTURES / recipe, dataset=dataset)
        assert fingerprint(costly_keys(steps)) == released, dataset


@pytest.mark.parametrize("overrides", HASHES["overrides"])
def test_released_overrides_keep_their_trainings_and_features(
    plan, overrides, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_bytes(b"def f(x, y=None):\n    return x\n")
    steps = plan(*overrides.split(), recipe=LAST / "recipes/standard.toml")
    assert fingerprint(costly_keys(steps)) == HASHES["overrides"][overrides]


@pytest.mark.parametrize("released", sorted(LAST.glob("recipes/*")), ids=lambda path: path.stem)
def test_a_shipped_recipe_only_gains_trainings_and_features(plan, released):
    for dataset in ("mini", "tiered", "glyphs"):
        before = costly_keys(plan(recipe=released, dataset=dataset))
        now = costly_keys(plan(recipe=SHIPPED[released.stem], dataset=dataset))
        assert before.items() <= now.items(), dataset


def test_a_later_setting_counts_only_when_it_is_changed(models):
    class Later(Pretraining):
        novelty: float = 0.5

    training = models()[0].first

    def stamp(novelty):
        return replace(training, settings=Later(**vars(training.settings), novelty=novelty)).stamp()

    assert stamp(0.5) == training.stamp()
    assert stamp(0.25)["settings"] == training.stamp()["settings"] | {"novelty": 0.25}


@pytest.mark.parametrize(
    ("release", "recipe"), [("release-0.1", "recipes/own.toml"), ("release-0ce9162", "recipe.toml")]
)
def test_a_released_run_is_reused(cli, tmp_path, release, recipe):
    data = tmp_path / "data"
    for kind in range(15):
        split = ("train", "val", "test")[kind // 5]
        for number, pixels in enumerate(pictures(kind, 4)):  # no compressor's version shows in BMP
            write_image(data / split / f"c{kind}" / f"{number}.bmp", pixels, "BMP")
    released = FIXTURES / release / "run"
    out = shutil.copytree(released, tmp_path / "out")
    flags = ["--dataset", data, "--recipe", FIXTURES / release / recipe, "--device", "cpu"]
    result = cli("run", *flags, "--set", f"backbone={LAST}/net.py:small", "--out", out)

    steps_run = re.findall(r"\] (\S+) ", result.err)
    assert {name.rpartition("/")[2] for name in steps_run} <= {"evaluate", "hubness", "report"}
    for name, measure in {"accuracy.csv": "accuracy", "hubness.csv": "skewness"}.items():
        before = pd.read_csv(released / name)[measure]
        assert sorted(pd.read_csv(out / name)[measure]) == pytest.approx(sorted(before))
    # What `hubless report` finds in the folder has no result twice either.
    assert len(list(record_files(out))) == len(list(record_files(released)))
