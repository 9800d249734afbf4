"""The right answers of a search, and tuning by them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy.spatial.distance import cdist
from search_data import G, Q, first, pair, write_files
from support import blobs

from hubless.analyze import neighbors, search
from hubless.analyze.results.store import read_record, record_files
from hubless.data import save_features


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path)


def test_labels_allow_several_right_answers_and_none(log):
    x, labels = blobs()
    gallery, queries = x[30::2], x[1::2]  # the first class is missing from the gallery
    table = search((gallery, labels[30::2]), (queries, labels[1::2]), truth="labels")
    right = labels[30::2][first(cdist(queries, gallery, "cosine"))] == labels[1::2, None]
    assert (table.scored[0], table["recall@5"][0]) == (
        105,
        approx(100 * right[15:, :5].any(1).mean()),
    )
    assert "15 of the 120 queries have no right answer" in log.text


def test_within_one_set_a_row_is_not_its_own_right_answer():
    table = search(
        [[0.0], [1], [5], [9]], labels=["a", "a", "b", "c"], truth="labels", k=1, norm="none"
    )
    assert (table.scored[0], table["recall@1"][0]) == (2, 100)


TRUTHS = {
    "bare": "q0,g0\nq1,g5\nq1,g1\nq2,g199\n",
    "headed": "\ufeffquery;answer\r\nq0;g0\r\nq1;g5\r\nq1;g1\r\nq2;g199\r\n",
    "swapped": "gallery,query\ng0,q0\ng5,q1\ng1,q1\ng199,q2\n",
    "pandas": ",0,1\n0,q0,g0\n1,q1,g5\n2,q1,g1\n3,q2,g199\n",
    "beir": "query-id\tcorpus-id\tscore\nq0\tg0\t1\nq1\tg5\t2\nq1\tg1\t1\nq2\tg199\t1\nq2\tg2\t0\n",
    "trec": "q0 0 g0 1\nq1 0 g5 1\nq1 0 g1 1\nq2 0 g199 1\nq2 0 g2 0\nq9 0 g9 0\n",
    "more columns": "rel,doc,note,qid\n1,g0,,q0\n1,g5,x,q1\n1,g1,,q1\n1,g199,,q2\n0,g2,,q2\n",
    "other splits": "q0,g0\nq1,g5\nv7,g7\nq1,g1\nq2,g199\n",
    "mapping": {"q0": "g0", "q1": ["g5", "g1"], "q2": {"g199"}},
    "frame": pd.DataFrame({"q": ["q0", "q1", "q1", "q2"], "g": ["g0", "g5", "g1", "g199"]}),
}


@pytest.mark.parametrize("kind", TRUTHS)
def test_forms_of_the_truth(files, kind):
    if isinstance(truth := TRUTHS[kind], str):
        (files / "truth.txt").write_text(truth, newline="")
        truth = "truth.txt"
    search("g.h5", "q.h5", truth=truth, k=200, out="out")
    order = first(cdist(Q, G, "cosine"), 200).tolist()
    ranks = [min(map(order[q].index, rows)) + 1 for q, rows in enumerate([[0], [5, 1], [199]])]
    assert read_record(*record_files(files / "out")).ranks.tolist() == ranks + [-1] * 197


@pytest.mark.parametrize("name", ["a.npy", "a.txt", "a.parquet", "doc_id,q_id", "gallery,text"])
def test_pairs_of_row_numbers(files, name):
    order = np.roll(np.arange(len(G)), 1)
    pairs = np.column_stack([np.arange(len(G)), order])
    np.save("a.npy", pairs)
    np.savetxt("a.txt", pairs)
    pd.DataFrame(pairs, columns=["query", "answer"]).to_parquet("a.parquet")
    if "," in name:
        np.savetxt(name, pairs[:, ::-1], "%d", ",", header=name, comments="")
    assert search(G, G[order], truth=name)["recall@1"].item() == 100


def test_ids_that_look_like_a_header_a_number_or_a_formula(files):
    ids = ["query", "id", "007", "-x", "cafe\u0301"]
    save_features("g.h5", np.eye(5), ids=ids)
    save_features("q.h5", np.eye(5) + 0.1, ids=ids)
    (files / "truth.csv").write_text("query,id\nid,id\n007,007\n'-x,-x\ncaf\xe9,caf\xe9\n", "utf-8")
    row = search("g.h5", "q.h5", truth="truth.csv", k=1).iloc[0]
    assert (row.scored, row["recall@1"]) == (5, 80)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g0,q0\ng1,q1\n", "queries' ids first"),
        ("0,0\n1,1\n", "look like 'q0'"),
        ("q0,g0\nq1,g999\n", "aren't in the gallery: g999"),
        ("q0,g0,g1\nq1,g1,g2\n", "third column"),
        ("q0,g0\nq1\nq2,g2\n", "line 'q1'"),
        ("query,id,score\nq0,g0,high\n", "score 'high'"),
        ("query,answer1,answer2\nq0,g0,g1\n", "one pair on each line"),
        ("query,id\n", "no right answer"),
    ],
)
def test_a_wrong_truth_file_is_refused(files, text, cause):
    (files / "truth.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        search("g.h5", "q.h5", truth="truth.csv")


def test_tuning_on_validation_queries_never_sees_the_test_answers(files):
    val = pair(seed=2)
    save_features("g.h5", {"val": val[0], "test": G})
    save_features("q.h5", {"val": val[1], "test": Q})
    spelled = "nnn(k=10,alpha=[0,0.75,3])"
    merits = search(*val, reduce=spelled, truth="rows")
    best = merits["mrr@10"].argmax()
    row = search("g.h5", "q.h5", reduce=spelled, truth="rows", tune=True).iloc[0]
    assert (best, row.chosen, row.scored) == (1, "nnn(k=10,alpha=0.75)", 200)
    assert row["mrr@10"] == search(G, Q, reduce=row.chosen, truth="rows")["mrr@10"][0]
    save_features("q.h5", {"val": val[1], "test": G + 0.01})  # where alpha=0 is never beaten
    assert search("g.h5", "q.h5", reduce=spelled, truth="rows", tune=True).chosen[0] == row.chosen


def test_queries_held_out_for_tuning_are_in_no_score(files):
    table = search(G, Q, reduce="none,nnn", truth="rows", tune=True, out="out")
    assert table.scored.tolist() == [160, 160]
    assert table.candidates[1] == 12  # k=512 is more than the bank holds
    scored = [read_record(path).ranks >= 0 for path in record_files(files / "out")]
    assert (scored[0] == scored[1]).all()
    hits = neighbors(G, 1, query=Q, reduce=table.chosen[1])[:, 0] == np.arange(200)
    assert table["recall@1"][1] == approx(100 * hits[scored[0]].mean())
