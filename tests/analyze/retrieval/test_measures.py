"""The measures and the run file against pytrec_eval, and the rows that count for nothing."""

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from pytest import approx  # noqa: PT013
from scipy import stats
from scipy.spatial.distance import cdist
from search_data import BANK, G, Q, first

from hubless.analyze import hubness, neighbors, search
from hubless.analyze.report.results import Results
from hubless.analyze.report.search_findings import search_findings
from hubless.analyze.results.store import read_record, record_files

GALLERY = {"features": G, "ids": [f"g{i}" for i in range(200)]}
QUERIES = {"features": Q, "ids": [f"q{i}" for i in range(200)]}
THEIR_NAMES = {"recall": "recall", "success": "success", "ndcg": "ndcg_cut", "map": "map_cut"}


def judgements():
    """Up to 30 judged rows a query, with grades from −1 to 3. Some aren't in the gallery."""
    rng = np.random.default_rng(0)
    near = first(cdist(Q, G, "cosine"), 40)
    qrels = {}
    for query in range(190):
        rows = rng.choice([*near[query], *range(200, 205)], rng.integers(1, 31), replace=False)
        qrels[f"q{query}"] = {f"g{row}": int(rng.integers(-1, 4)) for row in rows}
        qrels[f"q{query}"].setdefault(f"g{query}", 0)
    return qrels


def by_trec_eval(qrels, run, name):
    """Each query's value. trec_eval's reciprocal rank has no depth, so the run is cut for it."""
    kind, depth = name.split("@")
    measure = f"{THEIR_NAMES.get(kind)}_{depth}"
    if kind == "mrr":
        measure = "recip_rank"
        run = {query: dict(list(answers.items())[: int(depth)]) for query, answers in run.items()}
    results = pytrec_eval.RelevanceEvaluator(qrels, {measure}).evaluate(run)
    factor = 100 if kind in ("recall", "success") else 1
    return factor * np.array([results[query][measure] for query in sorted(results)])


def read_run(path):
    with path.open() as file:
        return pytrec_eval.parse_run(file)


@pytest.mark.parametrize("k", [3, 10, 25])
def test_every_measure_and_its_paired_interval_equal_trec_evals(tmp_path, log, k):
    qrels, runs = judgements(), {}
    for reduce in ("none", "csls"):
        search(GALLERY, QUERIES, k=25, reduce=reduce, run=tmp_path / "a.run")
        runs[reduce] = read_run(tmp_path / "a.run")
    row = search(GALLERY, QUERIES, k=k, reduce="csls", truth=qrels).iloc[0]
    names = [f"{kind}@{depth}" for kind in [*THEIR_NAMES, "mrr"] for depth in (10, k)]
    for name in [*names, "recall@1", "recall@5", "success@1", "success@5"]:
        before, after = (by_trec_eval(qrels, run, name) for run in runs.values())
        low, high = stats.ttest_rel(after, before).confidence_interval()
        assert row[name] == approx(after.mean(), abs=1e-12), name
        assert row[f"{name}_gain"] == approx((low + high) / 2, abs=1e-12)
        assert row[f"{name}_gain_ci95"] == approx((high - low) / 2, abs=1e-12)
    assert row.scored == 190
    assert "count as never found" in log.text


def test_trec_eval_reads_a_run_in_our_order_though_scores_tie(tmp_path):
    gallery = {"features": np.repeat(G[:20], 10, axis=0), "ids": GALLERY["ids"]}
    qrels = judgements()
    row = search(gallery, QUERIES, truth=qrels, run=tmp_path / "a.run").iloc[0]
    assert row["ndcg@10"] == approx(
        by_trec_eval(qrels, read_run(tmp_path / "a.run"), "ndcg@10").mean()
    )


def test_a_run_leaves_out_the_queries_that_tuning_took(tmp_path):
    qrels, path = judgements(), tmp_path / "a.run"
    row = search(GALLERY, QUERIES, reduce="none,csls", truth=qrels, tune=True, run=path).iloc[1]
    assert row["ndcg@10"] == approx(by_trec_eval(qrels, read_run(path), "ndcg@10").mean())


def test_a_run_has_six_words_a_line_and_no_id_twice(tmp_path):
    search({"features": G[:2], "ids": ["a b", "c\nd"]}, Q[:1], run=tmp_path / "a.run")
    assert set(read_run(tmp_path / "a.run")["0"]) == {"a%20b", "c%0Ad"}
    with pytest.raises(ValueError, match="repeat or are empty: 'a'"):
        search({"features": G[:2], "ids": ["a", "a"]}, Q[:1], run=tmp_path / "a.run")


def test_rows_that_share_an_id_are_one_answer():
    gallery = {"features": [[1, 0], [1, 0.1], [0, 1]], "ids": ["a", "a", "b"]}
    row = search(gallery, [[1.0, 0]], k=2, truth={0: ["a", "b"]}).iloc[0]
    assert (row["recall@2"], row["map@10"]) == (50, approx((1 + 2 / 3) / 2))


