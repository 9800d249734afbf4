"""Optimizers and learning-rate schedules."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ..settings import Settings


def orthogonalize(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1 by Newton-Schulz steps (Jordan et al. 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.7750 * gram) @ matrix
    return matrix


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalized updates. torch's own takes no convolution filters."""

    def __init__(self, parameters: list[nn.Parameter], **defaults: float) -> None:
        super().__init__(parameters, defaults)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(group["momentum"]).add_(weight.grad)
                direction = weight.grad.add(velocity, alpha=group["momentum"]).flatten(1)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(orthogonalize(direction).view(weight.shape), alpha=group["lr"])


def rate_factor(settings: Settings, epoch: int, fraction: float) -> float:
    """The multiple of the initial rate, `fraction` of the way through `epoch` (from 0)."""
    if settings.schedule == "linear":
        done = (epoch + fraction) / settings.epochs
        warming_up = 0.1 + done / 0.03
        return min(warming_up, 1 - done)
    if settings.schedule == "cosine":  # with warm restarts (Loshchilov and Hutter 2017)
        number, epochs = settings.cycle(epoch)
        done = (epoch - epochs.start + fraction) / len(epochs)
        return settings.cycle_decay**number * (1 + math.cos(math.pi * done)) / 2
    halvings = epoch // settings.halve_every if settings.halve_every else 0
    drops = sum(epoch >= drop for drop in settings.drops)
    return 0.1**drops * 0.5**halvings


def _torch_optimizer(settings: Settings, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    if settings.optimizer == "sgd":
        return torch.optim.SGD(
            groups,
            lr=settings.lr,
            momentum=settings.momentum,
            weight_decay=settings.weight_decay,
            nesterov=settings.nesterov and settings.momentum > 0,
        )
    kind = torch.optim.Adam if settings.optimizer == "adam" else torch.optim.AdamW
    return kind(groups, lr=settings.lr, weight_decay=settings.weight_decay)


class Optimizers:
    """One or two torch optimizers, with a rate that depends only on the position in the run."""

    def __init__(
        self,
        settings: Settings,
        backbone: list[nn.Parameter],
        head: list[nn.Parameter],
        head_options: dict[str, float],
    ) -> None:
        self.parts: list[torch.optim.Optimizer] = []
        if settings.optimizer == "muon":  # it takes the backbone's filters, and AdamW the rest
            filters = [weight for weight in backbone if weight.ndim > 1]
            backbone = [weight for weight in backbone if weight.ndim <= 1]
            muon = Muon(
                filters,
                lr=settings.muon_lr,
                momentum=settings.momentum,
                weight_decay=settings.weight_decay,
            )
            self.parts.append(muon)
        groups: list[dict[str, Any]] = [{"params": backbone}, {"params": head, **head_options}]
        self.parts.append(_torch_optimizer(settings, groups))
        self.groups = [group for part in self.parts for group in part.param_groups]
        self.rates = [group["lr"] for group in self.groups]

    def step(self, factor: float) -> None:
        """Update the weights at this multiple of the initial rates, and clear the gradients."""
        for group, rate in zip(self.groups, self.rates, strict=True):
            group["lr"] = rate * factor
        for part in self.parts:
            part.step()
            part.zero_grad()

    def forget(self) -> None:
        """Drop the momentum and all other state, as a fresh optimizer would."""
        for part in self.parts:
            part.state.clear()

    def _states(self) -> list[tuple[nn.Parameter, dict[str, Tensor]]]:
        """Each weight, with what its optimizer remembers of it."""
        return [
            (weight, part.state[weight])
            for part in self.parts
            for group in part.param_groups
            for weight in group["params"]
        ]

    def state_dict(self) -> dict[str, Tensor]:
        """The state as flat tensors, each named by its weight's number and its own name."""
        return {
            f"{i}.{name}": value
            for i, (_, state) in enumerate(self._states())
            for name, value in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        states = self._states()
        for key, value in tensors.items():
            number, _, name = key.partition(".")
            weight, state = states[int(number)]
            # Laid out like the weight, as at first, or the arithmetic could round differently.
            state[name] = value.clone() if name == "step" else torch.empty_like(weight).copy_(value)
