import inspect
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from hubless.common.options import REQUIRED, Count, Device, Options, Several, option, takes
from hubless.pipelines.commands.flags import with_flags


class Example(Options):
    source: str = option(REQUIRED, "What to read.", argument=True)
    shots: Several[Count] = option((1, 5), "The supports of each class.", comma_list=True)
    device: Device = option("auto", "Where it runs.")
    tune: bool = option(False, "Choose the parameters.")
    out: Path | None = option(None, "Where it goes.")


@takes(Example, positional=["source"])
def example(options):
    """Do the work.

    Returns
    -------
    The options.
    """
    return options


def from_flags(*arguments):
    app, seen = typer.Typer(), []
    app.command()(with_flags(Example)(seen.append))
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    return seen[0]


def test_flags_and_keywords_give_the_same_options():
    flags = from_flags("a", "--shots", "2,3", "--shots", "2", "--device", "CPU", "--tune")
    assert flags == example("a", shots=np.array([2, 3]), device="cpu", tune=True)


def test_flags_and_keywords_have_the_same_defaults():
    assert from_flags("a") == example("a")
    assert example("a").shots == [1, 5]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"shots": [1, 0]}, "shots is 0. It should be greater than or equal to 1."),
        ({"shots": []}, "Give at least one value."),
        ({"device": "tpu"}, "device is 'tpu'. It should be 'auto', 'cpu' or 'cuda'."),
    ],
)
def test_a_wrong_value_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        example("a", **keywords)


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="shot"):
        example("a", shot=1)


def test_help_explains_each_parameter():
    assert str(inspect.signature(example)).startswith("(source, *, shots=(1, 5), device='auto'")
    assert "shots : int, or a list of them, default (1, 5)\n    The supports" in example.__doc__
    assert "out : path, optional\n    Where it goes.\n\nReturns" in example.__doc__
