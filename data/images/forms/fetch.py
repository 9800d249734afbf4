"""Downloading the benchmarks that torchvision can fetch."""

from pathlib import Path

from ....common.errors import InputError
from ....common.storage import make_folder
from ..benchmarks import Benchmark


def download(benchmark: Benchmark, folder: Path) -> None:
    """Fetch the benchmark into `folder`, if torchvision can."""
    if benchmark.name not in ("fc100", "cifar-fs", "omniglot"):
        return
    from torchvision import datasets

    make_folder(folder)
    try:
        if benchmark.name == "omniglot":
            for background in (True, False):
                datasets.Omniglot(folder, background=background, download=True)
        else:
            datasets.CIFAR100(folder, download=True)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Couldn't download {benchmark.name} ({error}). Check the network, or fetch it by "
            "hand and point --data at it."
        ) from error
