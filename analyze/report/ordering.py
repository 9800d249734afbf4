"""The order that the user gave: of the feature sets and of the methods."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from ..results.commands import Command
from ..results.folders import Origin
from ..results.grouping import grouped
from ..results.records import Record
from .fields import place_among_patterns


def given_order(
    origins: Mapping[Record, Origin],
    commands: Mapping[Command, Sequence[Record]],
    only: Sequence[tuple[str, str]],
) -> Callable[[Record], tuple[int, ...]]:
    """A sort key that follows the patterns of `--only`, and otherwise the commands.

    Results that no kept command asked for come last.
    """

    def features_of(record: Record) -> Hashable:
        return origins[record].features

    # A run has the last word on its models. Its steps have the methods in the recipe's order.
    of_runs = [records for command, records in commands.items() if command.name == "run"]
    of_steps = [records for command, records in commands.items() if command.name != "run"]
    features = _merged([map(features_of, records) for records in (*of_steps, *of_runs)])
    methods = _merged([map(_method_of, records) for records in of_steps])
    patterns = grouped(only, lambda pair: pair[0])

    def key(record: Record) -> tuple[int, ...]:
        asked = {
            field: place_among_patterns(field, [text for _, text in pairs], record, origins[record])
            for field, pairs in patterns.items()
        }
        return (
            asked.pop("features", 0) or 0,
            features.get(features_of(record), len(features)),
            *(place or 0 for place in asked.values()),
            methods.get(_method_of(record), len(methods)),
        )

    return key


def _method_of(record: Record) -> Hashable:
    parts = tuple((method.name, method.tuned) for method in record.methods.values())
    return record.kind, parts, record.identity.val_shots


def _merged(lists: Iterable[Iterable[Hashable]]) -> dict[Hashable, int]:
    """Each item's place. A later list adds its new items, and puts those that it has in order."""
    order: list[Hashable] = []
    for items in lists:
        own = dict.fromkeys(items)
        order = list(dict.fromkeys([*order, *own]))
        in_turn = iter(own)
        order = [next(in_turn) if item in own else item for item in order]
    return {item: place for place, item in enumerate(order)}
