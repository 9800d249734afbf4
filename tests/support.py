"""Small data for the tests, and slow but obvious versions of the fast paths."""

import io
import pickle
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from hubless.data import save_features

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
HUBLESS = [sys.executable, "-m", "hubless.pipelines"]


def blobs(classes=8, size=30, dimensions=12, seed=0, spread=0.6):
    """Non-negative features, like those after a ReLU."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), size)
    centres = rng.normal(size=(classes, dimensions)) * spread
    features = np.abs(2 + centres[labels] + rng.normal(size=(len(labels), dimensions)))
    return features.astype(np.float32), labels


def write_features(path, seed=0, splits=("train", "val", "test"), **options):
    save_features(path, {s: blobs(seed=seed + 100 * i, **options) for i, s in enumerate(splits)})
    return path


def normalized(features, norm, mean=None):
    x = features.astype(np.float64)
    if norm == "zn":
        return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    x = x - mean if norm == "cl2n" else x
    return x / np.linalg.norm(x, axis=1, keepdims=True) if norm in ("l2", "cl2n") else x


def brute_force(features, k):
    x = np.asarray(features, np.float64)
    rows = []
    for i, point in enumerate(x):
        distances = ((x - point) ** 2).sum(1)
        distances[i] = np.inf
        rows.append(np.argsort(distances, kind="stable")[:k])
    return np.array(rows)


def loop_accuracies(features, support, query, norm, mean=None):
    x, accuracies = normalized(features, norm, mean), []
    for s, q in zip(support, query, strict=True):
        shots, asked = x[s], x[q.ravel()]
        if norm == "cs_l2":
            centre = shots.mean((0, 1))
            shots, asked = (
                (v - centre) / np.linalg.norm(v - centre, axis=-1, keepdims=True)
                for v in (shots, asked)
            )
        predicted = ((asked[:, None] - shots.mean(1)) ** 2).sum(-1).argmin(1)
        accuracies.append(100 * np.mean(predicted == np.repeat(range(len(s)), q.shape[1])))
    return np.array(accuracies)


def pictures(kind, count, side=16):
    """A class is a tiled pattern, under a random tint that hides it from an untrained network."""
    rng = np.random.default_rng(kind)
    pattern = np.tile(rng.normal(size=(4, 4, 3)), (side // 4, side // 4, 1))
    tints, noise = rng.normal(size=(count, 1, 1, 3)), rng.normal(size=(count, side, side, 3))
    return (128 + 22 * pattern + 22 * tints + 10 * noise).clip(0, 255).astype(np.uint8)


def encoded(pixels, kind="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind)
    return buffer.getvalue()


def write_image(path, pixels, kind="PNG"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(pixels, kind))


def write_classes(folder, names, count=20, side=16, first=0):
    for kind, name in enumerate(names, first):
        for number, pixels in enumerate(pictures(kind, count, side)):
            write_image(folder / name / f"{number:02}.png", pixels)
    return folder


def write_split_folders(root, count=20):
    for split, kinds in {"train": range(24), "val": range(24, 30), "test": range(30, 36)}.items():
        write_classes(root / split, [f"kind{kind}" for kind in kinds], count, first=kinds[0])
    return root


def write_pickle(path, content, protocol=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content, protocol))
    return path


class Trap:
    """Unpickling it would create a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result
