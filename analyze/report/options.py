"""The options of `report`, `tables` and `figures`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from ...common.errors import InputError, choose
from ...common.options import REQUIRED, AnyCase, Options, as_list, option

Paper = Literal["zn", "simpleshot"]
PAPERS = get_args(Paper)

_PAIRS = "dict, or list of 'A=B'"


def _items(value: Any) -> list[Any]:
    return as_list(value or [])


def _paths(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _field_name(name: str) -> str:
    from .fields import FIELDS  # which needs NumPy, and `--help` doesn't

    return choose("field", name, FIELDS)


def _field_names(value: Any) -> list[str]:
    return [_field_name(str(name)) for name in _items(value)]


def _pairs(value: Any, info: ValidationInfo) -> list[tuple[str, str]]:
    if isinstance(value, Mapping):
        return [(str(left), str(right)) for left, right in value.items()]
    pairs = []
    for text in [value] if isinstance(value, str) else value or []:
        cut = text.find("=", 1)  # a name may itself start with "="
        if cut < 0:
            flag = str(info.field_name).replace("_", "-")
            raise InputError(f"--{flag} {text} has no '='. Write it as A=B.")
        pairs.append((text[:cut], text[cut + 1 :]))
    return pairs


def _of_fields(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(_field_name(name), pattern) for name, pattern in pairs]


FieldNames = Annotated[list[str], BeforeValidator(_field_names)]
Pairs = Annotated[list[tuple[str, str]], BeforeValidator(_pairs)]


class SelectionOptions(Options):
    """Which results are shown, and under which names."""

    folders: Annotated[list[Path], BeforeValidator(_paths), Field(min_length=1)] = option(
        REQUIRED,
        "The folders of stored results: the --out of earlier commands, or of a run.",
        metavar="DIR...",
        argument=True,
        repeated=True,
    )
    only: Annotated[Pairs, AfterValidator(_of_fields)] = option(
        None,
        "Keep only the results whose field matches the pattern, as in shots=1 or norm=none,zn.",
        takes=_PAIRS,
        metavar="FIELD=PATTERN",
        repeated=True,
    )
    name: Pairs = option(
        None,
        "Print a name differently. NORM/CLASSIFIER=NEW names a whole method.",
        takes=_PAIRS,
        metavar="OLD=NEW",
        repeated=True,
    )


class TablesOptions(SelectionOptions):
    """What `tables` was asked."""

    rows: FieldNames = option(
        None, "The fields in the general table's rows, such as features,norm.", comma_list=True
    )
    columns: FieldNames = option(
        None, "The fields in its columns, such as shots or dataset,shots.", comma_list=True
    )
    baseline: str | None = option(None, "Add paired differences from the rows of this name.")
    repeats: Pairs = option(
        None,
        "Pool the feature sets that match the pattern, as repeats of one method.",
        takes=_PAIRS,
        metavar="NAME=PATTERN",
        repeated=True,
    )


class FiguresOptions(SelectionOptions):
    """What `figures` was asked."""

    data: Path | None = option(
        None, "Where the images are, if they have moved. Only the pictures of hubs need them."
    )


class ReportOptions(TablesOptions, FiguresOptions):
    """What `hubless report` was asked."""

    papers: Annotated[list[AnyCase[Paper]], BeforeValidator(_items)] = option(
        None,
        "Add the tables and figures of these papers: zn, simpleshot. A run that reproduces a paper "
        "has them anyway.",
        comma_list=True,
    )
    latex_name: Pairs = option(
        None,
        r"In the LaTeX files, print a name as this LaTeX, as in 'zn=\textsc{Ours}'.",
        takes=_PAIRS,
        metavar="OLD=LATEX",
        repeated=True,
    )
    width: float = option(
        4.75, "The text width in inches that the LaTeX tables must fit.", ge=3, le=20
    )
    out: Path | None = option(
        None, "The folder to write to. By default, `report` in the first folder.", metavar="DIR"
    )
