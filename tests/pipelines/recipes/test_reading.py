import re

import pytest

from hubless.pipelines.recipes.reading import load_recipe


def resolved(*overrides, recipe="standard", words=("mini",), row=""):
    return load_recipe(str(recipe), overrides).resolve(words, row)


def test_a_file_overrides_all_of_the_one_that_it_extends(recipe_file):
    path = recipe_file('extends = "standard"\npretrain.epochs = 77')
    assert resolved(recipe=path, words=["glyphs"])["pretrain.epochs"] == [77]  # over [when.glyphs]


def test_a_row_overrides_when_which_overrides_the_top(recipe_file):
    path = recipe_file("rows.a.shots = 4\nwhen.mini.shots = 3\nshots = 2")
    assert resolved(recipe=path, words=["cub"])["shots"] == [2]
    assert resolved(recipe=path)["shots"] == [3]
    assert resolved(recipe=path, row="a")["shots"] == [4]


def test_a_when_of_more_words_overrides_one_of_fewer(recipe_file):
    path = recipe_file('when."mini/resnet12".shots = 4\nwhen.mini.shots = 3')
    assert resolved(recipe=path, words=["mini", "resnet12"])["shots"] == [4]


def test_tags_add_up(recipe_file):
    path = recipe_file('tags = "a"\nrows.r.tags = ["b", "c"]')
    assert resolved(recipe=path, row="r")["tags"] == ["a", "b", "c"]


def test_set_overrides_everything_and_is_printed(cli):
    out = cli("run", "--recipe", "quick", "--set", "shots=4", "--dry-run", "--device", "cpu").out
    assert "with shots=4" in out
    assert "protonet-zn-4shot" in out
    assert "1shot" not in out


@pytest.mark.parametrize("text", ["{},zn", "[{}, zn]", '["{}", "zn"]', '"{}, zn"'])
def test_only_commas_outside_brackets_separate(text):
    norm = "power(beta=[0.5,1])+whiten(shrinkage=[1,5])"
    assert resolved(f"evaluate.norm={text.format(norm)}")["evaluate.norm"] == [norm, "zn"]


@pytest.mark.parametrize(
    ("override", "key", "value"),
    [
        ("meta.lr=.5", "meta.lr", [0.5]),
        ("TUNE=True", "evaluate.tune", True),
        ("evaluate.ways=5,all,5", "evaluate.ways", [5, "all"]),
        ("pretrain.drops=30", "pretrain.drops", (30,)),
        ("pretrain.drops=30,60", "pretrain.drops", (30, 60)),
        ("k=[]", "hubness.k", []),
        ("samples=0", "hubness.samples", None),
        ("size=0,96", "extract.size", [None, 96]),
    ],
)
def test_a_value_is_read_as_it_is_typed(override, key, value):
    assert resolved(override)[key] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[pretrain]\nepoch = 3", "Did you mean 'pretrain.epochs'"),
        ('[meta]\nlr = "fast"', "meta.lr is 'fast'.*valid number"),
        ("[meta]\nlr = nan", "lr is nan"),
        ("[pretrain]\nepochs = 1.5", "valid integer"),
        ("[pretrain]\nepochs = -1", "greater than or equal to 0"),
        ("[evaluate]\nepisodes = true", "whole number"),
        ("[evaluate]\nways = 1", "ways is 1. Give a whole number from 2"),
        ('[evaluate]\nout = "here"', "Unknown setting 'evaluate.out'"),
        ("views = true", "valid integer"),
        ("shots = []", "empty list"),
        ("epochs = 1", "could be pretrain.epochs, meta.epochs"),
        ("[when.tierd]\nshots = 1", "Did you mean 'tiered'"),
        ('backbone = "resnet-12"', "Did you mean 'resnet12'"),
        ('extends = "r.toml"', "extends itself"),
        ("format_version = 3", "Upgrade hubless"),
        ("shots = [1,", "not valid TOML"),
        ('[evaluate]\nnorm = "zscore"', "Unknown normalization"),
        ('[rows.a]\nmethod = "sen"\nnorm = "zn"', "Unknown normalization for sen"),
        ("[rows.a]\nseed = 0\n[rows.b]\npretrain.lr = 1", "Give one a `name`"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, recipe_file, tmp_path, text, message):
    result = cli("run", "--recipe", recipe_file(text), "--out", tmp_path / "o", status=2)
    assert re.search(message, result.err)
    assert not (tmp_path / "o").exists()


def test_set_refuses_a_misspelled_row():
    with pytest.raises(ValueError, match="Did you mean 'protonet'"):
        resolved("rows.protonett.shots=1")
