"""Rows that are identical to one another, which tie in every search."""

import numpy as np


def first_copies(features: np.ndarray) -> np.ndarray:
    """For each row, the first row that is identical to it, which may be itself."""
    # Most rows are told apart by the sum of their bits, which is far quicker than a hash.
    words = np.ascontiguousarray(features).view(f"u{features.itemsize}")
    checksums = words.sum(1, dtype=np.uint64)
    _, groups, group_sizes = np.unique(checksums, return_inverse=True, return_counts=True)
    first = np.arange(len(features))
    first_by_hash: dict[int, int] = {}
    for row in np.flatnonzero(group_sizes[groups] > 1).tolist():
        vector = features[row]
        earlier = first_by_hash.setdefault(hash(vector.tobytes()), row)
        if earlier != row and np.array_equal(vector, features[earlier]):
            first[row] = earlier
    return first


def copy_numbers(features: np.ndarray) -> np.ndarray:
    """For each row, how many identical rows come before it."""
    first = first_copies(features)
    order = np.argsort(first, kind="stable")  # copies side by side, in the order of their rows
    group_starts = np.searchsorted(first[order], first[order])
    numbers = np.empty_like(first)
    numbers[order] = np.arange(len(first)) - group_starts
    return numbers


def same_for_copies(values: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Give each row the value of its first copy.

    Rounding depends on a row's place in its tile, and must not break a tie between copies.
    """
    return values[first_copies(features)]
