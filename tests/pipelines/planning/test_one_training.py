"""`train` takes from the recipe what its flags leave open."""

import pytest

from hubless.data.images.dataset import DataSpec
from hubless.pipelines.planning.one_training import single_training

RECIPE = """
method = "imp"
norm = "zn"
shots = [3, 4]
seed = 7
weights = "w.pth"
rows.slow.meta.lr = 0.5
"""


@pytest.fixture
def planned(recipe_file):
    def plan(**given):
        flags = dict.fromkeys(["backbone", "method", "norm", "shots", "seed"]) | given
        training, weights, *_ = single_training(
            DataSpec(), str(recipe_file(RECIPE)), [], flags, None
        )
        return training.method, training.norm, training.shots, training.seed, weights

    return plan


def test_without_flags_the_recipe_decides(planned):
    assert planned() == ("imp", "zn", 3, 7, "w.pth")


def test_what_is_not_read_of_the_recipe_is_noted(planned, log):
    planned()
    assert "shots 3, 4, this takes 3" in log.text
    assert "not meta.lr of the row slow" in log.text


def test_flags_override_the_recipe(planned):
    assert planned(shots=1, seed=0, norm="none") == ("imp", "none", 1, 0, "w.pth")


def test_pretraining_takes_no_shots_norm_or_weights_from_the_recipe(planned):
    assert planned(method="pretrain") == ("pretrain", "none", None, 7, None)
