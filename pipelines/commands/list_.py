"""`hubless list`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from ...common.errors import choose
from ...common.options import Options, option
from .flags import with_flags

if TYPE_CHECKING:
    from ...analyze.methods.base import Method

Descriptions = dict[str, str]  # from each name to what it is


def _datasets() -> Descriptions:
    from ...data.images.benchmarks import BENCHMARKS

    return {name: benchmark.title for name, benchmark in BENCHMARKS.items()}


def _backbones() -> Descriptions:
    from ...extract.backbones import BACKBONES

    built_in = {
        name: f"{entry.size} features, {entry.parameters:,} parameters; {entry.description}"
        for name, entry in BACKBONES.items()
    }
    return built_in | {
        "hf:NAME": "a pretrained model from Hugging Face",
        "timm:NAME": "a pretrained model from timm",
    }


def _training_methods() -> Descriptions:
    from ...extract.training.methods import METHODS

    return {
        name: f"{_describe(method)}\n  --norm {'|'.join(method.norms)}"
        for name, method in METHODS.items()
    }


def _norms() -> Descriptions:
    from ...analyze.methods.norms import NORMS

    return _describe_each(NORMS)


def _classifiers() -> Descriptions:
    from ...analyze.methods.classifiers import CLASSIFIERS

    return _describe_each(CLASSIFIERS)


def _reductions() -> Descriptions:
    from ...analyze.methods.reductions import REDUCTIONS

    return _describe_each(REDUCTIONS)


def _recipes() -> Descriptions:
    from ..recipes.reading import SHIPPED, load_recipe

    return {name: load_recipe(name).resolve([])["description"] for name in SHIPPED}


def _preprocessing() -> Descriptions:
    from ...extract.preprocessing import PREPROCESSING

    return {name: str(entry) for name, entry in PREPROCESSING.items()}


_KINDS: dict[str, Callable[[], Descriptions]] = {
    "datasets": _datasets,
    "backbones": _backbones,
    "methods": _training_methods,
    "norms": _norms,
    "classifiers": _classifiers,
    "reductions": _reductions,
    "recipes": _recipes,
    "preprocessing": _preprocessing,
}


class ListOptions(Options):
    """What `list` was asked."""

    kind: Annotated[str, AfterValidator(lambda kind: choose("kind", kind, _KINDS))] | None = option(
        None,
        f"One of {', '.join(_KINDS)}. By default, all are listed.",
        metavar="[KIND]",
        argument=True,
    )


@with_flags(ListOptions)
def command(options: ListOptions) -> None:
    from .. import printing

    for kind in [options.kind] if options.kind else _KINDS:
        printing.table(kind.capitalize(), ["name", "what"], _KINDS[kind]().items(), left=2)
    if options.kind == "recipes":
        from ..recipes.reading import SHIPPED

        print(f"To change one, copy it from {SHIPPED['standard'].parent}")


def _describe_each(registry: "Mapping[str, type[Method]]") -> Descriptions:
    return {name: _describe(method) for name, method in registry.items()}


def _describe(method: "type[Method]") -> str:
    """A method's summary, then its notes and citation, then two lines for each parameter."""
    from ...analyze.methods.base import literal

    lines = [method.summary()]
    notes = method.notes()
    if method.citation:
        notes.append(f"({method.citation})")
    if notes:
        lines.append(" ".join(notes))
    for name, declared in method.parameters().items():
        line = f"  {name}={declared.unset or literal(declared.default)}: {declared.range}"
        if declared.grid:
            line += f"; tuned over {literal(list(declared.grid))}"
        lines.append(line)
        if declared.help:
            lines.append(f"    {declared.help}")
    return "\n".join(lines)
