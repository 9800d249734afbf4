"""From the options to the protocols that they ask for."""

import importlib
from collections.abc import Mapping, Sequence

from ...data.features.featureset import Split
from . import PROTOCOLS
from .files import read_episodes
from .marked import MarkedSupports
from .options import ProtocolOptions
from .protocol import Protocol
from .sampling import ClassPool


def protocol_class(options: ProtocolOptions) -> type[Protocol]:
    """The class that --protocol names, which by default is that of episodes."""
    file, _, name = PROTOCOLS[options.protocol or "episodes"].partition(":")
    return getattr(importlib.import_module(f".{file}", __package__), name)


def protocols_for(
    options: ProtocolOptions, split: Split, others: Mapping[str, Split]
) -> Sequence[Protocol]:
    """The protocols to score the split under. `others` holds the class's `other_splits`."""
    if options.episodes_from:
        stored = read_episodes(options.episodes_from, split)
        if options.disjoint:
            for episodes in stored:
                episodes.add_disjoint(ClassPool(split.classes, split.codes), options.seed)
        return stored
    if MarkedSupports.is_meant(options, split):
        return MarkedSupports.from_options(options, split, others)
    return protocol_class(options).from_options(options, split, others)


def idle_flags(options: ProtocolOptions, protocol: Protocol) -> list[str]:
    """The flags that were given a value which this protocol doesn't follow."""
    followed = ("protocol", "seed", *protocol.follows)  # tuning reads the seed under any protocol
    return [
        declared.flag
        for name, declared in ProtocolOptions.declared().items()
        if name not in followed and getattr(options, name) != declared.default
    ]
