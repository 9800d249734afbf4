"""The right answers of a search, and tuning by them."""

import gzip
import json

import h5py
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
    assert (table.scored[0], table["success@5"][0]) == (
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
    "trec": "q0 0 g0 1\nq1 0 g5 1\nq1 0 g1 1\nq2 0 g199 1\nq2 0 g2 0\n",
    "trec rounds": 'q0\t0.5 g0 1\nq1 "a,b  g5 1\r\nq1 4 g1 1\nq1 5 g1 0\nq2 x g199 1\nq2 0 g2 -1\n',
    "more columns": "rel,doc,note,qid\n1,g0,,q0\n1,g5,x,q1\n1,g1,,q1\n1,g199,,q2\n0,g2,,q2\n",
    "two headers": "ids,,values\nqid,doc,score\nq0,g0,1\nq1,g5,1\nq1,g1,1\nq2,g199,1\n",
    "other splits": "q0,g0\nq1,g5\nv7,g7\nq1,g1\nq2,g199\n",
    "mapping": {"q0": "g0", "q1": ["g5", "g1"], "q2": {"g199"}},
    "grades": {"q0": {"g0": 1, "g1": 0}, "q1": {"g5": 2, "g1": True}, "q2": "g199"},
    "triples": [("q0", "g0", 1), ("q1", "g5", 2), ("q1", "g1", 1), ("q2", "g199", 1)],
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


@pytest.mark.parametrize("name", ["a.txt.gz", "a.json", "records.json", "a.jsonl", "a.parquet"])
def test_published_forms_of_judgements(files, name):
    records = [{"query-id": f"q{i}", "corpus-id": f"g{i}", "score": i % 3} for i in range(9)]
    lines = "".join(f"q{i} Q0 g{i} {i % 3}\n" for i in range(9))
    grades = {f"q{i}": {f"g{i}": i % 3} for i in range(9)}
    (files / "a.txt.gz").write_bytes(gzip.compress(lines.encode()))
    (files / "a.json").write_text(json.dumps(grades, indent=1))
    (files / "records.json").write_text(json.dumps(records))
    (files / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    pd.DataFrame(records).to_parquet("a.parquet")
    found, expected = (search("g.h5", "q.h5", truth=truth) for truth in (name, grades))
    assert (found.scored[0], found["ndcg@10"][0]) == (9, expected["ndcg@10"][0])


@pytest.mark.parametrize("name", ["a.txt.gz", "many.parquet", "long.parquet"])
def test_judgements_that_would_unpack_past_the_free_memory_are_refused(files, monkeypatch, name):
    (files / "a.txt.gz").write_bytes(gzip.compress(b"q0 0 g0 1\n" * 100_000))
    pd.DataFrame({"query": ["q0"] * 100_000, "answer": "g0"}).to_parquet("many.parquet")
    pd.DataFrame({"query": ["q0"] * 1000, "answer": "g" * 10_000}).to_parquet("long.parquet")
    monkeypatch.setattr("hubless.common.resources.free_memory", lambda: 10**7)
    with pytest.raises(ValueError, match=f"{name}.*of memory"):
        search("g.h5", "q.h5", truth=name)


@pytest.mark.parametrize("truth", ["ann.hdf5", "nearest.ivecs"])
def test_a_benchmark_of_approximate_search(files, log, truth):
    nearest = first(cdist(Q[:50], G), 100)
    with h5py.File("ann.hdf5", "w") as file:
        file.update(train=G, test=Q[:50], neighbors=nearest, distances=np.ones((50, 100)))
        file.attrs["distance"] = "euclidean"
    np.c_[np.full(50, 100), nearest].astype("<i4").tofile("nearest.ivecs")
    assert search("ann.hdf5", "ann.hdf5", truth=truth, metric="euclidean")["recall@10"][0] == 100
    assert search("ann.hdf5", "ann.hdf5", truth=truth)["recall@10"][0] < 100
    assert log.text.count("meant for --metric euclidean") == 1
    with pytest.raises(ValueError, match="Give those as --query"):
        search("ann.hdf5", truth=truth)


@pytest.mark.parametrize(("asking", "answering"), [("qid", "docid"), ("query_id", "doc_id")])
def test_records_with_the_ids_that_search_teams_give_them(files, asking, answering):
    """The ids are numbers from 1, so rows that went by their own numbers would score 0."""
    for name, column, vectors in (("q.jsonl", asking, G[19::-1]), ("g.jsonl", answering, G[:20])):
        rows = {column: range(1, 21), "text": [f"t{i}" for i in range(20)], "emb": list(vectors)}
        pd.DataFrame(rows).to_json(name, orient="records", lines=True)
    truth = [(query, 21 - query) for query in range(1, 11)]
    assert search("g.jsonl", "q.jsonl", truth=truth)["recall@1"].item() == 100


def test_a_fault_in_json_judgements_is_named_by_its_line(files):
    (files / "a.json").write_text('{\n "q0": ["g0"],\n "q1": [g1]\n}')
    with pytest.raises(ValueError, match="JSON in line 3"):
        search(G, Q, truth="a.json")


def test_ids_with_spaces_and_numbers_are_not_taken_for_a_trec_file(files):
    save_features("g.h5", np.eye(3), ids=[f"doc {i}" for i in range(3)])
    save_features("q.h5", np.eye(3), ids=[f"query {i}" for i in range(3)])
    (files / "truth.tsv").write_text("".join(f"query {i}\tdoc {i}\n" for i in range(3)))
    assert search("g.h5", "q.h5", truth="truth.tsv")["recall@1"].item() == 100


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
        ("q0,0\nq1,g999\n", "aren't in the gallery: 0, g999.*look like 'g0'"),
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


@pytest.mark.parametrize(("measure", "used"), [(None, "ndcg@10"), ("recall@1", "recall@1")])
def test_tuning_maximizes_the_measure(files, measure, used):
    rng = np.random.default_rng(4)
    near = first(cdist(Q, G, "cosine"), 20)
    truth = {f"q{q}": {f"g{g}": rng.integers(4) for g in near[q]} for q in range(200)}
    for q in range(200):
        truth[f"q{q}"] = {f"g{q}": 1} | {
            name: 9 * grade for name, grade in truth[f"q{q}"].items() if q % 2
        }
    ids = np.array(list(truth))
    save_features("q.h5", {"val": (Q[:100], None, ids[:100]), "test": (Q[100:], None, ids[100:])})
    options = {"reduce": "nnn(k=10,alpha=[0.1,0.4,0.7,1])", "truth": truth, "bank": "bank.h5"}
    merits = search("g.h5", "q.h5", query_split="val", **options).set_index("reduce")
    assert merits["ndcg@10"].idxmax() != merits["recall@1"].idxmax()
    chosen = search("g.h5", "q.h5", tune=True, measure=measure, **options).chosen.item()
    assert chosen == merits[used].idxmax()


def test_queries_held_out_for_tuning_are_in_no_score(files):
    table = search(G, Q, reduce="none,nnn", truth="rows", tune=True, out="out")
    assert table.scored.tolist() == [160, 160]
    assert table.candidates[1] == 12  # k=512 is more than the bank holds
    scored = [read_record(path).ranks >= 0 for path in record_files(files / "out")]
    assert (scored[0] == scored[1]).all()
    hits = neighbors(G, 1, query=Q, reduce=table.chosen[1])[:, 0] == np.arange(200)
    assert table["recall@1"][1] == approx(100 * hits[scored[0]].mean())
