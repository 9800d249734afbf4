"""Rows on which float32 arithmetic finds the wrong neighbours."""

import numpy as np

KINDS = ["plain", "offset", "far clusters", "duplicates", "ties", "lengths", "tiny"]
SEARCH_KINDS = ["plain", "offset", "far clusters", "lengths", "tiny", "other scale", "copies"]


def awkward_rows(kind):
    """Enough rows for several tiles, and for FAISS's own lossy path."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1100, 128)).astype(np.float32)
    return {
        "plain": x,
        "offset": x + 1000,
        "far clusters": x + 1000 * rng.choice([-1, 1], (1100, 1)).astype(np.float32),
        "duplicates": x[rng.integers(0, 60, 1100)],
        "ties": rng.integers(1, 3, (1100, 128)).astype(np.float32),
        "lengths": x * np.exp(3 * rng.normal(size=(1100, 1))).astype(np.float32),
        "tiny": x * np.float32(1e-25),
    }[kind]


def awkward_search(kind):
    """150 queries, a gallery of 241 rows, and a bank of 200."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(591, 24)).astype(np.float32)
    x = {
        "plain": x,
        "offset": x + 100,
        "far clusters": x + 100 * rng.choice([-1, 1], (591, 1)).astype(np.float32),
        "lengths": x * np.exp(2 * rng.normal(size=(591, 1))).astype(np.float32),
        "tiny": x * np.float32(1e-20),
        "other scale": np.concatenate([x[:241], 300 * (x[241:] + 1)]),
        "copies": np.concatenate([x[:80], x[:80], x[:81], x[241:]]),
    }[kind]
    return x[241:391], x[:241], x[391:]


def use_small_parts(monkeypatch):
    """Make a few hundred rows take many tiles, jobs and sweeps."""
    monkeypatch.setattr("hubless.analyze.nearest.sweep._TILE", 70)
    monkeypatch.setattr("hubless.analyze.nearest.sweep._MIRRORED_TILE", 50)
    monkeypatch.setattr("hubless.analyze.nearest.sweep._TILES_IN_A_JOB", 2)
    monkeypatch.setattr("hubless.analyze.nearest.exact._WORKING_MEMORY", 100_000)
    monkeypatch.setattr("hubless.analyze.nearest.pairs.TILE", 120)
