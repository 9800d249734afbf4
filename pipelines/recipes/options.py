"""The options of the commands that read a recipe."""

from ...common.options import Options, option


class RecipeOptions(Options):
    """Which recipe is read, and what is changed in it."""

    recipe: str = option(
        "standard", "A recipe's file, or a name from `hubless list recipes`.", metavar="NAME|FILE"
    )
    set: list[str] = option(
        (), "Override a setting of the recipe.", metavar="KEY=VALUE", repeated=True
    )
