"""A small search with hubs."""

import numpy as np

from hubless.data import save_features


def pair(rows=200, seed=0):
    """A gallery, and a noisy query for each row that leans one way, which makes hubs."""
    rng = np.random.default_rng(seed)
    gallery = rng.normal(size=(rows, 16)).astype(np.float32)
    return gallery, gallery + 0.8 + 0.8 * rng.normal(size=gallery.shape).astype(np.float32)


G, Q = pair()
BANK = pair(150, seed=1)[1]


def first(costs, k=10):
    return np.argsort(costs, axis=1, kind="stable")[:, :k]


def write_files(folder):
    save_features(folder / "g.h5", G, ids=[f"g{i}" for i in range(200)])
    save_features(folder / "q.h5", Q, ids=[f"q{i}" for i in range(200)])
    save_features(folder / "bank.h5", BANK)
    return folder
