"""The options of the commands that have no class of their own yet."""

from pathlib import Path
from typing import Any

from ...data.features.hints import Hints
from ..methods.parsing import Spelled, parse_norms
from ..methods.training_set import reads_of
from .options import ManySetsOptions, ResultOptions
from .sources import check_base


class Request(ManySetsOptions):
    norms: Any = None
    also: Any = ()
    query_file: Any = None

    @classmethod
    def make(cls, *, norm: Spelled | None, **values: Any) -> "Request":
        norms = parse_norms(norm)
        also = {what for norm in norms or [] for what in reads_of(norm.methods)}
        request = cls.checked(norms=norms, also=also, **values)
        check_base(request)
        return request

    @classmethod
    def of(cls, options: ResultOptions, norm: Spelled | None) -> "Request":
        names = [name for name in ManySetsOptions.declared() if hasattr(options, name)]
        return cls.make(norm=norm, **{name: getattr(options, name) for name in names})

    @property
    def hints(self) -> Hints:
        labels = Path(self.labels) if isinstance(self.labels, str | Path) else None
        return Hints(labels, self.class_split, self.key, self.columns, self.query_file)

    def beside(self, query: object) -> "Request":
        if not isinstance(query, str | Path):
            return self
        return self.model_copy(update={"query_file": Path(query).resolve()})
