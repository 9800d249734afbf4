"""How a method's parameters are declared, checked and shown."""

from dataclasses import dataclass

import numpy as np
import pytest

from hubless.analyze.methods.base import Method, parameter
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.norms import NORMS
from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.common.errors import InputError


@dataclass(frozen=True)
class Example(Method):
    power: float = parameter(1.0, above=0, most=10, grid=(0.5, 1, 2))  # help is optional
    count: int = parameter(3, "How many.", least=1)
    share: float | None = parameter(None, "How much.", least=0, most=1, unset="by shots")
    exact: bool = parameter(False, "Whether it is exact.")


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("power", 10, 10.0),
        ("power", np.float32(0.5), 0.5),
        ("count", 1.0, 1),
        ("count", np.int64(5), 5),
        ("share", 0, 0.0),
        ("share", None, None),
        ("exact", True, True),
    ],
)
def test_a_value_takes_its_parameters_type(key, given, expected):
    value = Example().using({key: given}).settings[key]
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("key", "given", "wanted"),
    [
        ("power", 0, "a number above 0 and at most 10"),
        ("power", 10.5, "a number above 0 and at most 10"),
        ("power", 10**400, "a number above 0 and at most 10"),
        ("power", None, "a number above 0 and at most 10"),
        ("count", 1.5, "a whole number of at least 1"),
        ("count", True, "a whole number of at least 1"),
        ("count", "2", "a whole number of at least 1"),
        ("share", -0.1, "a number of at least 0 and at most 1"),
        ("exact", 1, "True or False"),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_wrong_value_is_refused_with_the_range(key, given, wanted):
    with pytest.raises(InputError) as raised:
        Example().using({key: given})
    assert str(raised.value) == f"example's {key} is {given!r}. Give {wanted}."


def test_the_spelling_leaves_out_what_is_not_settled():
    assert str(Example(power=2)) == "example(power=2,count=3,exact=False)"


@pytest.mark.parametrize("registry", [NORMS, CLASSIFIERS, REDUCTIONS], ids=lambda r: r.what)
def test_list_shows_the_help_of_every_parameter(cli, registry):
    kind = "norms" if registry is NORMS else f"{registry.what}s"
    shown = cli("list", kind).out
    for name, method in registry.items():
        for key, declared in method.parameters().items():
            assert declared.help.endswith("."), f"Give {name}'s {key} a sentence of help."
            assert declared.help in shown
