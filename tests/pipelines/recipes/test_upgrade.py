"""Recipes of format 1, which could set `evaluate.shrinkage`, mean what they meant."""

import pytest
from support import FIXTURES

PRETRAINED = "conv4-64/pretrain"
PROTONET = "conv4-64/protonet-1shot"
SHRUNK = "whiten(shrinkage=2.0)"


@pytest.fixture
def options(plan, recipe_file):
    """Gives the options of each analysis of a recipe of format 1 that extends `standard`."""

    def plan_options(text, *overrides):
        steps = plan(*overrides, recipe=recipe_file(f'extends = "standard"\n{text}'))
        return {name: step.job.get("options") for name, step in steps.items()}

    return plan_options


@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        ("whiten", SHRUNK),
        ("WHITEN()", SHRUNK),
        ("power(beta=[0.5,1])+whiten+l2", f"power(beta=[0.5,1])+{SHRUNK}+l2"),
        ("Ours=whiten", f"Ours={SHRUNK}"),
        ("whiten(shrinkage=5)", "whiten(shrinkage=5)"),
        ("whiten=zn", "whiten=zn"),
    ],
)
def test_the_shrinkage_is_that_of_each_whiten_that_gives_none(options, spelling, meaning):
    found = options(f'evaluate = {{ shrinkage = 2, norm = ["{spelling}"] }}')
    assert found[f"{PRETRAINED}/evaluate"]["norm"] == [meaning]
    assert found[f"{PRETRAINED}/hubness"]["norm"] == [meaning]


def test_a_users_function_called_whiten_is_left_alone(options, tmp_path):
    (tmp_path / "whiten.py").write_text("def whiten(x):\n    return x\n")
    own = f"{tmp_path}/whiten.py:whiten"
    found = options(f'evaluate = {{ shrinkage = 2, norm = "{own}" }}')
    assert found[f"{PRETRAINED}/evaluate"]["norm"] == [own]


def test_it_reaches_the_normalization_of_a_classifier(options):
    found = options('evaluate = { shrinkage = 2, classifier = "whiten/cosine, whitened_cosine" }')
    assert found[f"{PRETRAINED}/evaluate"]["classifier"] == [f"{SHRUNK}/cosine", "whitened_cosine"]


@pytest.mark.parametrize(
    "line", ["shrinkage = 2", "when.mini.evaluate.shrinkage = 2", "rows.pretrain.Shrinkage = 2"]
)
def test_any_table_may_set_it(options, line):
    found = options(f'{line}\nevaluate.norm = "whiten"')
    assert found[f"{PRETRAINED}/evaluate"]["norm"] == [SHRUNK]


def test_it_keeps_to_the_row_that_sets_it(options):
    found = options(
        'rows.protonet.shrinkage = 2\nevaluate = { norm = "whiten", frozen = "whiten" }'
    )
    assert found[f"{PRETRAINED}/evaluate"]["norm"] == ["whiten"]
    assert found[f"{PROTONET}/evaluate"]["norm"] == ["trained", SHRUNK]


def test_it_reaches_a_later_file_and_set(plan, recipe_file):
    recipe_file('extends = "standard"\nshrinkage = 2', "old.toml")
    new = recipe_file('format_version = 2\nextends = "old.toml"\nevaluate.frozen = "whiten"')
    steps = plan("evaluate.norm=whiten", recipe=new)
    assert steps[f"{PRETRAINED}/evaluate"].job["options"]["norm"] == [SHRUNK]
    assert steps[f"{PROTONET}/evaluate"].job["options"]["norm"] == ["trained", SHRUNK]


def test_a_later_file_may_set_it_back(plan, recipe_file):
    recipe_file('shrinkage = 2\nevaluate.norm = "whiten"', "old.toml")
    steps = plan(recipe=recipe_file('extends = "old.toml"\nshrinkage = 5'))
    assert steps[f"{PRETRAINED}/evaluate"].job["options"]["norm"] == ["whiten"]


def test_tuning_still_chooses_it_and_only_hubness_follows_the_key(options):
    text = 'evaluate = { shrinkage = 2, tune = true, norm = "whiten,cs_l2", frozen = "whiten" }'
    found = options(text)
    assert found[f"{PRETRAINED}/evaluate"]["norm"] == ["whiten", "cs_l2"]
    assert found[f"{PRETRAINED}/hubness"]["norm"] == [SHRUNK]
    assert found[f"{PROTONET}/hubness"]["norm"] == ["trained", SHRUNK]


def test_the_present_format_refuses_it_with_the_mend(plan, recipe_file):
    with pytest.raises(ValueError, match=r"whiten\(shrinkage=2\)"):
        plan(recipe=recipe_file("format_version = 2\nevaluate.shrinkage = 2"))


def test_set_refuses_it_with_the_mend(plan):
    with pytest.raises(ValueError, match=r"whiten\(shrinkage=2\)"):
        plan("shrinkage=2")


def test_a_stored_recipe_of_format_2_opens(plan):
    steps = plan(recipe=FIXTURES / "format2" / "recipe.toml")
    assert steps[f"{PRETRAINED}/evaluate"].job["options"]["norm"] == ["cl2n", "whiten(shrinkage=2)"]
    assert steps[f"{PRETRAINED}/hubness"].job["options"] == {"norm": ["zn"], "seed": 3}
