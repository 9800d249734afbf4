"""A pretended GPU. Tensors stay on the CPU, but follow CUDA's rules, and transfers are recorded.

It can't show speed, memory or a kernel's arithmetic. Run as a script, it is the `hubless` command.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from hubless.extract.devices import constant

READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "nonzero", "equal"}
FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
MAY_MIX = {"_has_compatible_shallow_copy_type", "__set__"}


def place_of(tensor):
    """Kept on the storage, which views and parameters share."""
    return getattr(tensor.untyped_storage(), "place", "cpu")


def put(result, place):
    for tensor in tree_leaves(result):
        if isinstance(tensor, Tensor):
            tensor.untyped_storage().place = place
    return result


def on_gpu(value):
    return isinstance(value, Tensor) and place_of(value) == "gpu"


class StandIn(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.device = torch.device("cuda", 0)
        self.transfers = []  # "upload", "blocking upload" or "download"

    def _send(self, source, to_gpu, non_blocking=False):
        if on_gpu(source) != to_gpu:
            quick = non_blocking and place_of(source) == "pinned"
            self.transfers.append(
                "download" if not to_gpu else "blocking " * (not quick) + "upload"
            )

    def _move(self, tensor, *args, copy=False, **kwargs):
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        to_gpu = on_gpu(tensor) if device is None else device.type == "cuda"
        self._send(tensor, to_gpu, non_blocking)
        copy |= to_gpu != on_gpu(tensor)
        moved = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)
        return put(moved, "gpu") if to_gpu else moved

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        leaves = tree_leaves((args, kwargs))
        gpu = any(map(on_gpu, leaves))
        if name == "__get__" and gpu:
            pretended = {"device": self.device, "is_cuda": True, "is_cpu": False}
            return pretended.get(func.__self__.__name__, put(func(*args), "gpu"))
        if name in ("to", "cpu", "cuda"):
            return self._move(args[0], *(args[1:] if name == "to" else [name]), **kwargs)
        if kwargs.pop("pin_memory", False):
            return put(func(*args, **kwargs), "pinned")
        if kwargs.get("device") is not None and name != "_parse_to":
            gpu, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", "cpu"
        elif gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        elif name in ("copy_", "__setitem__") and isinstance(args[-1], Tensor):
            self._send(args[-1], on_gpu(args[0]))
            return func(*args, **kwargs)
        elif gpu and name in ("__getitem__", "__setitem__") and on_gpu(args[0]):
            for index in tree_leaves(args[1]):
                if isinstance(index, Tensor | np.ndarray):
                    self._send(index, True)
                    if name == "__getitem__" and index.dtype == torch.bool:
                        self.transfers.append("download")  # of how many are true
        elif gpu and name not in MAY_MIX:
            if any(isinstance(t, Tensor) and t.ndim and not on_gpu(t) for t in leaves):
                raise RuntimeError(f"{name}: Expected all tensors to be on the same device")
            self.transfers += ["download"] * (name in READS)
        result = func(*args, **kwargs)
        if name in FROM_DATA and gpu != on_gpu(source := args[name == "new_tensor"]):
            self._send(source, gpu)
            result = result.clone()
        return put(result, "gpu") if gpu and name != "__set__" else result


@contextmanager
def stand_in(free_memory=1 << 34):
    mode, join = StandIn(), dist.init_process_group

    def join_by_gloo(backend, **options):
        assert backend == "nccl"
        join("gloo", **options)

    answers = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "get_arch_list": lambda: ["sm_75", "sm_90a", "compute_120"],
        "get_device_capability": lambda *_: (9, 0),
        "current_device": lambda: mode.device.index,
        "set_device": lambda device: setattr(mode, "device", device),
        "get_device_name": lambda *_: "Stand-in",
        "mem_get_info": lambda *_: (free_memory, free_memory),
        "is_bf16_supported": lambda *_, **__: True,
        "is_current_stream_capturing": lambda: False,
        "manual_seed": lambda seed: None,  # its random numbers are the CPU's
        "get_rng_state": lambda *_: None,
        "set_rng_state": lambda *_: None,
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **answers))
        # Optimizers ask this one about streams.
        stack.enter_context(mock.patch("torch.accelerator.current_accelerator", return_value=None))
        stack.enter_context(mock.patch.object(dist, "init_process_group", join_by_gloo))
        constant.cache_clear()
        stack.callback(constant.cache_clear)
        yield stack.enter_context(mode)


if __name__ == "__main__":
    from hubless.pipelines.cli import main

    with stand_in():
        main()
