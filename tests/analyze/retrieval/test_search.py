"""`search` and `neighbors`, as users call them."""

import shutil

import faiss
import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy.spatial.distance import cdist
from scipy.stats import skew
from search_data import BANK, G, Q, first, write_files
from support import FIXTURES, normalized

from hubless.analyze import hubness, neighbors, report, search
from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.data import save_features


def csls(gallery, queries, bank, k=10):
    s, b = (1 - cdist(x.astype(float), gallery.astype(float), "cosine") for x in (queries, bank))
    return 2 * s - np.sort(s)[:, -k:].mean(1, keepdims=True) - np.sort(b.T)[:, -k:].mean(1)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path)


@pytest.mark.parametrize("norm", ["none", "l2", "cl2n", "zn"])
def test_queries_are_normalized_like_the_gallery(norm):
    base = G[:50] + 1 if norm == "cl2n" else None
    g, q = (normalized(x, norm, (G[:50] + 1).mean(0, np.float64)) for x in (G, Q))
    assert (neighbors(G, 10, query=Q, norm=norm, base=base) == first(cdist(q, g))).all()
    found = neighbors(G, 10, query=Q, norm=norm, base=base, reduce="csls(k=3)")
    assert (found == first(-csls(g, q, q, 3))).all()


@pytest.mark.parametrize("name", REDUCTIONS)
def test_with_a_bank_each_query_is_answered_alone(name):
    bank = BANK if REDUCTIONS[name].uses_bank else None
    together = neighbors(G, query=Q, reduce=name, bank=bank)
    assert (neighbors(G, query=Q[7:8], reduce=name, bank=bank) == together[7]).all()


def test_the_table_against_its_definitions():
    table = search(G, Q, reduce=["none", "csls"], truth="rows").set_index("reduce")
    rows = {"none": first(cdist(Q, G, "cosine")), "csls": first(-csls(G, Q, Q))}
    right = {name: found == np.arange(200)[:, None] for name, found in rows.items()}
    for name, found in rows.items():
        counts, row = np.bincount(found.ravel(), minlength=200), table.loc[name]
        for k in (1, 5, 10):
            assert row[f"recall@{k}"] == approx(100 * right[name][:, :k].any(1).mean())
        assert row["mrr@10"] == approx((right[name] / np.arange(1, 11)).sum(1).mean())
        assert (row.skewness, row.antihub_occurrence) == approx(
            (skew(counts), np.mean(counts == 0))
        )
    gains = 100.0 * right["csls"][:, 0] - 100.0 * right["none"][:, 0]
    assert table.loc["csls", "recall@1_gain"] == approx(gains.mean())
    assert table.loc["csls", "recall@1_gain_ci95"] == approx(
        1.971957 * gains.std(ddof=1) / 200**0.5
    )
    assert gains.mean() > 5


def test_recall_looks_as_deep_as_its_name_says_whatever_k_is():
    shallow, usual = (search(G, Q, k=k, truth="rows")["recall@10"][0] for k in (1, 10))
    assert shallow == usual


def test_normalizations_that_share_a_pass_give_the_answers_that_they_give_alone():
    options = {"reduce": "all", "truth": "rows", "base": G[:50] + 1}
    norms = ["none", "l2", "cl2n", "zn"]
    alone = pd.concat([search(G, Q, norm=norm, **options) for norm in norms], ignore_index=True)
    together = search(G, Q, norm=norms, **options)
    measures = ["mrr@10", "skewness", "gini"]
    pd.testing.assert_frame_equal(together[measures], alone[measures], check_exact=True)


def test_copies_tie_to_the_lower_row_under_mp():
    x = np.random.default_rng(0).uniform(1, 2, (40, 6)).astype("f4")
    rows = neighbors(np.r_[x, x], 2, query=x + 1e-4, reduce="mp")
    assert (rows[:, 1] == rows[:, 0] + 40).all()


