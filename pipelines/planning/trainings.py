"""From a model's settings to the trainings among which validation chooses."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, cast

from ...analyze.methods.parsing import choices
from ...common.errors import InputError
from ...extract.settings import Training
from ...extract.training.methods import METHODS
from ..recipes.recipe import Recipe, RecipeLayer
from ..recipes.schema import KEYS, TRAINING_SECTIONS, RecipeValues

MOST_TRAININGS = 5000  # zn-paper has under 300 for each seed


@dataclass(frozen=True)
class GridCell:
    """One value from each of the lists that make a recipe's grid."""

    backbone: str
    method: str
    norm: str
    shots: int | None  # None in pre-training
    seed: int

    @property
    def words(self) -> list[str]:
        """What a `when` table may say of this cell."""
        words = [self.backbone, self.method]
        if self.shots:
            words.append(f"{self.shots}shot")
        return words


def spelled_method(text: str) -> tuple[str, RecipeValues]:
    """The name in `Ours=imp(alpha=[1e-5,1e-3])`, and the settings that the rest stands for."""
    [spelling] = choices([text], cast(Any, METHODS))
    [method] = spelling.methods
    section = METHODS[method.name].section
    settings: RecipeValues = {}
    for place in spelling.given:
        _, name = place
        settings[f"{section}.{name}"] = spelling.lists.get(place, [method.settings[name]])
    if spelling.label:
        settings["name"] = spelling.label
    return method.name, settings


def candidates(cell: GridCell, settings: RecipeValues) -> dict[str, Training]:
    """A training for each combination of the lists of settings.

    Each is named by what sets it apart, such as "temperature=32". The only one is named "".
    """
    section = METHODS[cell.method].section
    kind = TRAINING_SECTIONS[section]
    lists = {}
    for name in kind.model_fields:
        key = f"{section}.{name}"
        lists[name] = settings[key] if KEYS[key].takes_list else [settings[key]]
    require_few_trainings(math.prod(len(values) for values in lists.values()))

    trainings: dict[str, Training] = {}
    for combination in itertools.product(*lists.values()):
        chosen = kind.checked(**dict(zip(lists, combination, strict=True)))
        training = Training(**vars(cell), settings=chosen)
        # A list for another method's parameter makes no further candidates.
        read = training.as_json()["settings"]
        varied = [_label(name, read[name]) for name in read if len(lists[name]) > 1]
        trainings.setdefault(",".join(varied), training)
    return trainings


def cut_short(recipe: Recipe, words: list[str], row: str, training: Training) -> str | None:
    """How `--set` has made this training shorter than the recipe's own, if it has."""
    own = replace(recipe, overrides=RecipeLayer()).resolve(words, row)
    for name in ("epochs", "episodes"):
        key = f"{training.settings.section}.{name}"
        if key in own and (value := getattr(training.settings, name)) < min(own[key]):
            return f"trained with {name}={value}, where the recipe has {min(own[key])}"
    return None


def _label(name: str, value: Any) -> str:
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"


def require_few_trainings(count: int) -> None:
    if count > MOST_TRAININGS:
        raise InputError(
            f"The recipe asks for over {MOST_TRAININGS:,} trainings. Shorten its lists."
        )
