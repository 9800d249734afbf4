"""From uint8 images to features."""

import copy
import itertools
from collections.abc import Iterable
from typing import TypeGuard, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import InputError
from ..data.images.cache import Pixels
from .devices import constant, full_float32, memory_advice, upload
from .preprocessing import Preprocess

M = TypeVar("M", bound=nn.Module)

# Weight decay leaves dead channels with subnormal weights, as in FEAT's checkpoints, and Intel CPUs
# compute with those many times slower. Above this bound, products of two weights are normal too.
NEGLIGIBLE = torch.finfo(torch.float32).tiny ** 0.5


def standardize(images: Tensor, preprocess: Preprocess) -> Tensor:
    """(B, H, W, 3) RGB in 0 to 255 → (B, 3, H, W) network input, laid out channels-last."""
    images = images.flip(-1) if preprocess.bgr else images
    # Constants as long as a row, as a last axis of three defeats vectorization.
    std = constant(preprocess.std * images.shape[2], images.device)
    mean = constant(preprocess.mean * images.shape[2], images.device)
    rows = torch.addcmul(-mean / std, images.flatten(2).float(), 1 / (255 * std))
    return rows.view(images.shape).permute(0, 3, 1, 2)


def encode(network: nn.Module, inputs: Tensor, views: int = 1) -> Tensor:
    """(B, views·D). IEPT's four anticlockwise rotations each have a pass of their own."""
    turned = [inputs, *(inputs.rot90(turns, (2, 3)) for turns in range(1, views))]
    outputs = [network(view.contiguous(memory_format=_layout(network))) for view in turned]
    if not isinstance(outputs[0], Tensor) or outputs[0].shape[:1] != inputs.shape[:1]:
        raise InputError("The backbone must return one tensor of shape (batch, D). Wrap it so.")
    return torch.cat([output.flatten(1).float() for output in outputs], dim=1)


def _layout(network: nn.Module) -> torch.memory_format:
    # Channels-last is far faster, but breaks the `.view` calls that users' modules often make.
    fast = getattr(network, "hubless_channels_last", False)
    return torch.channels_last if fast else torch.contiguous_format


def place(network: nn.Module, device: torch.device) -> nn.Module:
    """Ready `network` itself for fast work on `device`."""
    for weights in network.parameters():
        weights.detach().masked_fill_(weights.abs() < NEGLIGIBLE, 0)
    return network.to(device, memory_format=_layout(network))  # type: ignore[call-overload]


def duplicate(network: M) -> M:
    """`deepcopy`, which by itself refuses the weights that pruning and `weight_norm` compute."""
    computed = {
        id(value): value.detach().clone()
        for module in network.modules()
        for value in vars(module).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    return copy.deepcopy(network, computed)


def _is_plain(module: nn.Module, kind: type[M]) -> TypeGuard[M]:
    """Pruning and spectral normalization make the weight anew, in a hook or in a subclass."""
    hooked = module._forward_pre_hooks or module._forward_hooks or "forward" in vars(module)
    return type(module) is kind and not hooked


def frozen(network: nn.Module, device: torch.device) -> nn.Module:
    """A copy for inference, with batch norms folded into the convolutions before them."""
    network = duplicate(network).eval().requires_grad_(False)
    # Only a plain Sequential is sure to run its layers one after the other.
    for chain in [module for module in network.modules() if _is_plain(module, nn.Sequential)]:
        for i, (conv, norm) in enumerate(itertools.pairwise(list(chain))):
            if (
                _is_plain(conv, nn.Conv2d)
                and _is_plain(norm, nn.BatchNorm2d)
                and norm.running_mean is not None
            ):
                chain[i], chain[i + 1] = nn.utils.fuse_conv_bn_eval(conv, norm), nn.Identity()
    return place(network, device)


def embed_batches(
    network: nn.Module, batches: Iterable[Tensor], count: int, device: torch.device, views: int = 1
) -> np.ndarray:
    """Float32 features of standardized batches. `network` itself is left as it was."""
    network = frozen(network, device)
    features, start = np.empty(0, np.float32), 0
    advice = memory_advice("Embed fewer images at a time, with --batch-size, or smaller ones.")
    with torch.no_grad(), full_float32(device), advice:
        encoded = (encode(network, batch.to(device), views) for batch in batches)
        # Each download leaves a GPU idle until the next batch reaches it, so there are few.
        while group := list(itertools.islice(encoded, 16)):
            vectors = torch.cat(group).cpu().numpy()
            if start == 0:
                features = np.empty((count, vectors.shape[1]), np.float32)
            features[start : start + len(vectors)] = vectors
            start += len(vectors)
    return features


def batch_size_for(side: int, device: torch.device) -> int:
    """On a CPU, larger batches only spill out of the cache."""
    images = 256 if device.type == "cuda" else min(32, 8 * torch.get_num_threads())
    return max(4, images * 84**2 // side**2)


def embed_pixels(
    network: nn.Module,
    pixels: Pixels,
    preprocess: Preprocess,
    device: torch.device,
    views: int = 1,
    batch_size: int | None = None,
    description: str = "Embedding",
) -> np.ndarray:
    size = batch_size or batch_size_for(preprocess.size, device)
    # Reading many batches at a time spares the CPU's cores a thread switch for each.
    blocks = pixels.batches(size * max(1, 256 // size), description)
    batches = (
        standardize(batch, preprocess)
        for block in blocks
        for batch in upload({"pixels": block}, device)["pixels"].split(size)
    )
    return embed_batches(network, batches, pixels.count, device, views)
