"""Truths and galleries as short scripts happen to save them."""

import numpy as np
import pandas as pd
import pytest

from hubless.analyze import neighbors, search

X = np.random.default_rng(0).uniform(1, 2, (40, 6)).astype("f4")


@pytest.mark.parametrize("name", ["a.npy", "a.txt", "a.parquet", "doc_id,q_id", "gallery,text"])
def test_pairs_of_row_numbers(name):
    order = np.roll(np.arange(40), 1)
    pairs = np.column_stack([np.arange(40), order])
    np.save("a.npy", pairs)
    np.savetxt("a.txt", pairs)
    pd.DataFrame(pairs, columns=["query", "answer"]).to_parquet("a.parquet")
    if "," in name:
        np.savetxt(name, pairs[:, ::-1], "%d", ",", header=name, comments="")
    assert search(X, X[order], truth=name)["recall@1"].item() == 100


def test_copies_tie_to_the_lower_row_under_mp():
    rows = neighbors(np.r_[X, X], 2, query=X + 1e-4, reduce="mp")
    assert (rows[:, 1] == rows[:, 0] + 40).all()
