"""From uint8 images to features."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeGuard, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.torch_state import full_float32
from ..data.images.pixels import Pixels
from .devices import constant, memory_advice, upload
from .preprocessing import Preprocess

M = TypeVar("M", bound=nn.Module)
Receiver = Callable[[int, np.ndarray], None]  # of some vectors, after the position of the first

# Weight decay leaves dead channels with subnormal weights, as in FEAT's checkpoints, and Intel CPUs
# compute with those many times slower. Above this bound, products of two weights are normal too.
NEGLIGIBLE = torch.finfo(torch.float32).tiny ** 0.5
# Each download leaves a GPU idle until the next batch reaches it, so it brings many batches.
_BATCHES_PER_DOWNLOAD = 16
# Reading about this many images at a time spares the CPU's cores a thread switch for each batch.
_IMAGES_PER_READ = 256


def standardize(images: Tensor, preprocess: Preprocess) -> Tensor:
    """(B, H, W, 3) RGB in 0 to 255 → (B, 3, H, W) network input, laid out channels-last."""
    if preprocess.bgr:
        images = images.flip(-1)
    # The constants are repeated along a whole row, as a last axis of three defeats vectorization.
    width = images.shape[2]
    std = constant(preprocess.std * width, images.device)
    mean = constant(preprocess.mean * width, images.device)
    rows = torch.addcmul(-mean / std, images.flatten(2).float(), 1 / (255 * std))
    return rows.view(images.shape).permute(0, 3, 1, 2)


def encode(network: nn.Module, inputs: Tensor, rotations: int = 1) -> Tensor:
    """The features, (B, rotations·D). Each anticlockwise quarter turn has a pass of its own."""
    turned = [inputs, *(inputs.rot90(turns, (2, 3)) for turns in range(1, rotations))]
    outputs = [network(images.contiguous(memory_format=_layout(network))) for images in turned]
    if not isinstance(outputs[0], Tensor) or outputs[0].shape[:1] != inputs.shape[:1]:
        raise InputError("The backbone must return one tensor of shape (batch, D). Wrap it so.")
    return torch.cat([output.flatten(1).float() for output in outputs], dim=1)


def _layout(network: nn.Module) -> torch.memory_format:
    # Channels-last is far faster, but breaks the `.view` calls that users' modules often make.
    fast = getattr(network, "hubless_channels_last", False)
    return torch.channels_last if fast else torch.contiguous_format


def place(network: nn.Module, device: torch.device) -> nn.Module:
    """Move `network` itself to `device`, laid out for speed and without negligible weights."""
    for weights in network.parameters():
        weights.detach().masked_fill_(weights.abs() < NEGLIGIBLE, 0)
    return network.to(device, memory_format=_layout(network))  # type: ignore[call-overload]


def duplicate(network: M) -> M:
    """A deep copy. `deepcopy` alone refuses the weights that pruning and `weight_norm` compute."""
    computed = {
        id(value): value.detach().clone()
        for module in network.modules()
        for value in vars(module).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    return copy.deepcopy(network, computed)


def _is_plain(module: nn.Module, kind: type[M]) -> TypeGuard[M]:
    """Whether `module` is a `kind` and no more.

    Pruning and spectral normalization make the weight anew, in a hook or in a subclass.
    """
    hooked = module._forward_pre_hooks or module._forward_hooks or "forward" in vars(module)
    return type(module) is kind and not hooked


def frozen(network: nn.Module, device: torch.device) -> nn.Module:
    """A copy for inference, with batch norms folded into the convolutions before them."""
    if getattr(network, "hubless_frozen_for", None) == device:
        return network
    network = duplicate(network).eval().requires_grad_(False)
    vars(network)["hubless_frozen_for"] = device
    for module in list(network.modules()):
        if _is_plain(module, nn.Sequential):  # only that is sure to run its layers in turn
            _fold_batch_norms(module)
    return place(network, device)


def _fold_batch_norms(layers: nn.Sequential) -> None:
    for i, (conv, norm) in enumerate(itertools.pairwise(list(layers))):
        if (
            _is_plain(conv, nn.Conv2d)
            and _is_plain(norm, nn.BatchNorm2d)
            and norm.running_mean is not None
        ):
            layers[i] = nn.utils.fuse_conv_bn_eval(conv, norm)
            layers[i + 1] = nn.Identity()


def embed_batches(
    network: nn.Module,
    batches: Iterable[Tensor],
    count: int,
    device: torch.device,
    rotations: int = 1,
    receive: Receiver | None = None,
) -> np.ndarray:
    """The float32 features of `count` standardized images. `network` itself is left as it was.

    `receive` is given the vectors as soon as they are made.
    """
    network = frozen(network, device)
    features = np.empty(0, np.float32)  # its width is known only after the first batch
    start = 0
    group_size = _BATCHES_PER_DOWNLOAD if device.type == "cuda" else 1
    advice = memory_advice("Embed fewer images at a time, with --batch-size, or smaller ones.")
    with torch.no_grad(), full_float32(device), advice:
        encoded = (encode(network, batch.to(device), rotations) for batch in batches)
        while group := list(itertools.islice(encoded, group_size)):
            vectors = torch.cat(group).cpu().numpy()
            if start == 0:
                features = np.empty((count, vectors.shape[1]), np.float32)
            features[start : start + len(vectors)] = vectors
            if receive:
                receive(start, vectors)
            start += len(vectors)
    return features


def batch_size_for(side: int, device: torch.device) -> int:
    """How many images to embed at a time. On a CPU, more would only spill out of the cache."""
    at_84_px = 256 if device.type == "cuda" else min(32, 8 * torch.get_num_threads())
    return max(4, at_84_px * 84**2 // side**2)


def embed_pixels(
    network: nn.Module,
    pixels: Pixels,
    preprocess: Preprocess,
    *,
    device: torch.device,
    description: str,
    rotations: int = 1,
    batch_size: int | None = None,
    receive: Receiver | None = None,
) -> np.ndarray:
    """The float32 features of images that are read while earlier ones are embedded."""
    batch_size = batch_size or batch_size_for(preprocess.size, device)
    batches_per_read = max(1, _IMAGES_PER_READ // batch_size)

    def batches() -> Iterator[Tensor]:
        for block in pixels.blocks(batch_size * batches_per_read, description):
            uploaded = upload({"pixels": block}, device)["pixels"]
            for batch in uploaded.split(batch_size):
                yield standardize(batch, preprocess)

    return embed_batches(network, batches(), pixels.count, device, rotations, receive)
