import re

import pytest
from support import ROOT

from hubless.analyze.report.papers import _SCHEDULES, published
from hubless.data.images.benchmarks import BENCHMARKS
from hubless.data.images.dataset import DataSpec
from hubless.pipelines.planning.grid import model_plans
from hubless.pipelines.planning.planner import Planner
from hubless.pipelines.planning.selection import select
from hubless.pipelines.recipes.reading import SHIPPED, load_recipe
from hubless.pipelines.recipes.schema import KEYS


def models(recipe="standard", dataset="mini", *overrides):
    return model_plans(load_recipe(str(recipe), overrides), DataSpec(dataset))


def plan(recipe="standard", dataset="mini", *overrides):
    return Planner(DataSpec(dataset), ROOT / "nowhere").plan(models(recipe, dataset, *overrides))


@pytest.mark.parametrize("recipe", SHIPPED)
@pytest.mark.parametrize("dataset", BENCHMARKS)
def test_a_dry_run_needs_no_data_and_writes_nothing(cli, tmp_path, recipe, dataset):
    out = cli(
        "run", "--dataset", dataset, "--recipe", recipe, "--out", tmp_path / "o", "--dry-run"
    ).out
    assert re.search(r"(\d+) of \1 steps to do. Disk space: about", out)
    assert not (tmp_path / "o").exists()


TRAINED = {"ProtoNet+Ring": "ring", "SEN": "sen"}
FROZEN = {"None": "none", "UN": "none", "L2N": "l2", "SimpleShot": "cl2n"}


@pytest.mark.parametrize(("paper", "dataset"), sorted({(key[0], key[2]) for key in published()}))
def test_the_paper_recipes_cover_every_cell_of_their_tables(paper, dataset):
    steps = plan(f"{paper}-paper", dataset)
    cells = [key[1:] for key in published() if (key[0], key[2]) == (paper, dataset)]
    for table, _, backbone, row, measure in cells:
        shots = int(measure[0]) if measure.endswith("-shot") else None
        name, norm = "pretrain", FROZEN.get(row, row.lower())
        if (paper, table) == ("simpleshot", "4"):
            name = f"protonet-{shots}shot"
        elif paper == "zn" and table != "4":
            method = TRAINED.get(row) or row.lower().replace("†", "").replace("+", "-")
            name, norm = f"{method}-{shots or 1}shot", "trained"
        step = steps[f"{backbone}/{name}/{'hubness' if measure[0] == 'k' else 'evaluate'}"]
        options = step.job["options"]
        assert f"table{table}" in step.tags
        assert norm in options["norm"]
        if measure[0] == "k":
            assert int(measure[2:]) in options["k"]
        else:
            assert shots in options["shots"] if shots else options["shots"] is None
            assert options["episodes"] == (2000 if paper == "zn" else 10_000)
    for step in steps.values():
        if training := step.job.get("training"):
            usual = _SCHEDULES[paper, training["method"] == "pretrain"]
            assert all(training["settings"][key] in values for key, values in usual.items())


def test_the_papers_figures_are_all_there():
    assert len(published()) == 2 * (18 + 18 + 6) + 2 * (18 + 22) + 2 * (18 + 18 + 3 + 3) + 48


def test_rows_share_steps_and_embed_only_what_is_read():
    steps = plan("zn-paper")
    assert sum(name.endswith("pretrain/train") for name in steps) == 3
    extract = steps["resnet12/imp-zn-5shot/extract"]
    assert [p.rpartition("=")[2] for p in extract.parents] == ["16", "32", "64", "128", "256"]
    assert extract.job["splits"] == ["val", "test"]
    assert "resnet12/pretrain/extract" not in steps
    assert steps["conv4-64/pretrain/extract"].job["splits"] == ["train", "val", "test"]


def test_only_runs_a_part_and_the_cheapest_table_is_first():
    steps = plan("zn-paper")
    table4 = [step.name for step in select(steps, ["table4"])]
    assert table4 == [
        f"conv4-64/pretrain/{kind}" for kind in ("train", "extract", "evaluate", "hubness")
    ]
    order = [step.name for step in select(steps, [])]
    assert order[:4] == table4
    assert order.index("conv4-64/sen-5shot/evaluate") < order.index("resnet12/pretrain/train")
    assert {step.name.split("/")[0] for step in select(steps, ["resnet12/*"])} == {"resnet12"}
    with pytest.raises(ValueError, match="Did you mean 'table"):
        select(steps, ["tabel4"])


@pytest.mark.parametrize(
    ("override", "changed"),
    [
        ("evaluate.episodes=7", r".*/(evaluate|auto)"),
        ("hubness.k=10", r".*/hubness"),
        ("meta.lr=0.5", r".*protonet.*"),
        ("pretrain.epochs=7", r".*"),
        ("meta.alpha=0.5", "nothing"),
        ("pretrain.gpus=4", "nothing"),
    ],
)
def test_a_setting_changes_exactly_the_steps_that_depend_on_it(override, changed):
    before, after = plan(), plan("standard", "mini", override)
    for name, step in before.items():
        assert (step.key != after[name].key) == bool(re.fullmatch(changed, name)), name


def test_a_users_code_is_keyed_by_content_with_its_helpers(tmp_path):
    (tmp_path / "mine.py").write_text("def f(x):\n    import helper\n    return helper.g(x)\n")
    keys = []
    for power in (1, 2):
        (tmp_path / "helper.py").write_text(f"def g(x):\n    return x ** {power}\n")
        keys.append(
            plan("standard", "mini", f"evaluate.norm={tmp_path}/mine.py:f")[
                "conv4-64/pretrain/evaluate"
            ].key
        )
    assert keys[0] != keys[1]


def test_later_layers_win_and_lists_make_a_grid(cli, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'extends = "standard"\nshots = [2, 3]\nseed = [0, 1]\n[pretrain]\nepochs = 77\n'
    )
    found = models(path, "glyphs")
    assert found[0].first.settings.epochs == 77  # over standard's [when.glyphs]
    assert len(found) == 2 + 2 * 2 * 2
    out = cli("run", "--recipe", path, "--set", "shots=4", "--dry-run").out
    assert "with shots=4" in out
    assert "protonet-zn-4shot-seed1" in out
    assert "2shot" not in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[pretrain]\nepoch = 3", "Did you mean 'pretrain.epochs'"),
        ('[meta]\nlr = "fast"', "meta.lr is 'fast'.*valid number"),
        ("[pretrain]\nepochs = 1.5", "valid integer"),
        ("[pretrain]\nepochs = -1", "epochs is -1"),
        ("epochs = 1", "could be pretrain.epochs, meta.epochs"),
        ("[when.tierd]\nshots = 1", "Did you mean 'tiered'"),
        ('backbone = "resnet-12"', "Did you mean 'resnet12'"),
        ('extends = "r.toml"', "extends itself"),
        ("shots = [1,", "not valid TOML"),
        ('[evaluate]\nnorm = "zscore"', "Unknown normalization"),
        ('[rows.a]\nmethod = "sen"\nnorm = "zn"', "Unknown normalization for sen"),
        ("[rows.a]\nseed = 0\n[rows.b]\npretrain.lr = 1", "Give one a `name`"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    assert re.search(
        message, cli("run", "--recipe", tmp_path / "r.toml", "--out", tmp_path / "o", status=2).err
    )
    assert not (tmp_path / "o").exists()


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "recipes.md").read_text()
    assert [key for key in KEYS if f"`{key.rpartition('.')[2]}`" not in page] == []
