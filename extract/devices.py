"""Choosing the device, sending data to it, and borrowing torch's global state."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor

from ..common.devices import chooses_gpu, torch_gpus
from ..common.errors import OutOfMemory, ran_out_of_memory
from ..common.torch_state import set_until_exit

_ALIGNMENT = 16  # bytes; a view as another type must start at a multiple of that type's size


def pick_device(name: str) -> torch.device:
    if chooses_gpu(name, "torch", torch_gpus):
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """Whether to train in bfloat16. `auto` needs the hardware, as emulating it is slow."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def upload(arrays: Mapping[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    """Send all of `arrays` in one copy, from pinned memory, so that the CPU needn't wait."""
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
    """A tensor that is uploaded once, not at every step. It is shared, so never write to it."""
    return torch.tensor(values, dtype=torch.float32, device=device)


def seed(number: int, device: torch.device) -> None:
    """Seed the CPU and this device. `torch.manual_seed` would seed the other GPUs too."""
    torch.default_generator.manual_seed(number)
    if device.type == "cuda":
        torch.cuda.manual_seed(number)


@contextmanager
def training_state(device: torch.device, deterministic: bool) -> Iterator[None]:
    """Give a training its own random generators, and the fastest or else repeatable kernels."""
    with ExitStack() as stack:
        on_gpu = device.type == "cuda"
        stack.enter_context(torch.random.fork_rng([device] if on_gpu else []))
        if on_gpu:
            set_until_exit(stack, torch.backends.cudnn, "benchmark", not deterministic)
        if deterministic and not torch.are_deterministic_algorithms_enabled():
            warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
            stack.callback(torch.use_deterministic_algorithms, False, warn_only=warn_only)
            torch.use_deterministic_algorithms(True, warn_only=True)
        yield


@contextmanager
def memory_advice(mend: str) -> Iterator[None]:
    """Turn a failed allocation into a MemoryError that ends with `mend`."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise OutOfMemory(f"The GPU's memory ran out. {mend}") from error
    except (MemoryError, RuntimeError) as error:
        if not ran_out_of_memory(error):
            raise
        raise OutOfMemory(f"Memory ran out. {mend}") from error
