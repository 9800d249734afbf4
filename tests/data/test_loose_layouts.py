"""Features and labels as short scripts happen to save them."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from hubless.analyze import evaluate, neighbors, search
from hubless.data import load_features

X = np.random.default_rng(0).uniform(1, 2, (40, 6)).astype("f4")
Y = np.arange(40) % 4
NAMES = np.array(["target", "ring", "dot", "bar"])[Y]
IDS = [f"{row}.jpg" for row in range(40)]
TABLE = pd.DataFrame(X).add_prefix("f")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def holds(path, wanted=Y, **options):
    rows = load_features(path, **options)["test"]
    np.testing.assert_allclose(rows.features, X, atol=1e-6)
    assert rows.labels.tolist() == wanted.tolist()


def pickled(content):
    with open("a.pkl", "wb") as file:
        pickle.dump(content, file)
    return "a.pkl"


@pytest.mark.parametrize(
    "content",
    [
        list(zip(Y.tolist(), X, strict=True)),
        [[x, y] for x, y in zip(X, Y, strict=True)],
        list(zip(IDS, X, Y, strict=True)),
        list(zip(np.split(X, 10), np.split(Y, 10), strict=True)),
        {"features": X.astype(object), "labels": Y},
    ],
)
def test_lists_of_records(content):
    holds(pickled(content))


@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_as_class_keys(zipped):
    torch = pytest.importorskip("torch")
    content = {torch.tensor(y): [torch.tensor(x)] for x, y in zip(X, Y, strict=True)}
    torch.save(content, "a.pt", _use_new_zipfile_serialization=zipped)
    holds("a.pt")


def test_vectors_with_their_batch_axis_keep_their_ids():
    pd.DataFrame({"id": IDS, "label": Y})[::-1].to_parquet("kinds.parquet")
    holds(pickled(dict(zip(IDS, X[:, None], strict=True))), labels="kinds.parquet")


def test_records_are_a_table():
    np.save("a.npy", TABLE.assign(label=Y).to_records())
    holds("a.npy")


def test_a_class_named_like_a_heading_comes_first():
    TABLE.assign(kind=NAMES).to_csv("a.csv", header=False, index=False)
    holds("a.csv", NAMES)


@pytest.mark.parametrize("text", [json.dumps(NAMES.tolist()), str(NAMES.tolist())])
def test_labels_as_a_list(tmp_path, text):
    np.save("a.npy", X)
    (tmp_path / "kinds.txt").write_text(text)
    holds("a.npy", NAMES, labels="kinds.txt")


@pytest.mark.parametrize("names", [("test_data", "test_labels"), ("test_f", "test_l")])
def test_labels_beside_a_vague_name(names):
    np.save(names[0], X)
    np.save(names[1], Y)
    holds(".")


@pytest.mark.parametrize(
    "content",
    [
        {"X": X, "y": Y, "Xt": X[:20], "yt": Y[:20]},
        {"features": X, "labels": Y, "eval_features": X[:20], "eval_labels": Y[:20]},
        {"features": X, "pred_labels": np.sort(Y), "gt": Y},
    ],
)
def test_a_second_pair_or_predictions_are_a_second_reading(content):
    with pytest.raises(ValueError, match="more than one way"):
        load_features(pickled(content))


def test_prototypes_and_queries_are_no_second_reading():
    more = {"centres": X[:4], "kinds": NAMES[:4], "query_features": X[8:20], "query_labels": Y[:12]}
    holds(path := pickled({"features": X, "labels": Y} | more))
    assert neighbors(path, 1, query=path)[:, 0].tolist() == list(range(8, 20))


def test_doubts_are_said(caplog):
    TABLE.assign(label=Y, is_train=Y < 2).to_csv("a.csv", index=False)
    holds("a.csv", Y.astype(str))
    load_features(pickled({"features": X, "labels": np.where(Y, Y, -100)}))
    evaluate(TABLE[::-1], pd.Series(Y), norm="l2", ways=2, shots=1, queries=1, episodes=2)
    assert all(words in caplog.text for words in ("is_train", "-100", "another order"))


def test_distractors_labelled_minus_one():
    marked = np.where(np.arange(40) < 4, -1, Y)
    [row] = search(X, X[:8], truth="labels", labels=marked, query_labels=marked[:8]).iloc
    assert (row["scored"], row["recall@1"]) == (4, 100)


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
