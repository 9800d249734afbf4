"""`list`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from ...common.errors import choose

if TYPE_CHECKING:
    from ...analyze.methods.base import Method

_ORDER = "datasets backbones methods norms classifiers reductions recipes preprocessing"


def command(
    kind: Annotated[
        str | None,
        Argument(
            help="datasets, backbones, methods, norms, classifiers, reductions, recipes or "
            "preprocessing."
        ),
    ] = None,
) -> None:
    from ...analyze.methods.classifiers import CLASSIFIERS
    from ...analyze.methods.norms import NORMS
    from ...analyze.methods.reductions import REDUCTIONS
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
        | {"hf:NAME": "a pretrained model from Hugging Face", "timm:NAME": "one from timm"},
        "methods": {
            n: f"{_description(m)}\n  --norm {'|'.join(m.norms)}" for n, m in METHODS.items()
        },
        "recipes": {name: load_recipe(name).resolve([])["description"] for name in SHIPPED},
        "preprocessing": {name: str(entry) for name, entry in PREPROCESSING.items()},
    }
    methods: dict[str, Mapping[str, type[Method]]] = {
        "norms": NORMS,
        "classifiers": CLASSIFIERS,
        "reductions": REDUCTIONS,
    }
    for name in [choose("kind", kind, _ORDER.split())] if kind else _ORDER.split():
        if name in methods:
            rows = [(entry, _description(method)) for entry, method in methods[name].items()]
        else:
            rows = list(registries[name].items())
        printing.table(name.capitalize(), ["name", "what"], rows, left=2)
    if kind and kind.lower() == "recipes":
        print(f"To change one, copy it from {SHIPPED['standard'].parent}")


def _description(method: "type[Method]") -> str:
    from ...analyze.methods.base import Needs, literal

    needs = {
        Needs.MEAN: "the training mean",
        Needs.ROWS: "training features",
        Needs.LABELS: "labelled training features",
        Needs.HEAD: "a meta-trained model",
    }
    marks = [f"Needs {what}." for flag, what in needs.items() if flag in method.needs]
    marks += ["Transductive."] * bool(method.transductive)
    marks += ["Transductive without --bank."] * getattr(method, "uses_bank", False)
    marks += ["Assumes balanced queries."] * getattr(method, "assumes_balance", False)
    lines = [method.summary(), " ".join([*marks, f"({method.citation})" * bool(method.citation)])]
    for key, declared in method.parameters().items():
        grid = f"; tuned over {literal(list(declared.grid))}" * bool(declared.grid)
        lines.append(
            f"  {key}={declared.unset or literal(declared.default)}: {declared.range}{grid}"
        )
    return "\n".join(line.rstrip() for line in lines if line.strip())