def test_what_used_the_test_queries_is_marked(log):
    def marked(**options):
        table = search(G, Q, reduce="all", **options)
        return set(table.reduce[table.transductive])

    assert marked() == {"csls", "nnn", "softmax", "qbnorm"}
    assert marked(bank=BANK) == set()
    assert marked(bank=np.concatenate([BANK, Q[:3]]).astype(float)) == marked()
    assert "The bank holds 3 of the queries" in log.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"query": Q[:9], "truth": "rows"}, "9 queries and 200"),
        ({"query": None, "truth": "rows"}, "needs --query"),
        ({"truth": "labels"}, "needs labels"),
        ({"truth": "row"}, "is no file"),
        ({"truth": [(i + 1, i + 1) for i in range(200)]}, "from 0 to 199"),
        ({"truth": np.arange(200)}, "pairs"),
        ({"query": Q[:, :5]}, "dimensions"),
        ({"query": np.vstack([Q, 0 * Q[:1]])}, "queries.*row 200"),
        ({"bank": 0 * BANK, "reduce": "csls", "norm": "none"}, "bank.*row 0"),
        ({"k": 201}, "only 200 rows"),
        ({"query": Q[:50], "reduce": "nnn"}, "128 neighbours from the bank, which offers 50"),
        ({"reduce": "cls"}, "Did you mean 'csls'"),
        ({"reduce": "csls", "tune": True}, "--truth"),
        ({"norm": "cs_l2"}, "whole split"),
        ({"reduce": "mp", "export": "x.npz"}, "depends on the query"),
        ({"reduce": "csls,ls", "export": "x.npz"}, "one reduction"),
        ({"reduce": "ls", "norm": "none", "export": "x.npz"}, "one length"),
    ],
)
def test_mistakes_are_refused(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=cause):
        search(G, **{"query": Q} | options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"reduce": "ls", "bank": BANK}, "--bank has no effect"),
        ({"reduce": "csls(k=3)", "truth": "rows", "tune": True}, "--tune has no effect"),
        ({"seed": 1}, "--seed has no effect"),
        ({"base": BANK}, "--base has no effect"),
        ({"reduce": "csls", "norm": "none"}, "also makes the vectors unit"),
        ({"query": G}, "each finds itself"),
    ],
)
def test_what_may_surprise_is_noted(log, options, note):
    search(G, **{"query": Q} | options)
    assert note in log.text


@pytest.mark.parametrize(
    ("name", "norm"),
    [(name, "l2") for name, kind in REDUCTIONS.items() if kind.exportable]
    + [("dissim", "none"), ("csls", "none"), ("ls", "zn")],
)
def test_a_faiss_index_serves_the_export(tmp_path, name, norm):
    options = {"reduce": name, "norm": norm, "bank": BANK if REDUCTIONS[name].uses_bank else None}
    search(G, Q, export=tmp_path / "index.npz", **options)
    saved = np.load(tmp_path / "index.npz")
    assert saved["gallery"].shape == (200, 17)
    assert (saved["queries"][:, -1] == 1).all()
    index = faiss.IndexFlatIP(17)
    index.add(saved["gallery"])
    assert (index.search(saved["queries"], 5)[1] == neighbors(G, query=Q, **options)).all()


COMMAND = "search g.h5 --query q.h5 --reduce none,csls --bank bank.h5 --truth rows --out out"


def test_the_command_writes_the_answers_the_table_and_a_figure(files, cli):
    shown = cli(*COMMAND.split()).out
    scores = csls(G, Q, BANK)
    answers = pd.read_csv("out/neighbors.csv").query("reduce == 'csls'")
    assert answers["query"].tolist() == [f"q{i}" for i in range(200) for _ in range(10)]
    assert answers.id.tolist() == [f"g{i}" for i in first(-scores).ravel()]
    assert answers.score.to_numpy() == approx(-np.sort(-scores)[:, :10].ravel())
    assert f"{pd.read_csv('out/search.csv')['recall@1'][1]:.1f} (+" in shown
    assert list((files / "out" / "figures").glob("search-*.png"))


def test_a_stored_search_is_reused(files, log):
    options = {"reduce": "none,csls", "truth": "rows", "tune": True, "out": "out"}
    computed = search("g.h5", "q.h5", **options)
    pd.testing.assert_frame_equal(search("g.h5", "q.h5", **options), computed)
    assert "reused 2 results" in log.text


