"""Choosing the device, and getting the most from it."""

import ctypes
import functools
import platform

import torch

from ..data.errors import InputError, choose
from ..data.resources import DEVICES


def pick_device(name: str) -> torch.device:
    name = choose("device", name, DEVICES)
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was given, but torch finds no GPU. Use --device cpu.")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    _keep_freed_memory()
    return torch.device("cpu")


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """`auto` means where the hardware has it: emulated, it is slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so every batch would fault its pages in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from <malloc.h>
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
