"""Rotations, manifold mixup and distillation, as pre-training uses them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# What our backbones, torchvision's and timm's call their stages.
_STAGE = re.compile(r"(layer|features\.denseblock|(blocks|layers|stages)\.)\d+")


def turn_quarters(images: Tensor) -> tuple[Tensor, Tensor]:
    """The batch's quarters turned by 0°, 90°, 180° and 270°, and each image's number of turns."""
    turned, counts = [], []
    for turns, quarter in enumerate(images.tensor_split(4)):
        turned.append(quarter.rot90(turns, (2, 3)))
        counts.append(quarter.new_full([len(quarter)], turns, dtype=torch.long))
    return torch.cat(turned), torch.cat(counts)


def mixup_stages(backbone: nn.Module) -> list[nn.Module]:
    """The stages after which to mix: all but the last."""
    stages = [module for name, module in backbone.named_modules() if _STAGE.fullmatch(name)]
    return stages[:-1]


def draw_mixup(backbone: nn.Module, concentration: float) -> tuple[nn.Module | None, float]:
    """Draw a stage, or None for the input, and λ. The CPU needs both, so it draws them."""
    places = [None, *mixup_stages(backbone)]
    share = torch.distributions.Beta(concentration, concentration).sample()
    return places[int(torch.randint(len(places), ()))], float(share)


@contextmanager
def mixing(backbone: nn.Module, stage: nn.Module | None, share: float) -> Iterator[None]:
    """Manifold mixup (Verma et al. 2019): h ← λ·h + (1 − λ)·h′, after `stage` or at the input.

    An image's partner is the one before it, which in a shuffled batch is a random one.
    """

    def mix(maps: Tensor) -> Tensor:
        return torch.lerp(maps, maps.roll(1, 0), 1 - share)

    if stage is None:
        hook = backbone.register_forward_pre_hook(lambda _, inputs: mix(inputs[0]))
    else:
        hook = stage.register_forward_hook(lambda _, inputs, output: mix(output))
    with hook:
        yield


def distillation_loss(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """T²·KL(teacher ‖ student), of their softmaxes at temperature T (Hinton et al. 2015)."""
    learned, taught = ((scores / temperature).log_softmax(1) for scores in (student, teacher))
    return temperature**2 * F.kl_div(learned, taught, reduction="batchmean", log_target=True)
