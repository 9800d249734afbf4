"""The options that say which tasks are scored."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ...common.errors import InputError, choose
from ...common.options import AnyCase, Count, Options, Seed, Several, option
from . import PROTOCOLS


def _or_else(advice: str) -> WrapValidator:
    """Give this advice for a wrong value, where pydantic would describe only one alternative."""

    def validate(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise ValueError(advice) from None

    return WrapValidator(validate)


def _concentration_or_word(value: Any) -> Any:
    text = str(value).lower()
    if text in ("none", "inf", "balanced"):
        return "balanced"
    return text if isinstance(value, bool) else value  # pydantic would read True as 1


Ways = Annotated[
    AnyCase[Annotated[int, Field(ge=2, le=1_000_000)] | Literal["all"]],
    _or_else("Give a whole number from 2 to 1,000,000, or `all`"),
]
Shots = Annotated[Count, _or_else("Give a whole number from 1 to 1,000,000")]
ValShots = Annotated[
    AnyCase[Annotated[int, Field(ge=0, le=1_000_000)] | Literal["all"]],
    _or_else("Give a whole number from 0 to 1,000,000, or `all`"),
]
Concentration = Annotated[
    Annotated[float, Field(ge=0.05, le=1_000_000)] | Literal["balanced"],
    BeforeValidator(_concentration_or_word),
    _or_else(
        "Give a number from 0.05 to 1,000,000, where 2 is usual and lower is more uneven, or "
        "`balanced`"
    ),
]
ProtocolName = Annotated[str, AfterValidator(lambda name: choose("protocol", name, PROTOCOLS))]


class ProtocolOptions(Options):
    """Which tasks are scored. Each protocol follows those of the options that concern it."""

    protocol: ProtocolName | None = option(
        None,
        "How tasks are drawn. By default, as episodes, unless the file marks its own supports. "
        "train-test draws supports of every class from the train split, and scores the whole test "
        "split. meta-dataset varies the ways and shots.",
        metavar="|".join(PROTOCOLS),
    )
    ways: Several[Ways] | None = option(
        None,
        "The number of classes in an episode, or all. By default, 5.",
        takes="int or 'all', or a list of them",
        comma_list=True,
    )
    shots: Several[Shots] | None = option(
        None,
        "The number of supports of each class. By default, 1 and 5, and under train-test those of "
        "1, 2, 4, 8 and 16 that every class has.",
        comma_list=True,
    )
    val_shots: ValShots | None = option(
        None,
        "Under train-test, how many further labels of each class --tune and `auto` may use, or "
        "all. By default they use none, and cross-validate on the supports.",
        takes="int or 'all'",
        metavar="N|all",
    )
    queries: Count = option(15, "The number of queries of each class in an episode.")
    dirichlet: Several[Concentration] | None = option(
        None,
        "Give the classes unequal shares of the queries, drawn with this concentration: 2 is "
        "usual, and lower is more uneven.",
        takes="float or 'balanced', or a list of them",
        comma_list=True,
    )
    episodes: Count | None = option(
        None,
        "The number of episodes or draws. By default, 10,000, or 100 under train-test, or 600 "
        "under meta-dataset.",
    )
    seed: Seed = option(0, "The seed that the episodes are drawn with.")
    disjoint: bool = option(False, "Also estimate the accuracy from episodes that share no image.")
    drop_small_classes: bool = option(False, "Leave out classes that are too small for an episode.")
    episodes_from: Path | None = option(
        None, "Score the tasks in this file, and draw none.", metavar="FILE.npz"
    )

    @property
    def concentrations(self) -> list[float | None]:
        """The values of --dirichlet, in which None stands for balanced episodes."""
        return [None if c == "balanced" else float(c) for c in self.dirichlet or ["balanced"]]

    @model_validator(mode="after")
    def _refuse_clashes(self) -> Self:
        if self.episodes_from and (self.ways or self.shots or self.dirichlet):
            raise InputError(
                "--episodes-from fixes the ways, the shots and the queries. Leave out --ways, "
                "--shots and --dirichlet."
            )
        if self.disjoint and None not in self.concentrations:
            raise InputError("--disjoint draws balanced episodes. Leave it or --dirichlet out.")
        return self
