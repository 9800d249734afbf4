"""A recipe: layers of settings, each of which overrides those before it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...extract.training.methods import DEFAULT_METHOD
from . import upgrade
from .schema import DEFAULTS, RecipeValues


@dataclass
class RecipeLayer:
    """What one file sets, or what `--set` does."""

    path: Path | None = None  # of its file
    top: RecipeValues = field(default_factory=dict)
    when: dict[str, RecipeValues] = field(default_factory=dict)  # by words such as tiered/resnet12
    rows: dict[str, RecipeValues] = field(default_factory=dict)

    @property
    def keys_set(self) -> list[str]:
        tables = [self.top, *self.when.values(), *self.rows.values()]
        return [key for table in tables for key in table]

    def tables_for(self, words: Collection[str], row: str) -> Iterator[RecipeValues]:
        """The tables that apply, from the most general to the most particular."""
        yield self.top
        for condition in sorted(self.when, key=lambda text: text.count("/")):
            if set(condition.split("/")) <= {*words, row}:
                yield self.when[condition]
        yield self.rows.get(row, {})


@dataclass(frozen=True)
class Recipe:
    name: str
    files: list[RecipeLayer]  # each extends the one before it
    overrides: RecipeLayer  # those of `--set`

    @property
    def layers(self) -> list[RecipeLayer]:
        return [*self.files, self.overrides]

    @property
    def rows(self) -> list[str]:
        """The names of its rows. A recipe without any has one, for pre-training."""
        names = [name for layer in self.layers for name in layer.rows]
        return list(dict.fromkeys(names)) or [DEFAULT_METHOD]

    def resolve(self, words: Collection[str], row: str = "") -> RecipeValues:
        """The value of every key, for a model of this row that these words describe."""
        settings = dict(DEFAULTS)
        tags = []  # unlike other values, these add up
        for layer in self.layers:
            for table in layer.tables_for(words, row):
                settings |= table
                tags += table.get("tags", [])
        return upgrade.upgraded(settings | {"tags": tags}, words)