def test_success_is_printed_only_where_it_differs_from_recall(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    np.savez("g.npz", features=G, labels=np.arange(200) % 7)
    np.savez("q.npz", features=Q, labels=np.arange(200) % 7)
    command = ["search", "g.npz", "--query", "q.npz", "--truth"]
    assert "success" not in cli(*command, "rows").out
    assert "image retrieval calls recall@k" in cli(*command, "labels").out


LABELS = np.random.default_rng(0).integers(0, 8, 200)


@pytest.mark.parametrize("form", ["ids", "float16", "repeated ids", "no ids"])
def test_queries_taken_from_the_gallery_score_as_they_do_within_it(tmp_path, form):
    some = np.arange(199, 0, -4)
    gallery = {"features": G, "labels": LABELS}
    if form != "no ids":
        gallery["ids"] = np.array(
            [f"g{i % 9 if form == 'repeated ids' else i}" for i in range(200)]
        )
    queries = {name: values[some] for name, values in gallery.items()}
    if form == "float16":
        queries["features"] = queries["features"].astype(np.float16)
    search(gallery, truth="labels", out=tmp_path)
    within = read_record(*record_files(tmp_path)).measures()
    row = search(gallery, queries, truth="labels").iloc[0]
    for name in ("recall@10", "success@1", "map@10"):
        assert row[name] == approx(within[name][some].mean())


def test_a_row_of_the_same_id_or_the_same_vector_alone_is_an_answer():
    assert search(GALLERY, GALLERY | {"features": G + 0.01}, truth="rows")["recall@1"][0] == 100
    assert search(GALLERY, QUERIES | {"features": G}, truth="rows")["recall@1"][0] == 100


def test_the_gallery_as_its_own_queries_is_a_search_within_it():
    assert (neighbors(G, query=G, reduce="softmax") == neighbors(G, reduce="softmax")).all()
    assert hubness(G, query=G, norm="l2").skewness.equals(hubness(G, norm="l2").skewness)
    with pytest.raises(ValueError, match="own row is no answer"):
        search(GALLERY, GALLERY, truth="rows")


def test_the_last_row_of_a_tiny_gallery_counts_though_another_query_has_an_own_row():
    gallery = {"features": [[0.0], [1], [2]], "ids": list("abc")}
    queries = {"features": [[0.0], [0.1]], "ids": list("ax")}
    table = search(gallery, queries, metric="euclidean", truth={"a": "c", "x": "c"})
    assert table["mrr@10"].item() == approx((1 / 2 + 1 / 3) / 2)


@pytest.mark.parametrize("reduce", ["none", "csls", "mp"])
@pytest.mark.parametrize("queries", [Q, None], ids=["queries", "within"])
def test_rows_labelled_minus_one_are_found_and_are_neither_right_nor_wrong(
    tmp_path, reduce, queries
):
    labels = np.where(np.arange(200) % 3, -1, LABELS)
    options = {"norm": "l2", "reduce": reduce, "bank": BANK if reduce == "csls" else None}
    asking = None if queries is None else (queries, labels)
    row = search((G, labels), asking, truth="labels", out=tmp_path, **options).iloc[0]
    order = neighbors(G, 199, query=queries, **options)
    right = np.array([(labels[r][labels[r] >= 0] == labels[q])[:10] for q, r in enumerate(order)])
    assert row["success@5"] == approx(100 * right[labels >= 0, :5].any(1).mean())
    assert pd.read_csv(tmp_path / "neighbors.csv").id.tolist() == order[:, :10].ravel().tolist()


def decisions(folder, *arguments, **options):
    search(*arguments, out=folder, **options)
    results = Results.of_one_command(map(read_record, record_files(folder)))
    return [finding.text for finding in search_findings(results)]


def test_the_decision_says_what_pays_by_how_much_and_on_which_measure(tmp_path):
    options = {"reduce": "none,nnn(k=10),dissim", "truth": "rows", "measure": "recall@1"}
    row = search(G, Q, bank=BANK, **options).iloc[1]
    [text] = decisions(tmp_path, G, Q, bank=BANK, **options)
    assert text.startswith("A correction pays: nnn(k=10)")
    assert "recall@1 from" in text
    assert f"{row['recall@1']:.1f} (+{row['recall@1_gain']:.1f} ± " in text


def test_a_transductive_gain_is_no_decision_for_the_others(tmp_path):
    first_text, second_text = decisions(tmp_path, G, Q, reduce="mp,softmax", truth="rows")
    assert "inductive correction" in first_text
    assert second_text.startswith("A transductive correction pays: softmax takes MRR@10")


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"reduce": "nnn(k=10,alpha=9)", "bank": BANK, "truth": "rows"}, "No correction is shown"),
        ({"truth": "rows"}, "No correction was tried. MRR@10 is 0."),
        ({"reduce": "csls"}, "Only right answers can show"),
    ],
)
def test_where_nothing_is_known_to_pay(tmp_path, options, start):
    [text] = decisions(tmp_path, G, Q, **options)
    assert text.startswith(start)
