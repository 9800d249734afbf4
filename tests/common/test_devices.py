import ctypes
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import faiss
import numpy as np
import pytest
import torch
from standin import stand_in

from hubless.analyze import neighbors
from hubless.analyze.methods.devices import find_device
from hubless.analyze.nearest import faiss_routines
from hubless.common import devices
from hubless.common.torch_state import set_until_exit
from hubless.extract.devices import pick_device

GPU_FAISS = pytest.mark.skipif(not hasattr(faiss, "StandardGpuResources"), reason="CPU FAISS")


@pytest.fixture
def driver(monkeypatch):
    """Installs a driver that runs this CUDA version, and that torch can't use."""

    def install(version, built_for="13.0"):
        def get_version(pointer):
            pointer._obj.value = version
            return 0

        library = SimpleNamespace(cuDriverGetVersion=get_version)
        monkeypatch.setattr(devices, "ctypes", SimpleNamespace(**vars(ctypes)))
        devices.ctypes.CDLL = lambda name: library
        monkeypatch.setattr(torch.version, "cuda", built_for)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    faiss_routines._probe_gpus.cache_clear()
    yield install
    faiss_routines._probe_gpus.cache_clear()


def test_a_driver_that_is_too_old_is_named(driver, log):
    driver(12040)
    assert pick_device("auto").type == "cpu"
    assert "only runs CUDA 12.4. Update the driver to 580 or later" in log.text
    with pytest.raises(ValueError, match="torch was built for CUDA 13"):
        pick_device("cuda")


def test_a_torch_without_cuda_is_named(driver, log):
    driver(13000, built_for=None)
    pick_device("auto")
    assert "This build of torch has no CUDA" in log.text


def test_a_gpu_that_is_not_wanted_gets_no_warning(driver, log, monkeypatch):
    driver(12040)
    pick_device("cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    pick_device("auto")
    assert not log.text


@pytest.mark.parametrize("capability", [(7, 0), (6, 1)])
def test_a_gpu_without_kernels_is_passed_over(capability, log, monkeypatch):
    with stand_in(), monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        assert pick_device("auto").type == "cpu"
        with pytest.raises(ValueError, match=r"needs 7\.5 or more.*cu126"):
            pick_device("cuda")
    assert "has no kernels for" in log.text


def test_evaluate_takes_a_gpu_under_auto(driver):
    driver(13000)
    with stand_in():
        assert find_device("auto").name == "cuda"


def test_evaluate_takes_the_cpu_under_auto_without_a_driver(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setitem(sys.modules, "torch", None)  # importing it would fail
    assert find_device("auto") is None


def test_episodes_are_scored_without_tf32():
    matmul = torch.backends.cuda.matmul
    with stand_in(), ExitStack() as stack:
        set_until_exit(stack, matmul, "fp32_precision", "tf32")
        with find_device("cuda").working():
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"


@GPU_FAISS
def test_a_driver_that_is_too_old_for_faiss_is_named(driver, log):
    driver(11040)
    assert neighbors([[0], [1], [3]], k=1).ravel().tolist() == [1, 0, 1]
    assert "Update the driver to 525" in log.text


@GPU_FAISS
def test_a_faiss_that_aborts_leaves_the_search_to_the_cpu(driver, log, monkeypatch):
    driver(13000)
    abort = "import os, sys; print('CUDA error 803', file=sys.stderr, flush=True); os._exit(134)"
    monkeypatch.setattr(faiss_routines, "_PROBE", abort)
    assert neighbors([[0], [1], [3]], k=1).ravel().tolist() == [1, 0, 1]
    assert "FAISS fails on this GPU (CUDA error 803)" in log.text
    with pytest.raises(ValueError, match=r"error 803.*--device cpu"):
        neighbors(np.eye(3), k=1, device="cuda")


@GPU_FAISS
def test_the_probe_counts_the_gpus_that_faiss_finds(driver):
    driver(13000)
    assert faiss_routines._probe_gpus() == (faiss.get_num_gpus(), None)
