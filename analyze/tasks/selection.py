"""From the options to the protocols that they ask for."""

import importlib
from collections.abc import Mapping, Sequence

from ...common.errors import InputError
from ...data.features.featureset import Split
from . import PROTOCOLS
from .files import read_episodes, stored_protocol
from .marked import MarkedSupports
from .options import ProtocolOptions
from .protocol import Protocol


def protocol_name(options: ProtocolOptions) -> str:
    """The protocol of the file of --episodes-from, or that of --protocol, or else `episodes`."""
    if not options.episodes_from:
        return options.protocol or "episodes"
    stored = stored_protocol(options.episodes_from) or options.protocol or "episodes"
    if options.protocol not in (None, stored):
        raise InputError(
            f"{options.episodes_from} holds tasks of the protocol {stored}. Leave --protocol out."
        )
    return stored


def protocol_class(options: ProtocolOptions) -> type[Protocol]:
    file, _, name = PROTOCOLS[protocol_name(options)].partition(":")
    return getattr(importlib.import_module(f".{file}", __package__), name)


def protocols_for(
    options: ProtocolOptions, split: Split, others: Mapping[str, Split]
) -> Sequence[Protocol]:
    """The protocols to score the split under. `others` holds the class's `other_splits`."""
    if options.episodes_from:
        return read_episodes(options, protocol_name(options), split, others)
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
