"""Stage two against plain baselines, as ratios within one run. Run it on an idle machine.

    python benchmarks/stage_two.py [speed] [startup] [scaling] [ways] [tiered]

easyfsl is measured too if it is installed.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import faiss
import h5py
import numpy as np

from hubless.analyze import evaluate, hubness, neighbors
from hubless.data import save_features


def features(rows, size, classes=20, seed=0):
    """Features that are non-negative and clustered, like a network's, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) * classes // rows
    centres = 0.25 * rng.standard_normal((classes, size), np.float32)
    noise = rng.standard_normal((rows, size), np.float32)
    return np.maximum(0, 1 + centres[labels] + noise), labels


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        time.sleep(0.2)  # idle threads of the last library spin for a moment
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(title, baseline, ours):
    print(f"{title:52} {baseline:7.3f} s ÷ {ours:6.3f} s = {baseline / ours:5.1f}×", flush=True)


def numpy_loop(x, labels, shots, episodes):
    rng = np.random.default_rng(0)
    piles = [x[labels == label] for label in np.unique(labels)]
    truth, accuracies = np.repeat(np.arange(5), 15), []
    for _ in range(episodes):
        classes = rng.choice(len(piles), 5, replace=False)
        drawn = np.stack([piles[c][rng.choice(len(piles[c]), shots + 15, False)] for c in classes])
        centres, queries = drawn[:, :shots].mean(1), drawn[:, shots:].reshape(75, -1)
        distances = np.linalg.norm(centres[:, None] - queries, axis=-1)
        accuracies.append(np.mean(distances.argmin(0) == truth))
    return np.mean(accuracies)


def easyfsl_loop(x, labels, shots, episodes):
    import torch
    from easyfsl.datasets import FeaturesDataset
    from easyfsl.methods import PrototypicalNetworks
    from easyfsl.samplers import TaskSampler
    from easyfsl.utils import evaluate as their_evaluate

    torch.utils.data.Sampler.__init__ = lambda *_, **__: None  # it passes an argument since removed
    dataset = FeaturesDataset(labels.tolist(), torch.from_numpy(x), list(map(str, range(20))))
    sampler = TaskSampler(dataset, 5, shots, 15, episodes)
    loader = torch.utils.data.DataLoader(
        dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn
    )
    return their_evaluate(PrototypicalNetworks(), loader, device="cpu", use_tqdm=False)


def speed():
    x, labels = features(12_000, 512)
    ours = {}
    for shots in (1, 5):
        ours[shots] = seconds(lambda k=shots: evaluate(x, labels, norm="none", shots=k), 5)
        loop = seconds(lambda k=shots: numpy_loop(x, labels, k, 10_000), 2)
        compare(f"10,000 {shots}-shot episodes, NumPy loop", loop, ours[shots])
    search = seconds(lambda: faiss.knn(x, x, 6))
    compare("5 neighbours, faiss.knn", search, seconds(lambda: neighbors(x, k=5, device="cpu")))
    four = seconds(lambda: hubness(x, labels, base=x[::7], k=[1, 5], device="cpu"))
    compare("Hubness under 4 normalizations, 4 × faiss.knn", 4 * search, four)
    if not importlib.util.find_spec("easyfsl"):
        return
    for shots in (1, 5):
        easyfsl_loop(x, labels, shots, 10)  # for its imports
        theirs = seconds(lambda k=shots: easyfsl_loop(x, labels, k, 2_000), 1) * 5
        compare(f"10,000 {shots}-shot episodes, easyfsl", theirs, ours[shots])


def process(*arguments):
    """Run Python with these arguments, and return its peak memory in bytes."""
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def startup():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "features.h5")
        save_features(path, {"train": features(38_400, 64, 64), "test": features(12_000, 64)})
        torch = seconds(lambda: process("-c", "import torch, torchvision"))
        for arguments in (["--help"], ["evaluate", path]):
            ours = seconds(lambda a=arguments: process("-m", "hubless.pipelines", *a))
            compare(f"hubless {arguments[0]}, importing torch and torchvision", torch, ours)


def scaling():
    def cost(work):
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([seconds(work, 1), peak])

    small, large = features(6_000, 512), features(60_000, 512)
    options = {"norm": "zn", "shots": 5}
    usual = cost(lambda: evaluate(*small, **options))
    many = features(12_000, 512, 200)
    fewer = options | {"episodes": 1000}
    growth = {
        "10× the ways (100× the work)": cost(lambda: evaluate(*many, **fewer, ways=50))
        / cost(lambda: evaluate(*many, **fewer, ways=5)),
        "10× the episodes": cost(lambda: evaluate(*small, **options, episodes=100_000)) / usual,
        "10× the rows, evaluate": cost(lambda: evaluate(*large, **options)) / usual,
        "10× the rows (100× the work), neighbors": cost(lambda: neighbors(large[0], device="cpu"))
        / cost(lambda: neighbors(small[0], device="cpu")),
    }
    for title, (duration, memory) in growth.items():
        print(f"{title:52} time {duration:5.1f}×, memory {memory:4.1f}×", flush=True)


def ways():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "features.h5")
        save_features(path, *features(12_000, 512, 200))
        flags = ["--norm", "zn", "--ways", 200, "--shots", 5]
        start = time.perf_counter()
        peak = process("-m", "hubless.pipelines", "evaluate", path, *flags)
        took = time.perf_counter() - start
        print(f"10,000 episodes of 200 ways: {peak / 1e6:.0f} MB, {took:.0f} s")


def tiered():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "features.h5")
        with h5py.File(path, "w") as file:
            # In parts, as a child process starts out with its parent's peak.
            for split, (rows, classes) in {"train": (448_695, 351), "test": (206_209, 160)}.items():
                stored = file.create_dataset(f"{split}/features", (rows, 640), "f4")
                file[f"{split}/labels"] = labels = np.arange(rows) * classes // rows
                for label in range(classes):
                    members = np.flatnonzero(labels == label)
                    stored[members[0] : members[-1] + 1] = features(len(members), 640, 1, label)[0]
        for command in ("evaluate", "hubness"):
            start = time.perf_counter()
            peak = process("-m", "hubless.pipelines", command, path)
            took = time.perf_counter() - start
            print(
                f"{command} at tieredImageNet's size: {peak / 1e9:.2f} GB, {took:.0f} s", flush=True
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, startup, scaling, ways, tiered)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "startup", "scaling"])
    for name in parser.parse_args().parts:
        parts[name]()
