"""Whether NVIDIA's driver can run a library's CUDA code, found out without loading that library."""

import ctypes
import os
import sys

# The first driver series of each major version of CUDA. Its minor versions all run there.
_FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}


def driver_cuda() -> tuple[int, int] | None:
    """The newest CUDA that the driver runs. None without a driver, or if the GPUs are hidden."""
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
