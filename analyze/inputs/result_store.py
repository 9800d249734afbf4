"""Where a command finds and stores the results of one loaded split."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from ..methods.base import Method
from ..methods.spelling import Spelling
from ..results.identity import TaskSet, described
from ..results.records import Accuracy, Caveats, Chosen, Record
from ..results.store import Slot
from .slots import Slots
from .sources import LoadedSplit

R = TypeVar("R", bound=Record)
Identity = Slot


class ResultStore:
    """Gives each result its identity, finds it if it is stored, and stores it if it is new."""

    def __init__(self, loaded: LoadedSplit) -> None:
        self._loaded = loaded
        self._slots = Slots(loaded)

    def identify(
        self,
        parts: Mapping[str, Spelling],
        protocol: TaskSet,
        *,
        tuned: Collection[str] = (),
        reads: Collection[str] = (),
        settings: Mapping[str, Any],
    ) -> Identity:
        """The identity of the result of a method, given by its `parts`, under a protocol."""
        question = [parts["classifier"].name, protocol.key]
        inputs = [settings, protocol.seed]
        slot = self._slots.make(Accuracy, parts, question, inputs, reads, list(tuned))
        fields = asdict(protocol)
        del fields["count"]
        fields["episodes_key"] = fields.pop("key")
        slot.fields.update(fields, sampler_version=1)
        return slot

    def find(self, kind: type[R], identity: Identity) -> R | None:
        """The stored result of this identity, if there is one that can be reused."""
        return identity.stored

    def save(
        self,
        kind: type[R],
        identity: Identity,
        *,
        ran: Mapping[str, Sequence[Method]],
        caveats: Caveats,
        chosen: Chosen | None = None,
        **numbers: Any,
    ) -> R:
        """Make the record, and store it if the command has an output folder."""
        if chosen:
            numbers["chosen"] = chosen.spelling
            numbers["chosen_on"] = chosen.where
            numbers["candidates"] = chosen.candidates
        methods = {part: described(steps) for part, steps in ran.items()}
        return identity.fill(kind, list(caveats.transductive_parts), methods=methods, **numbers)

    def note_unused_base(self) -> None:
        """Warn if no result that was identified so far reads `--base`."""
        self._loaded.note_unused_base(self._slots.reads)
