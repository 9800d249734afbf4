"""The one choice between a GPU and the CPU, for torch and for FAISS."""

import ctypes
import os
import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

from .errors import InputError, choose, log

DEVICES = ("auto", "cpu", "cuda")

# The first driver series of each major version of CUDA. Its minor versions all run there.
_FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}


class Gpus(NamedTuple):
    """The GPUs that a library can use."""

    usable: int
    fault: str | None = None  # why it can't use those that the machine has, and the mend


def chooses_gpu(device: str, library: str, find_gpus: Callable[[], Gpus]) -> bool:
    """Whether `--device` means a GPU here. `auto` falls back to the CPU, and `cuda` doesn't."""
    device = choose("device", device, DEVICES)
    if device == "cpu":
        return False
    count, fault = find_gpus()
    if count:
        return True
    if device == "cuda":
        mend = f"{fault} Or use" if fault else "Use"
        raise InputError(
            f"--device cuda was given, but {library} finds no GPU. {mend} --device cpu."
        )
    if fault:
        log.warning(f"Using the CPU. {fault} --device cpu silences this.")
    return False


def torch_gpus() -> Gpus:
    """The GPUs that the installed torch can run on. This imports torch."""
    import torch

    with warnings.catch_warnings(action="ignore"):  # torch's own say less than our fault does
        if torch.cuda.is_available():
            fault = _kernel_fault()
            return Gpus(0, fault) if fault else Gpus(torch.cuda.device_count())
    if torch.version.cuda:
        return Gpus(0, driver_fault("torch", int(torch.version.cuda.partition(".")[0])))
    if driver_cuda():
        return Gpus(0, "This build of torch has no CUDA. Install one that has, from pytorch.org.")
    return Gpus(0)


def _kernel_fault() -> str | None:
    """The cause and the mend, if the GPU is older than any that torch was compiled for."""
    import torch

    # The names are such as sm_75, sm_90a and compute_120. AMD's builds have none of this form.
    kinds = [name.partition("_") for name in torch.cuda.get_arch_list()]
    built_for = [int(number.rstrip("af")) for _, _, number in kinds if number]
    if not built_for:
        return None
    major, minor = torch.cuda.get_device_capability()
    if 10 * major + minor >= min(built_for):
        return None
    return (
        f"This build of torch has no kernels for the {torch.cuda.get_device_name()}, whose compute "
        f"capability is {major}.{minor}: it needs {min(built_for) / 10} or more. The build for "
        "CUDA 12.6 runs from 5.0 on. Install it with `pip install --force-reinstall torch "
        "torchvision --index-url https://download.pytorch.org/whl/cu126`."
    )


def driver_cuda() -> tuple[int, int] | None:
    """The newest CUDA that NVIDIA's driver runs. None without one, or if the GPUs are hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    # Unlike the driver's other calls, this needs no cuInit, so the process may still fork.
    version = ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)) != 0 or not version.value:
        return None
    return version.value // 1000, version.value % 1000 // 10


def driver_fault(library: str, cuda_major: int) -> str | None:
    """The cause and the mend, if there is a driver and it is too old for `library`."""
    found = driver_cuda()
    if found is None or found[0] >= cuda_major:
        return None
    series = f" to {_FIRST_DRIVERS[cuda_major]} or later" if cuda_major in _FIRST_DRIVERS else ""
    return (
        f"{library} was built for CUDA {cuda_major}, and NVIDIA's driver here only runs CUDA "
        f"{found[0]}.{found[1]}. Update the driver{series}, or install a build of {library} for "
        f"CUDA {found[0]}."
    )
