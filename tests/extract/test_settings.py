"""The ranges of a training's settings, and the forms in which it is stored."""

import json
import math

import pytest

from hubless.extract.settings import Episodic, Pretraining, Training
from hubless.extract.training.methods import METHODS


def usual_training(method):
    if METHODS[method].episodic:
        return Training("conv4-64", method, "none", shots=1, seed=0, settings=Episodic())
    return Training("conv4-64", method, "none", shots=None, seed=0, settings=Pretraining())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", -1),
        ("lr", 0),
        ("lr", math.inf),
        ("jitter", 1.5),
        ("batch_size", 1),
        ("sizes", [8]),
        ("optimizer", "lion"),
        ("rotation", 2),
    ],
)
def test_a_value_outside_its_range_is_refused(name, value):
    with pytest.raises(ValueError, match=f"^{name} is "):
        Pretraining.checked(**{name: value})


@pytest.mark.parametrize(
    "changes", [{"cycles": 2}, {"schedule": "cosine", "cycle_decay": 0.5}, {"distill": 0.2}]
)
def test_a_setting_that_would_do_nothing_is_refused(changes):
    with pytest.raises(ValueError, match=r"^The setting \w+ has no effect without"):
        Pretraining.checked(**changes)


def test_each_size_needs_its_epochs():
    with pytest.raises(ValueError, match="a number of epochs for each size"):
        Pretraining.checked(sizes=[32, 48], size_epochs=[1])


def test_each_generation_starts_with_the_small_sizes():
    settings = Pretraining(epochs=3, sizes=[32], size_epochs=[2], generations=2)
    assert settings.image_sizes(84) == [32, 32, 84, 32, 32, 84]


def test_cycles_share_out_epochs_that_do_not_divide():
    settings = Pretraining(epochs=7, schedule="cosine", cycles=3)
    assert [settings.cycle(epoch)[1].start for epoch in range(7)] == [0, 0, 0, 3, 3, 5, 5]


@pytest.mark.parametrize("method", METHODS)
def test_the_settings_defaults_are_the_methods_own(method):
    built = usual_training(method).build_method()
    assert (built, built.name) == (METHODS[method](), method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("describe", [Training.as_json, Training.stamp])
def test_a_training_comes_back_from_json(method, describe):
    training = usual_training(method)
    assert Training.from_json(json.loads(json.dumps(describe(training)))) == training


@pytest.mark.parametrize("method", METHODS)
def test_a_training_holds_no_parameter_of_another_method(method):
    everyones = {name for kind in METHODS.values() for name in kind.parameters()}
    held = usual_training(method).as_json()["settings"]
    assert everyones & held.keys() == METHODS[method].parameters().keys()


@pytest.mark.parametrize(
    ("method", "name"),
    [(method, name) for method in METHODS for name in METHODS[method].parameters()],
)
def test_a_methods_parameter_keeps_its_range_as_a_setting(method, name):
    with pytest.raises(ValueError, match=f"^{name} is -1"):
        type(usual_training(method).settings).checked(**{name: -1})


def test_the_order_that_names_the_folders_of_candidates_is_the_released_one():
    names = "deterministic episodes ways queries temperature head_lr_factor alpha per_view epsilon"
    assert [name for name in Episodic.model_fields if name in names.split()] == names.split()
