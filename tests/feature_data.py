"""The rows that the tests of feature files save and expect to read back."""

from pathlib import Path

import numpy as np
from support import blobs, write_pickle

from hubless.analyze import evaluate

X, Y = blobs(classes=6, size=20)
OTHER, _ = blobs(classes=6, size=20, seed=1)
NAMES = np.array(["target", "elm", "fir", "oak", "yew", "box"])[Y]  # the first is like a heading
IDS = [f"{row:03}.jpg" for row in range(len(X))]


def accuracy(*arguments, norm="none", **options):
    return evaluate(*arguments, norm=norm, shots=1, episodes=20, **options).accuracy.tolist()


def assert_holds(split, features=X, labels=Y):
    assert np.array_equal(split.features, features)
    assert split.labels.astype(str).tolist() == labels.astype(str).tolist()


def pickled(content):
    return write_pickle(Path("f.pkl"), content)
