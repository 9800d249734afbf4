"""Changing torch's global settings for a while. Importing this module imports torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


def set_until_exit(stack: ExitStack, owner: object, name: str, value: object) -> None:
    """Set an attribute, and give it its old value again when `stack` closes."""
    if (old := getattr(owner, name)) != value:
        setattr(owner, name, value)
        stack.callback(setattr, owner, name, old)


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Compute without TF32, bfloat16 or a timed choice of kernels, whatever the caller has set."""
    every = torch.backends
    levels: list[object] = [every, every.mkldnn.conv, every.mkldnn.matmul]  # type: ignore[attr-defined]
    with ExitStack() as stack:
        if device.type == "cuda":
            levels = [every, every.cudnn, every.cudnn.conv, every.cuda.matmul]  # type: ignore[attr-defined]
            set_until_exit(stack, every.cudnn, "benchmark", False)
        # From the top down: a level that inherits its value is then never written to, and so
        # still inherits afterwards.
        for level in levels:
            set_until_exit(stack, level, "fp32_precision", "ieee")
        stack.enter_context(torch.autocast(device.type, enabled=False))
        yield
