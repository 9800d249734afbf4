"""The train-test protocol and its searches against plain baselines, as ratios within one run.

    python benchmarks/train_test.py [centroid] [tip_adapter] [proker] [memory] [--cpu-time]

There are 100 classes, 16 shots, and 10,000 test and validation rows of 768 dimensions. Our time is
that of a whole call of `evaluate`. A search's baseline is timed on its first settings, as all cost
the same.
"""

import argparse
import itertools
import time
import tracemalloc

import numpy as np

from hubless.analyze import evaluate
from hubless.data.features.class_text import ClassText
from hubless.data.features.featureset import FeatureSet, make_split

CLASSES, SHOTS, ROWS, SIZE = 100, 16, 10_000, 768
SETTINGS_TIMED = 5
clock = time.perf_counter


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def features(train_rows=32 * CLASSES):
    """Unit vectors in a narrow cone, as CLIP's are, whose classes overlap."""
    rng = np.random.default_rng(0)
    offset = rng.standard_normal(SIZE)
    centres = 0.25 * rng.standard_normal((CLASSES, SIZE))
    splits = {}
    for name, rows in {"train": train_rows, "val": ROWS, "test": ROWS}.items():
        labels = np.arange(rows) % CLASSES
        vectors = offset + centres[labels] + rng.standard_normal((rows, SIZE))
        splits[name] = make_split(unit(vectors), labels)
    return FeatureSet(splits, text=ClassText.make(centres + 0.3 * rng.normal(size=centres.shape)))


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def run(found, classifier, draws, **options):
    options = {"shots": SHOTS} | options
    return evaluate(found, protocol="train-test", classifier=classifier, episodes=draws, **options)


def centroid():
    found = features()
    test = found["test"].features
    prototypes = np.random.default_rng(0).standard_normal((100, CLASSES, SIZE), np.float32)

    def products():
        for draw in prototypes:
            test @ draw.T

    bare = seconds(products, repeats=3)
    ours = seconds(lambda: run(found, "none/centroid", 100), repeats=3)
    print(f"100 draws of centroid: {ours:.2f} s ÷ {bare:.2f} s of products = {ours / bare:.2f}")


def search_inputs(found):
    """The supports, their one-hot labels, the text, and the validation rows with their labels."""
    train, val = found["train"], found["val"]
    supports = slice(CLASSES * SHOTS)
    labels = np.eye(CLASSES, dtype=np.float32)[train.labels[supports]]
    return train.features[supports], labels, found.text.vectors, val.features, val.labels


def compare_search(found, name, grid, baselines):
    settings = list(itertools.product(*grid.values()))
    lists = ",".join(f"{key}={np.round(values, 5).tolist()}" for key, values in grid.items())
    ours = seconds(lambda: run(found, f"{name}({lists})", 1, tune=True, val_shots="all"))
    for title, accuracy in baselines.items():
        times = [seconds(lambda f=accuracy, s=s: f(*s)) for s in settings[:SETTINGS_TIMED]]
        baseline = min(times) * len(settings)
        print(
            f"{name}, {len(settings):,} settings, {title}: {baseline:.1f} s ÷ {ours:.1f} s = "
            f"{baseline / ours:.1f}×"
        )


def tip_adapter():
    found = features()
    x, y, text, val, answers = search_inputs(found)

    def afresh(beta, alpha):
        scores = 100 * val @ text.T + float(alpha) * (np.exp(float(beta) * (val @ x.T - 1)) @ y)
        return np.mean(scores.argmax(1) == answers)

    grid = {"beta": np.linspace(0.1, 7, 200, False), "alpha": np.linspace(0.1, 3, 20, False)}
    compare_search(found, "tip_adapter", grid, {"each scored afresh": afresh})


def proker():
    found = features()
    x, y, text, val, answers = search_inputs(found)

    def kernels(beta):
        return np.exp(float(beta) * (x @ x.T - 1)), np.exp(float(beta) * (val @ x.T - 1))

    def accuracy(gram, val_kernel, cosines, lam):
        system = np.eye(len(x), dtype=np.float32) + gram / float(lam)
        scores = cosines + val_kernel @ np.linalg.solve(system, y - x @ text.T)
        return np.mean(scores.argmax(1) == answers)

    given = (*kernels(0.5), val @ text.T)
    baselines = {
        "each solved afresh": lambda beta, lam: accuracy(*kernels(beta), val @ text.T, lam),
        "each solved from kernels that cost nothing": lambda beta, lam: accuracy(*given, lam),
    }
    grid = {"beta": np.linspace(0.5, 3, 20), "lam": np.linspace(0.001, 1, 10)}
    compare_search(found, "proker", grid, baselines)


def memory():
    found = features(train_rows=64 * CLASSES)
    cases = [("none/centroid", 16, 10), ("none/centroid", 16, 100)]
    cases += [("text_prior", 16, 1), ("tip_adapter", 16, 1), ("tip_adapter", 64, 1)]
    for classifier, shots, draws in cases:
        tracemalloc.start()
        run(found, classifier, draws, shots=shots)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{classifier}, {shots} shots, {draws} draws: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (centroid, tip_adapter, proker, memory)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that isn't idle")
    arguments = parser.parse_args()
    if arguments.cpu_time:
        clock = time.process_time
    for name in arguments.parts:
        parts[name]()
