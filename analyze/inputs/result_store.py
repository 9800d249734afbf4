"""Where a command finds and stores the results of one loaded split."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ...common.storage import fingerprint
from ...data.features.featureset import FeatureSet
from ...data.images.places import without_paths
from ..methods.base import Method, literal
from ..methods.spelling import Spelling
from ..results.caveats import Caveats
from ..results.identity import (
    Identity,
    Input,
    MethodIdentity,
    SearchSetup,
    TaskSet,
    code_fingerprint,
)
from ..results.records import Accuracy, Chosen, RanStep, Record
from ..results.store import SplitRecords, claim_name
from .sources import OF_BASE, LoadedSplit

R = TypeVar("R", bound=Record)

# The inputs that come from the feature set or from --base. A head is part of the content.
_OTHER_SPLITS = ("mean", "train", "val", "base val")
_FEWEST_FOR_AN_EDGE = 3  # of two values, either is at an edge


class ResultStore:
    """Gives each result its identity, finds it if it is stored, and stores it if it is new.

    Without --out, nothing is found or stored, and no features are hashed, as that takes time.
    """

    def __init__(self, loaded: LoadedSplit) -> None:
        self._loaded = loaded
        self._has_base = loaded.options.base is not None
        self._all_reads: set[str] = set()
        self._asked: dict[str, Mapping[str, Spelling]] = {}  # by the identity's key

    def identify(
        self,
        parts: Mapping[str, Spelling],
        protocol: TaskSet | SearchSetup,
        *,
        tuned: Collection[str] = (),
        reads: Collection[str] = (),
        inputs: Mapping[str, Input] | None = None,
        val_shots: int | str | None = None,
        settings: Mapping[str, Any],
    ) -> Identity:
        """The identity of a method's result. Stored results that contradict it are superseded.

        `reads` is what the method reads of the feature set or of --base, and `inputs` is what it
        reads elsewhere. `settings` are JSON values for all else that decides the numbers.
        """
        self._all_reads.update(reads)
        uses_base = parts["norm"].has_user_code or not OF_BASE.isdisjoint(reads)
        inputs = dict(inputs or {})
        if self._stored:
            inputs |= {
                role: self._input(role, self._has_base) for role in _OTHER_SPLITS if role in reads
            }
        identity = Identity(
            features=self._name,
            split=self._loaded.split_name,
            content=self._content if self._stored else "",
            dataset_name=self._dataset_name,
            methods={part: _identify(method, part in tuned) for part, method in parts.items()},
            protocol=protocol,
            base=self._base_name if self._has_base and uses_base else None,
            val_shots=val_shots,
            inputs=inputs,
            settings=dict(settings),
        )
        if self._stored:
            self._stored.supersede(identity.meanings)
        self._asked[identity.key] = parts
        return identity

    def name_of(self, name: str, file: Path | None, content: str) -> str:
        """The name of an input within --out, where no other file has it. `content` is its hash.

        A name that the user gave stays as it is, so that it can stand for a newer file.
        """
        out = self._loaded.options.out
        if out is None or file is None or not _is_named(file, name):
            return name
        return claim_name(out, name, file, content)

    def name_of_set(self, features: FeatureSet, split: str) -> str:
        """The same for a feature set, of which this split is read."""
        if self._loaded.options.out is None:
            return features.name
        return self.name_of(features.name, _named_file(features), features[split].fingerprint)

    def find(self, kind: type[R], identity: Identity) -> R | None:
        """The stored result of this identity, if there is one that can be reused."""
        # Nothing can tell for sure whether a user's function, or what it calls, has changed.
        if self._stored is None or identity.has_user_code:
            return None
        record = self._stored.find(identity)
        return record if isinstance(record, kind) else None

    def save(
        self,
        kind: type[R],
        identity: Identity,
        *,
        ran: Mapping[str, Sequence[Method]],
        caveats: Caveats,
        chosen: Chosen | None = None,
        **fields: Any,
    ) -> R:
        """Make a record from the methods that `ran` and its other fields, and store it."""
        steps = {part: [_as_ran(method) for method in methods] for part, methods in ran.items()}
        if chosen and chosen.candidates > 1:
            asked = self._asked[identity.key]
            tuned = [part for part, method in identity.methods.items() if method.tuned]
            at_edge = [text for part in tuned for text in _at_edge(asked[part], ran[part])]
            caveats = replace(caveats, at_edge=tuple(at_edge))
        caveats = caveats.with_provenance(self._loaded.features.provenance)
        if kind is not Accuracy:  # a search doesn't claim to be few-shot
            caveats = replace(caveats, may_have_seen_classes=None)
        record = kind(
            identity=identity, ran=steps, caveats=caveats, chosen=chosen, **self._images, **fields
        )
        if self._stored:
            self._stored.add(record)
        return record

    def note_unused_base(self) -> None:
        """Warn if no result that has been identified reads --base."""
        self._loaded.note_unused_base(self._all_reads)

    @cached_property
    def _stored(self) -> SplitRecords | None:
        """The folder's records, less those whose features or other splits have since changed."""
        loaded = self._loaded
        if loaded.options.out is None:
            return None
        stored = SplitRecords(loaded.options.out, self._name, loaded.split_name)
        stored.supersede({f"the {loaded.split_name} split": self._content})
        current: dict[str, str | None] = {}
        for identity in stored.identities:
            of_base = identity.base is not None
            if of_base and not self._has_base:  # so it can't be checked
                continue
            for role in identity.inputs.keys() & _OTHER_SPLITS:
                read = self._input(role, of_base)
                current[read.title(role)] = read.fingerprint
        stored.supersede(current)
        return stored

    @cached_property
    def _name(self) -> str:
        features = self._loaded.features
        if self._loaded.options.out is None:
            return features.name
        return self.name_of(features.name, _named_file(features), self._content)

    @cached_property
    def _base_name(self) -> str:
        base = self._loaded.base
        if self._loaded.options.out is None:
            return base.name
        return self.name_of(base.name, _named_file(base), fingerprint(base.train_mean))

    @cached_property
    def _content(self) -> str:
        head = self._loaded.features.head
        return fingerprint(self._loaded.split.fingerprint, head.as_json() if head else None)

    @cached_property
    def _dataset_name(self) -> str | None:
        """A feature set stays the data set that an earlier command said it was."""
        earlier = (
            [identity.dataset_name for identity in self._stored.identities] if self._stored else []
        )
        return next(filter(None, [self._loaded.dataset_name, *earlier]), None)

    @cached_property
    def _images(self) -> dict[str, Any]:
        """The fields that say which images a result is of."""
        split = self._loaded.split
        return {
            "provenance": without_paths(self._loaded.features.provenance),
            "labelling": fingerprint(len(split) if split.labels is None else split.codes),
            "ids_key": None if split.ids is None else fingerprint(split.ids),
        }

    def _input(self, role: str, of_base: bool) -> Input:
        loaded = self._loaded
        source = f"--base {self._base_name}" if of_base and role != "val" else self._name
        if role in ("val", "base val"):
            split = loaded.validation(role)
            return Input(source, None if split is None else split.fingerprint)
        training = loaded.training if of_base == self._has_base else loaded.training_of(of_base)
        return Input(source, training.fingerprint(role))


