"""The processes of one run: one alone, or several under `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ..devices import pick_device


@dataclass(frozen=True)
class Team:
    """This process's place among those that train one network."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the one process that validates and writes."""
        return self.rank == 0

    def wrap(self, learner: nn.Module, may_have_idle_weights: bool) -> nn.Module:
        """The learner, with its gradients averaged over the processes.

        Idle weights, such as DINOv2's mask token, get no gradient, and must not be waited for.
        """
        if self.size == 1:
            return learner
        return nn.parallel.DistributedDataParallel(
            learner, find_unused_parameters=may_have_idle_weights
        )

    def mean(self, values: Tensor) -> Tensor:
        """The mean over the processes. It may overwrite `values`."""
        if self.size > 1:
            dist.all_reduce(values)
        return values / self.size

    def follow(self, module: nn.Module) -> None:
        """Give `module` the leader's weights in every process."""
        if self.size > 1:
            for tensor in module.state_dict().values():
                shared = tensor.contiguous()
                dist.broadcast(shared, src=0)
                tensor.copy_(shared)

    def wait(self) -> None:
        """Return when every process has come this far."""
        self.mean(torch.zeros(1, device=self.device)).item()


@contextmanager
def join(device_name: str) -> Iterator[Team]:
    """Meet the other processes that `torchrun` started, if any, and take one GPU each."""
    device = pick_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # The others wait while the leader fills the image cache or validates.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=4))
    try:
        yield Team(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
