"""`list`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from ...data.errors import choose

if TYPE_CHECKING:
    pass


def list_(
    kind: Annotated[
        str | None,
        Argument(
            help="datasets, backbones, methods, norms, classifiers, recipes or preprocessing."
        ),
    ] = None,
) -> None:
    """The names that the other commands take."""
    from ...analyze.classifiers import CLASSIFIERS
    from ...analyze.norms import NORMS
    from ...data.images.benchmarks import BENCHMARKS
    from ...extract.backbones import BACKBONES
    from ...extract.preprocessing import PREPROCESSING
    from ...extract.settings import METHODS
    from .. import printing
    from ..recipes.reading import SHIPPED, load_recipe

    registries: dict[str, dict[str, str]] = {
        "datasets": {name: benchmark.title for name, benchmark in BENCHMARKS.items()},
        "backbones": {
            name: f"{entry.size} features, {entry.parameters:,} parameters; {entry.description}"
            for name, entry in BACKBONES.items()
        }
        | {"timm:NAME": "a pretrained model from timm"},
        "methods": {n: f"{m.summary()} --norm {'|'.join(m.norms)}" for n, m in METHODS.items()},
        "norms": NORMS,
        "classifiers": {name: entry.description for name, entry in CLASSIFIERS.items()},
        "recipes": {name: load_recipe(name).resolve([])["description"] for name in SHIPPED},
        "preprocessing": {name: str(entry) for name, entry in PREPROCESSING.items()},
    }
    for name in [choose("kind", kind, registries)] if kind else registries:
        printing.table(name.capitalize(), ["name", "what"], registries[name].items(), left=2)
    if kind and kind.lower() == "recipes":
        print(f"To change one, copy it from {SHIPPED['standard'].parent}")
