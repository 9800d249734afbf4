"""Finding a backbone's tensors in a checkpoint, however its training script packed them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import InputError, listed, log

State = dict[str, Tensor]

HEADS = ("fc", "FC", "logits", "linear", "classifier")
# What training adds beside a backbone: FEAT's attention, other heads, and counters.
_EXTRAS = re.compile(
    rf"({'|'.join(HEADS)}|slf_attn|head|n_averaged)(\.|$)"
    r"|.*total_(ops|params)$"
)
# Of several networks in a file, the one that its authors evaluate: DINO's and MoCo's come last.
_USUAL = ("params", "state_dict", "model_state_dict", "model", "teacher", "encoder_q")


def _states(content: Any, key: str = "") -> Iterator[tuple[str, State]]:
    """Each dictionary of tensors, under its dotted key."""
    if not isinstance(content, Mapping | list | tuple) or key.count(".") > 3:
        return
    items = content.items() if isinstance(content, Mapping) else enumerate(content[:8])
    # Optimizers key their tensors by number, and so drop out with the lists' items.
    named = [(str(k), v) for k, v in items if isinstance(k, str) or not isinstance(content, dict)]
    state = {k: v for k, v in named if torch.is_tensor(v)}
    layers = len(state) == len(content) or any(tensor.ndim > 1 for tensor in state.values())
    if isinstance(content, Mapping) and state and layers:
        yield key, state
    for name, value in named:
        yield from _states(value, f"{key}.{name}" if key else name)


def _choose(path: Path, names: list[str], part: str) -> str:
    """One of a file's networks. `part` is what the user wrote after the file's name."""
    if len(names) == 1:
        return names[0]
    for word in (part, *_USUAL):
        exact = [name for name in names if name == word]
        found = exact or [name for name in names if f".{word}." in f".{name}."]
        if word and len(found) == 1:
            if word != part:
                others = [name for name in names if name and name != found[0]] or ["NAME"]
                log.info(
                    f"{path.name} holds several sets of weights, and '{found[0]}' is used. For "
                    f"{listed(others, 4)}, write it as {path.name}:{others[0]}."
                )
            return found[0]
    raise InputError(
        f"{path} holds several networks: {listed(names)}. Name one, as in "
        f"--weights {path}:{names[-1]}."
    )


def state_dict(path: Path, content: Any, part: str = "") -> State:
    found = dict(_states(content))
    if not found:
        keys = f", only {listed(content)}" if isinstance(content, dict) and content else ""
        raise InputError(f"{path} holds no state dict{keys}. Save `model.state_dict()` in it.")
    if part and not any(f".{part}." in f".{k}.{n}." for k, s in found.items() for n in s):
        raise InputError(f"{path} holds nothing called '{part}'. Leave out :{part}, or mend it.")
    # A head saved beside its backbone is no rival to it.
    most = max(map(len, found.values()))
    rivals = [k for k, s in found.items() if 2 * len(s) > most or k in (part, *_USUAL)]
    state = found[_choose(path, rivals, part)]
    return {re.sub(r"^(module\.)+", "", n.replace("_orig_mod.", "")): t for n, t in state.items()}


def _our_name(name: str, expected: State) -> str:
    # As it is; from a parallel wrapper inside the network; from a bare transformers model.
    for spelling in (name, name.replace(".module.", "."), f"model.{name}"):
        if spelling in expected:
            return spelling
    name = re.sub(r"^(encoder\.|module\.)+", "", name)
    name = re.sub(r"^(\d\.\d\.)", r"blocks.\1", name)  # FEAT's Conv4
    return re.sub(r"^conv(\d)\.(\d\.)", lambda m: f"blocks.{int(m[1]) - 1}.{m[2]}", name)


def _faults(found: State, expected: State) -> dict[str, list[str]]:
    return {
        # Old files lack the batch counters, which only a BN without momentum reads.
        "missing": [n for n in expected if n not in found and "num_batches_tracked" not in n],
        "surplus": [n for n in found if n not in expected and not _EXTRAS.match(n)],
        "of another shape": [
            n for n in expected if n in found and found[n].shape != expected[n].shape
        ],
    }


def _by_prefix(state: State, expected: State) -> dict[str, State]:
    """The whole, and each submodule with tensors enough to be the backbone, under our names."""
    sizes = Counter(name[: dot.end()] for name in state for dot in re.finditer(r"\.", name))
    prefixes = ["", *sorted((p for p in sizes if 2 * sizes[p] >= len(expected)), key=len)]
    return {
        prefix: {
            _our_name(name.removeprefix(prefix), expected): tensor
            for name, tensor in state.items()
            if name.startswith(prefix)
        }
        for prefix in prefixes
    }


def fill(network: nn.Module, backbone: str, path: Path, state: State, part: str = "") -> nn.Module:
    """`network`, with every one of its tensors taken from `state`."""
    expected = network.state_dict()
    options = _by_prefix(state, expected)
    faults = {prefix: _faults(found, expected) for prefix, found in options.items()}
    fitting = [prefix for prefix in options if not any(faults[prefix].values())]
    if not fitting:
        nearest = min(faults.values(), key=lambda kinds: len(kinds["missing"]))
        report = "; ".join(f"{kind}: {listed(names)}" for kind, names in nearest.items() if names)
        stem = backbone.startswith("resnet") and "conv1.weight" in nearest["of another shape"]
        raise InputError(
            f"{path} doesn't fit the backbone {backbone}. Tensors {report}. Pass the --backbone "
            f"that it was trained with{f'; that of torchvision is timm:{backbone}' * stem}."
        )
    outermost = [p[:-1] for p in fitting if not any(p != q and p.startswith(q) for q in fitting)]
    if prefix := _choose(path, outermost, part):
        prefix += "."
        if rest := dict.fromkeys(n.split(".")[0] for n in state if not n.startswith(prefix)):
            log.info(f"The backbone in {path.name} is {prefix}*. Left out: {listed(rest)}.")
    found = options[prefix]
    network.load_state_dict({name: found.get(name, value) for name, value in expected.items()})
    return network
