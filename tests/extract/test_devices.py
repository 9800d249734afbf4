import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

from hubless.common.torch_state import full_float32
from hubless.extract import embed
from hubless.extract.devices import memory_advice, training_state

CHANGES = {
    "pruned": lambda net: prune.l1_unstructured(net[0], "weight", 0.5),
    "pruned norm": lambda net: prune.l1_unstructured(net[1], "weight", 0.5),
    "spectral": lambda net: nn.utils.spectral_norm(net[0]),
    "parametrized": lambda net: parametrizations.spectral_norm(net[0]),
    "weight norm": lambda net: nn.utils.weight_norm(net[0]),
    "hooked": lambda net: net[0].register_forward_hook(lambda module, inputs, out: out.abs()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_folding_batch_norm_respects_weights_that_are_computed(change):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten())
    nn.init.normal_(network[1].weight)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        CHANGES[change](network)
    images = 3 * torch.randn(6, 3, 5, 5)
    network(images)
    expected = network.eval()(images).detach().numpy()
    np.testing.assert_allclose(embed(network, images, device="cpu"), expected, atol=1e-5)


def flags():
    every = torch.backends
    levels = [every, every.cudnn.conv, every.cuda.matmul, every.mkldnn.conv, every.mkldnn.matmul]
    switches = [every.cudnn.benchmark, torch.are_deterministic_algorithms_enabled()]
    return [level.fp32_precision for level in levels] + switches


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_embedding_is_in_full_float32_and_leaves_the_callers_precision():
    network, images = nn.Conv2d(3, 4, 3), torch.randn(2, 3, 5, 5)
    expected, untouched = embed(network, images, device="cpu"), flags()
    every = torch.backends
    try:
        every.mkldnn.conv.fp32_precision, every.fp32_precision = "bf16", "tf32"
        every.cudnn.benchmark = True
        before = flags()
        with torch.autocast("cpu", torch.bfloat16):
            assert (embed(network, images, device="cpu") == expected).all()
        with full_float32(torch.device("cuda")):
            assert (flags()[1:3], torch.backends.cudnn.benchmark) == (["ieee", "ieee"], False)
        assert flags() == before
    finally:
        every.mkldnn.conv.fp32_precision = every.fp32_precision = "none"
        every.cudnn.benchmark = False
    assert flags() == untouched


def test_training_gives_back_the_generator_and_the_flags():
    before, state = flags(), torch.get_rng_state()
    with training_state(torch.device("cpu"), deterministic=True):
        assert torch.are_deterministic_algorithms_enabled()
        torch.rand(3)
    assert flags() == before
    assert torch.equal(torch.get_rng_state(), state)


def test_only_a_failed_allocation_is_called_a_lack_of_memory():
    with pytest.raises(MemoryError, match=r"Memory ran out\. Ask less"), memory_advice("Ask less."):
        torch.empty(1 << 60, dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="size"), memory_advice("Ask less."):
        torch.ones(2) + torch.ones(3)


def test_embedding_leaves_the_process_as_it_found_it(cli, photos, tmp_path):
    cli("train", "--dataset", photos, "--set", "epochs=0", "--device", "cpu", "--out", tmp_path)

    def state():
        return flags(), torch.get_num_threads(), torch.get_rng_state().tolist()

    before = state()
    embed(tmp_path, photos, split="val", device="cpu")
    assert state() == before