@pytest.mark.parametrize(("changed", "left"), [("bank.h5", ["none", "ls"]), ("q.h5", ["ls"])])
def test_a_changed_input_supersedes_the_searches_that_read_it(files, log, changed, left):
    search("g.h5", "q.h5", reduce="none,csls", bank="bank.h5", out="out")
    save_features(changed, Q + 1)
    search("g.h5", "q.h5", reduce="ls,nnn(k=3)", bank="bank.h5", out="out")
    assert [name for name in pd.read_csv("out/search.csv").reduce if name != "nnn(k=3)"] == left
    assert f"in {changed}" in log.text


def test_an_export_replaces_no_input(files):
    np.savez("g.npz", features=G)
    with pytest.raises(ValueError, match="would overwrite the input"):
        search("g.npz", Q, export="g.npz")


def test_the_answers_replace_no_input(files):
    (files / "neighbors.csv").write_text("q0,g0\nq1,g1\n")
    with pytest.raises(ValueError, match="would overwrite the input"):
        search("g.h5", "q.h5", truth="neighbors.csv", out=".")


def test_files_named_like_splits_keep_the_roles_that_they_were_given(files):
    np.save("train.npy", G)
    np.save("test.npy", Q)
    assert (neighbors("train.npy", query="test.npy") == neighbors(G, query=Q)).all()


def test_one_file_may_hold_the_gallery_and_the_queries(files):
    save_features("both.h5", {"train": G, "test": Q})
    found = neighbors("both.h5", query="both.h5", split="train", query_split="test")
    assert (found == neighbors(G, query=Q)).all()


def test_a_report_has_the_table_and_the_figure(files):
    found = search("g.h5", "q.h5", reduce="none,csls,ls", truth="rows", out="out")
    hubness("g.h5", query="q.h5", norm="l2", k=5, out="out")
    shown = report.tables("out")
    table = shown["search"]
    assert table.Reduction.tolist() == ["none", "csls (transductive)", "ls"]
    assert table["R@1"].tolist() == approx(found["recall@1"].tolist())
    assert table["Δ R@10 ci95"][1] == approx(found["recall@10_gain_ci95"][1])
    assert shown["search-hubness"].Skewness[0] == approx(
        hubness(G, query=Q, norm="l2", k=5).skewness[0]
    )
    curves, named = report.figures("out")["search-g-h5-test-q-h5-l2"].axes
    counts = np.bincount(first(cdist(Q, G, "cosine")).ravel())
    assert named.get_yticklabels()[0].get_text() == f"g{counts.argmax()}"
    assert curves.lines[0].get_ydata()[0] == counts.max() > curves.lines[1].get_ydata()[0]


@pytest.mark.slow
def test_the_hubs_are_pictured_where_the_images_are_at_hand(photos, tmp_path, cli):
    features = tmp_path / "f.h5"
    net = tmp_path / "net.py"
    net.write_text("import torch\ndef flat(): return torch.nn.Flatten()\n")
    cli(
        "extract", "--dataset", photos, "--backbone", f"{net}:flat", "--size", 16, "--out", features
    )
    search(features, features, query_split="val", reduce="csls", out=tmp_path / "out")
    [figure] = [f for name, f in report.figures(tmp_path / "out").items() if "search-hubs" in name]
    assert all(panel.images[0].get_array().std() > 0 for panel in figure.axes[:2])


def test_a_stored_search_and_an_export_of_the_first_formats_still_hold(tmp_path):
    folder = shutil.copytree(FIXTURES / "search1", tmp_path / "copy")
    sets = folder / "gallery.h5", folder / "queries.h5"
    options = {"reduce": "csls(k=3)", "truth": "rows", "k": 2}
    stored = report.tables(folder)["search"]
    search(*sets, **options, out=folder, export=tmp_path / "index.npz")
    pd.testing.assert_frame_equal(stored, report.tables(folder)["search"])
    old, new = np.load(FIXTURES / "search1" / "index.npz"), np.load(tmp_path / "index.npz")
    assert old["gallery"] == approx(new["gallery"], abs=1e-6)
    assert set(old) <= set(new)