def _is_named(file: Path, name: str) -> bool:
    return file.absolute().as_posix().endswith(f"/{name}")


def _named_file(features: FeatureSet) -> Path | None:
    """The file that a feature set is called after, if it is."""
    return next((file for file in features.files if _is_named(file, features.name)), None)


def _at_edge(asked: Spelling, ran: Sequence[Method]) -> list[str]:
    """The chosen values beyond which nothing was tried, though the parameter's range goes on."""
    if asked.auto:
        asked = Spelling(tuple(ran))
    tried = dict(asked.lists)
    for grid in asked.grids():
        tried |= grid
    found = []
    for (position, name), values in tried.items():
        numbers = [value for value in values if type(value) in (int, float)]
        if len(numbers) < _FEWEST_FOR_AN_EDGE or position >= len(ran):
            continue
        value, declared = ran[position].settings.get(name), ran[position].parameters().get(name)
        limits = (declared.least, declared.most) if declared else ()
        if value in (min(numbers), max(numbers)) and value not in limits:
            found.append(f"{name}={literal(value)}")
    return found


def _identify(spelling: Spelling, tuned: bool) -> MethodIdentity:
    defined = spelling
    if tuned:  # it is then defined by its candidates
        for grid in spelling.grids():
            defined = replace(defined, lists={**defined.lists, **grid})
    return MethodIdentity(
        name=spelling.name,
        steps=tuple(method.name for method in spelling.methods),
        definition=defined.definition,
        code=code_fingerprint([method.code for method in spelling.methods if method.code]),
        tuned=tuned,
    )


def _as_ran(method: Method) -> RanStep:
    """A user's function may take any argument, and those that JSON can't hold are kept as text."""
    settings = {
        name: value if isinstance(value, bool | int | float | str | None) else repr(value)
        for name, value in method.settings.items()
    }
    return RanStep(method.name, settings)
