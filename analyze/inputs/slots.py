"""Giving each result of a feature set its identity, and finding it if it is stored."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from ...common.storage import fingerprint
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from ..results import identity
from ..results.records import Record
from ..results.store import Slot, Store
from .sources import OF_BASE, LoadedSplit


class Slots:
    """The first one that is made also supersedes the stored results whose inputs have changed."""

    def __init__(self, subject: LoadedSplit) -> None:
        self.subject, self.features, self.request = subject, subject.features, subject.request
        self.reads: set[str] = set()  # by any result so far

    def _fingerprint(self, what: str, of_base: bool) -> str | None:
        if what.endswith("val"):
            split = self.subject.validation(what)
            return None if split is None else split.fingerprint
        same = of_base == (self.request.base is not None)
        return (self.subject.training if same else self.subject.training_of(of_base)).fingerprint(
            what
        )

    @cached_property
    def _facts(self) -> dict[str, Any]:
        split, head, stored = self.subject.split, self.features.head, self.request.out is not None
        labelling = split.codes if split.labels is not None else len(split)
        return {
            "features": self.features.name,
            "split": self.request.split,
            "provenance": self.features.provenance,
            # Only stored results need the content's, and hashing takes time.
            "content": fingerprint(split.fingerprint, head and head.as_json()) if stored else "",
            "labelling": fingerprint(labelling),
            "ids_key": None if split.ids is None else fingerprint(split.ids),
            "dataset_name": self.request.dataset_names.get(self.features.name),
        }

    @cached_property
    def _store(self) -> Store | None:
        if self.request.out is None:
            return None

        def change(record: Record) -> str | None:
            if record.base is not None and (
                self.request.base is None or record.base != self.subject.base.name
            ):
                return None  # its base isn't at hand
            return identity.changed_input(
                record, lambda what: self._fingerprint(what, bool(record.base))
            )

        store = Store(
            self.request.out, self.features.name, self.request.split, self._facts["content"]
        )
        store.supersede(change)
        return store

    def make(
        self,
        kind: type[Record],
        parts: Mapping[str, Spelling],
        question: Any,
        inputs: Any,
        reads: Collection[str] | None = None,
        tuned: Sequence[str] = (),
    ) -> Slot:
        """`question` tells a result from others that stay; `inputs` from those it replaces.

        `parts` are its methods by their fields, and `reads` what they read, if not the usual.
        """
        norm, store, has_base = parts["norm"], self._store, self.request.base is not None
        reads = reads_of(norm.methods) if reads is None else reads
        self.reads |= {*reads}
        with_base = has_base and (norm.has_user_code or bool(OF_BASE & {*reads}))
        fields = self._facts | {
            **{part: choice.name for part, choice in parts.items()},
            "norm_kind": norm.kind,
            "shrinkage": None if "norm" in tuned else norm.setting("shrinkage"),
            "base": self.subject.base.name if with_base else None,
            "definitions": {p: identity.definition(c, p in tuned) for p, c in parts.items()},
            "methods": {part: identity.described(choice.methods) for part, choice in parts.items()},
            "tuned": list(tuned),
            "reads": {what: self._fingerprint(what, has_base) for what in sorted(reads) if store},
        }
        if store and not fields["dataset_name"]:  # it stays the data set that it was said to be
            names = (record.dataset_name for record in store.stored.values())
            fields["dataset_name"] = next(filter(None, names), None)
        fields["key"] = identity.key_of(fields, question, inputs)
        if store is None:
            return Slot(fields)
        store.supersede(lambda record: identity.redefined(record, fields))
        path = store.path(kind.kind, identity.question_of(fields, question))
        stored = store.stored.get(path)
        # Nothing can tell for sure whether a user's function, or what it calls, has changed.
        reusable = (
            stored
            and stored.key == fields["key"]
            and not any(c.has_user_code for c in parts.values())
        )
        return Slot(fields, store, path, stored if reusable else None)
