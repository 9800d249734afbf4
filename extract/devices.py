"""Choosing the device, sending data to it, and borrowing torch's global state."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor

from ..common.devices import driver_cuda, driver_fault
from ..common.errors import InputError, choose, log
from ..common.resources import DEVICES

_ALIGNMENT = 16  # bytes; a view as another type must start at a multiple of that type's size


def pick_device(name: str) -> torch.device:
    name = choose("device", name, DEVICES)
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    fault = gpu_fault()
    if name == "cuda":
        mend = f"{fault} Or use" if fault else "Use"
        raise InputError(f"--device cuda was given, but torch finds no GPU. {mend} --device cpu.")
    if fault:
        log.warning(f"Using the CPU. {fault} --device cpu silences this.")
    return torch.device("cpu")


def gpu_fault() -> str | None:
    """Why torch can't use NVIDIA's driver, on a machine that has one."""
    if torch.version.cuda:
        return driver_fault("torch", int(torch.version.cuda.partition(".")[0]))
    if driver_cuda():
        return "This build of torch has no CUDA. Install one that has, as pytorch.org shows."
    return None


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """`auto` means where the hardware has it: emulated, it is slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def upload(arrays: Mapping[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    """One copy for all of `arrays`, from pinned memory, so that the CPU needn't wait for it."""
    tensors = {name: torch.from_numpy(values) for name, values in arrays.items()}
    if device.type == "cpu":
        return tensors
    spans, end = {}, 0
    for name, tensor in tensors.items():
        spans[name] = slice(end, end + tensor.nbytes)
        end += tensor.nbytes + -tensor.nbytes % _ALIGNMENT

    def parts(buffer: Tensor) -> dict[str, Tensor]:
        return {key: buffer[spans[key]].view(t.dtype).view(t.shape) for key, t in tensors.items()}

    # torch's allocator doesn't hand out a pinned block again until its copy has finished.
    staged = torch.empty(end, dtype=torch.uint8, pin_memory=True)
    for name, part in parts(staged).items():
        part.copy_(tensors[name])
    return parts(staged.to(device, non_blocking=True))


@functools.lru_cache(64)
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Uploaded once, not at every step. It is shared, so never write to it."""
    return torch.tensor(values, dtype=torch.float32, device=device)


def seed(number: int, device: torch.device) -> None:
    """Unlike `torch.manual_seed`, this leaves the other GPUs' generators alone."""
    torch.default_generator.manual_seed(number)
    if device.type == "cuda":
        torch.cuda.manual_seed(number)


def _lend(stack: ExitStack, owner: object, name: str, value: object) -> None:
    if (old := getattr(owner, name)) != value:
        setattr(owner, name, value)
        stack.callback(setattr, owner, name, old)


@contextmanager
def training_state(device: torch.device, deterministic: bool) -> Iterator[None]:
    """Random generators of one's own, and kernels that are either the fastest or repeatable."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([device] * (device.type == "cuda")))
        if device.type == "cuda":
            _lend(stack, torch.backends.cudnn, "benchmark", not deterministic)
        if deterministic and not torch.are_deterministic_algorithms_enabled():
            warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
            stack.callback(torch.use_deterministic_algorithms, False, warn_only=warn_only)
            torch.use_deterministic_algorithms(True, warn_only=True)
        yield


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """No TF32, bfloat16 or timed choice of kernels, whatever the caller has set."""
    every = torch.backends
    levels: list[object] = [every, every.mkldnn.conv, every.mkldnn.matmul]  # type: ignore[attr-defined]
    with ExitStack() as stack:
        if device.type == "cuda":
            levels = [every, every.cudnn, every.cudnn.conv, every.cuda.matmul]  # type: ignore[attr-defined]
            _lend(stack, every.cudnn, "benchmark", False)
        # From the top down: a level that inherits its value is then never written to, and so
        # still inherits afterwards.
        for level in levels:
            _lend(stack, level, "fp32_precision", "ieee")
        stack.enter_context(torch.autocast(device.type, enabled=False))
        yield


@contextmanager
def memory_advice(mend: str) -> Iterator[None]:
    """torch reports a failed allocation as a RuntimeError, and on a CPU as no special one."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(f"The GPU's memory ran out. {mend}") from error
    except (MemoryError, RuntimeError) as error:
        signs = ("can't allocate memory", "not enough memory", "bad_alloc", "out of memory")
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in signs):
            raise
        raise MemoryError(f"Memory ran out. {mend}") from error
