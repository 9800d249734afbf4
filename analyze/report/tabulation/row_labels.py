"""What is printed before the numbers of each row of a general table."""

from collections.abc import Sequence

from ...results.grouping import grouped
from ...results.records import Record
from ..papers import has_head
from ..results import Results
from ..titles import joined
from .table import Row, Table

METHOD = "Method"
_MODEL_FIELDS = ("features", "network")
_METHOD_FIELDS = ("norm", "classifier")
_HEADS = {"features": "Features", "norm": "Normalization", "val_shots": "Validation shots"}


def name_rows(table: Table, fields: Sequence[str], results: Results, one_column: bool) -> None:
    """Label the rows, which have their `fields`, in one column or in one for each field."""
    has_whole_method = all(part in fields or part not in results.shown for part in _METHOD_FIELDS)
    for row in table.rows:
        if has_whole_method and "norm" in fields:
            row.fields[METHOD] = results.method(row.records[0])
        bases = dict.fromkeys(results.show(record.base) for record in row.records if record.base)
        row.fields.setdefault("base", joined(*bases) or None)
    if one_column:
        table.label_heads = [METHOD]
        for rows in table.sections.values():
            _in_one_column(rows, table, results)
        return
    table.label_heads = [_HEADS.get(f, f.replace("_", " ").capitalize()) for f in fields]
    if len(fields) == 1 and fields[0] in _METHOD_FIELDS:
        table.label_heads = [METHOD]
    for row in table.rows:
        row.labels = [row.fields[field] for field in fields]


def _in_one_column(rows: list[Row], table: Table, results: Results) -> None:
    """A row names its method. Where the models differ, they head groups of rows, or label them."""
    has_several_models = len(set(map(_model, table.rows))) > 1
    has_several_methods = len(set(map(_method, table.rows))) > 1
    by_model = grouped(rows, _model)
    if (has_several_models and not has_several_methods) or not _method(rows[0]):
        for row in rows:
            row.labels = [_model(row) or _method(row)]
        return
    for row in rows:
        row.labels = [_method(row)]
        # A block that is headed by its only model's name needs no second heading.
        is_named = len(by_model) == 1 and _model(row) == results.data_name(row.records[0])
        if has_several_models and not is_named:
            row.group = _model(row)
    _gather_meta_trained([own[0] for own in by_model.values() if len(own) == 1], results)


def _gather_meta_trained(lone_rows: list[Row], results: Results) -> None:
    """A meta-trained model is its own method, so those of one backbone share a heading."""

    def backbone(record: Record) -> str:
        return results.show(record.provenance.get("backbone", ""))

    trained = [row for row in lone_rows if row.group and has_head(row.records[0])]
    for name, rows in grouped(trained, lambda row: backbone(row.records[0])).items():
        if len(set(map(_method, rows))) == len(rows) > 1:
            for row in rows:
                row.group = joined(name, "meta-trained")


def _model(row: Row) -> str:
    return joined(*(row.fields.get(field) for field in _MODEL_FIELDS))


def _method(row: Row) -> str:
    return row.fields.get(METHOD) or joined(*(row.fields.get(part) for part in _METHOD_FIELDS))
