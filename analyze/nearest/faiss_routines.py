"""FAISS's kernels behind NumPy signatures. This is the only module that imports FAISS."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ...common.devices import Gpus, chooses_gpu, driver_cuda, driver_fault
from ...common.resources import prefetch

T = TypeVar("T")
R = TypeVar("R")

ROUNDING = 2.0**-24  # float32's relative error in one operation
MOST_GPU_NEIGHBORS = 2048
_CUDA = 12  # of the faiss-gpu wheel
_PROBE = """
import faiss, numpy
count = faiss.get_num_gpus()
if count:
    rows = numpy.eye(2, dtype="float32")
    faiss.knn_gpu(faiss.StandardGpuResources(), rows, rows, 1)
print(count)
"""


@cache
def _faiss() -> Any:
    import faiss

    return faiss


@cache
def _thread_pools() -> ThreadpoolController:
    _faiss()
    return ThreadpoolController().select(user_api="blas")


def threads() -> int:
    return int(_faiss().omp_get_max_threads())


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` with one item to a thread, so that NumPy's share of the work is spread out too."""
    faiss = _faiss()
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:  # starting threads would take longer than it saves
        yield from map(function, first)
        return

    def alone(item: T) -> R:
        faiss.omp_set_num_threads(1)  # for this thread only
        return function(item)

    count = threads()
    try:
        with _thread_pools().limit(limits=1):
            yield from prefetch(alone, chain(first, rest), count)
    finally:
        faiss.omp_set_num_threads(count)


def _by_row(kernel: str, centres: np.ndarray, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    faiss = _faiss()
    centres = np.ascontiguousarray(centres, np.float32)
    rows = np.ascontiguousarray(rows, np.int64)
    result = np.empty(rows.shape, np.float32)
    pointers = map(faiss.swig_ptr, (result, centres, points, rows))
    getattr(faiss, kernel)(*pointers, points.shape[1], *rows.shape)
    return result


def squared_distances(centres: np.ndarray, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """‖centres[i] − points[rows[i, j]]‖², with no copy of the points."""
    return _by_row("fvec_L2sqr_by_idx", centres, points, rows)


def inner_products(centres: np.ndarray, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return _by_row("fvec_inner_products_by_idx", centres, points, rows)


class Smallest:
    """The `count` smallest values that each of some rows has been shown, in FAISS's heaps."""

    def __init__(self, rows: int, count: int) -> None:
        self._result = _faiss().ResultHeap(rows, count)

    def add(self, values: np.ndarray, first_row: int, first_column: int) -> None:
        rows, columns = values.shape
        self._result.heaps.addn(columns, _faiss().swig_ptr(values), first_column, first_row, rows)

    def add_hits(self, values: np.ndarray, columns: np.ndarray, first_row: int) -> None:
        rows = np.arange(first_row, first_row + len(values))
        self._result.add_result_subset(rows, values, columns)

    def sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """Values and their columns, smallest first."""
        self._result.finalize()
        return self._result.D, self._result.I


def use_gpu(device: str) -> bool:
    return chooses_gpu(device, "FAISS", _faiss_gpus)


def _faiss_gpus() -> Gpus:
    if not hasattr(_faiss(), "StandardGpuResources"):
        return Gpus(0)
    if fault := driver_fault("FAISS", _CUDA):
        return Gpus(0, fault)
    return _probe_gpus() if driver_cuda() else Gpus(0)


@cache
def _probe_gpus() -> Gpus:
    """Try a tiny search in a child process, as FAISS aborts on most errors of the driver."""
    # -P keeps a file of the user's, such as faiss.py, from being imported in the library's place.
    child = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True, text=True)
    if child.returncode == 0:
        return Gpus(int(child.stdout.split()[-1]))
    cause = child.stderr.strip().rpartition("\n")[2][-200:] or f"exit status {child.returncode}"
    return Gpus(0, f"FAISS fails on this GPU ({cause}). After a driver's update, restart first.")


@cache
def _gpu_resources() -> Any:
    return _faiss().StandardGpuResources()  # each reserves up to 1.5 GiB, so there is one


def gpu_search(queries: np.ndarray, points: np.ndarray, count: int) -> Any:
    """The largest inner products, approximately, and their rows."""
    faiss = _faiss()
    metric = faiss.METRIC_INNER_PRODUCT
    return faiss.knn_gpu(_gpu_resources(), queries, points, int(count), metric=metric)
