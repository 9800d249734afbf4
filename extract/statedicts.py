"""Finding a backbone's tensors in a checkpoint, however its training script packed them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..common.errors import InputError, listed, log
from .tensor_files import State

HEADS = ("fc", "FC", "logits", "linear", "classifier")
# What training adds beside a backbone: FEAT's attention, other heads, and counters.
_EXTRAS = re.compile(
    rf"({'|'.join(HEADS)}|slf_attn|head|n_averaged)(\.|$)"
    r"|.*total_(ops|params)$"
)
# Of several networks in a file, the one that its authors evaluate. DINO's and MoCo's come last.
_USUAL = ("params", "state_dict", "model_state_dict", "model", "teacher", "encoder_q")
_DEEPEST = 4  # levels of containers that are searched
_FIRST_ITEMS = 8  # of a list; a longer one is a log, and holds no networks


def find_state(path: Path, content: Any, part: str = "") -> State:
    """The network's state dict within a file's `content`. `part` is that of `FILE:PART`."""
    states = dict(_states(content))
    if not states:
        keys = f", only {listed(content)}" if isinstance(content, dict) and content else ""
        raise InputError(f"{path} holds no state dict{keys}. Save `model.state_dict()` in it.")
    full_names = (f"{key}.{name}" for key, state in states.items() for name in state)
    if part and not any(_has_part(name, part) for name in full_names):
        raise InputError(f"{path} holds nothing called '{part}'. Leave out :{part}, or mend it.")
    # A head saved beside its backbone has far fewer tensors, and is no rival to it.
    most = max(map(len, states.values()))
    rivals = [key for key in states if len(states[key]) > most / 2 or key in (part, *_USUAL)]
    state = states[_choose(path, rivals, part)]
    return {_unwrapped(name): tensor for name, tensor in state.items()}


def fill(network: nn.Module, state: State, *, backbone: str, path: Path, part: str = "") -> None:
    """Take every one of `network`'s tensors from `state`, or refuse and list what doesn't fit."""
    expected = network.state_dict()
    candidates = {
        prefix: _renamed(state, prefix, expected) for prefix in _prefixes(state, len(expected))
    }
    faults = {prefix: _faults(found, expected) for prefix, found in candidates.items()}
    fitting = [prefix for prefix in candidates if not any(faults[prefix].values())]
    if not fitting:
        raise _misfit(path, backbone, faults.values())
    outermost = [
        prefix.removesuffix(".")
        for prefix in fitting
        if not any(prefix != other and prefix.startswith(other) for other in fitting)
    ]
    submodule = _choose(path, outermost, part)
    prefix = f"{submodule}." if submodule else ""
    if left_out := [name.split(".")[0] for name in state if not name.startswith(prefix)]:
        log.info(
            f"The backbone in {path.name} is {prefix}*. "
            f"Left out: {listed(dict.fromkeys(left_out))}."
        )
    found = candidates[prefix]
    network.load_state_dict({name: found.get(name, value) for name, value in expected.items()})


def _states(content: Any, key: str = "") -> Iterator[tuple[str, State]]:
    """Each dictionary of a network's tensors within `content`, under its dotted key."""
    if key.count(".") >= _DEEPEST:
        return
    if isinstance(content, Mapping):
        # An optimizer keys its tensors by number, so this passes them over.
        items = {name: value for name, value in content.items() if isinstance(name, str)}
        state = {name: value for name, value in items.items() if torch.is_tensor(value)}
        has_layers = any(tensor.ndim > 1 for tensor in state.values())
        if state and (has_layers or len(state) == len(content)):
            yield key, state
    elif isinstance(content, list | tuple):
        items = {str(number): value for number, value in enumerate(content[:_FIRST_ITEMS])}
    else:
        return
    for name, value in items.items():
        yield from _states(value, f"{key}.{name}" if key else name)


def _has_part(dotted: str, part: str) -> bool:
    return f".{part}." in f".{dotted}."


def _choose(path: Path, names: list[str], part: str) -> str:
    """One of a file's networks: the one that `part` names, or else the usual one."""
    if len(names) == 1:
        return names[0]
    for word in [part, *_USUAL] if part else _USUAL:
        matches = [word] if word in names else [name for name in names if _has_part(name, word)]
        if len(matches) != 1:
            continue
        [chosen] = matches
        if word != part:
            others = [name for name in names if name and name != chosen] or ["NAME"]
            log.info(
                f"{path.name} holds several sets of weights, and '{chosen}' is used. For "
                f"{listed(others, 4)}, write it as {path.name}:{others[0]}."
            )
        return chosen
    raise InputError(
        f"{path} holds several networks: {listed(names)}. Name one, as in "
        f"--weights {path}:{names[-1]}."
    )


def _unwrapped(name: str) -> str:
    """A tensor's name without what `torch.compile` and data parallelism add to it."""
    return re.sub(r"^(module\.)+", "", name.replace("_orig_mod.", ""))


def _prefixes(state: State, wanted: int) -> list[str]:
    """Where a backbone may lie: at the top, or in any submodule with half the `wanted` tensors."""
    sizes = Counter(name[: dot.end()] for name in state for dot in re.finditer(r"\.", name))
    large = [prefix for prefix, size in sizes.items() if size >= wanted / 2]
    return ["", *sorted(large, key=len)]


def _renamed(state: State, prefix: str, expected: State) -> State:
    """The tensors below `prefix`, under the names that our network gives them."""
    return {
        _our_name(name.removeprefix(prefix), expected): tensor
        for name, tensor in state.items()
        if name.startswith(prefix)
    }


def _our_name(name: str, expected: State) -> str:
    without_inner_wrapper = name.replace(".module.", ".")
    within_our_encoder = f"model.{name}"  # a bare transformers model's tensor
    for spelling in (name, without_inner_wrapper, within_our_encoder):
        if spelling in expected:
            return spelling
    name = re.sub(r"^(encoder\.|module\.)+", "", name)
    if re.match(r"\d\.\d\.", name):  # FEAT numbers Conv4's blocks from 0
        return f"blocks.{name}"
    if block := re.fullmatch(r"conv(\d)\.(\d\..*)", name):  # SimpleShot names them from conv1
        return f"blocks.{int(block[1]) - 1}.{block[2]}"
    return name


def _faults(found: State, expected: State) -> dict[str, list[str]]:
    """The names of the tensors that don't fit, by the kind of fault."""
    # Old files lack the batch counters, which only a batch norm without momentum reads.
    needed = [name for name in expected if "num_batches_tracked" not in name]
    shared = [name for name in expected if name in found]
    return {
        "missing": [name for name in needed if name not in found],
        "surplus": [name for name in found if name not in expected and not _EXTRAS.match(name)],
        "of another shape": [name for name in shared if found[name].shape != expected[name].shape],
    }


def _misfit(path: Path, backbone: str, faults: Iterable[dict[str, list[str]]]) -> InputError:
    """The error that lists the faults of the candidate with the fewest tensors missing."""
    nearest = min(faults, key=lambda kinds: len(kinds["missing"]))
    report = "; ".join(f"{kind}: {listed(names)}" for kind, names in nearest.items() if names)
    mend = "Pass the --backbone that it was trained with"
    if backbone.startswith("resnet") and "conv1.weight" in nearest["of another shape"]:
        mend += f"; that of torchvision is timm:{backbone}"
    return InputError(f"{path} doesn't fit the backbone {backbone}. Tensors {report}. {mend}.")
