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
        ({"truth": pd.DataFrame()}, "no right answer"),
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
        ({"truth": "rows", "measure": "recall@7"}, "set --k"),
        ({"measure": "recall@1"}, "--truth"),
        ({"query": Q[:3], "reduce": "softmax"}, "10 or more, not 3"),
        ({"metric": "dot", "reduce": "ls"}, "no sense under --metric dot.*none, csls, nnn"),
        ({"metric": "euclidean", "reduce": "csls"}, "no sense under --metric euclidean"),
        ({"reduce": "csls,ls", "run": "x.run"}, "one reduction"),
        ({"run": "x.txt", "html": "x.txt"}, "the same file"),
        ({"query": "queries.npy"}, "no file or folder"),
        ({"query": "a long one " * 50}, "no file or folder.*If it is a sentence"),
        ({"query": "one.jpg"}, "no photo one.jpg"),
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
        ({"query": G}, "own row is left out"),
        ({"size": 32}, "no use for --size"),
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


@pytest.mark.parametrize("role", ["query", "bank", "truth"])
def test_files_of_one_name_in_two_folders_keep_their_results(files, role):
    for shift, folder in enumerate(["de", "tr"]):
        (files / folder).mkdir()
        pairs = np.column_stack([np.arange(200), np.roll(np.arange(200), shift)])
        np.save(f"{folder}/x.npy", pairs if role == "truth" else Q + shift)
    for folder in ["de", "tr", "de"]:
        search(G, **{"query": Q, role: f"{folder}/x.npy"}, reduce="csls", out="out")
    assert sorted(pd.read_csv("out/search.csv")[role]) == ["tr/x.npy", "x.npy"]


LONG = G * np.linspace(0.3, 3, 200, dtype=np.float32)[:, None]


@pytest.mark.parametrize(
    ("options", "metric", "scores"),
    [
        ({}, "cosine", 1 - cdist(Q, LONG, "cosine")),
        ({"norm": "zn"}, "cosine", 1 - cdist(Q, LONG, "correlation")),
        ({"norm": "l2+zn"}, "cosine", 1 - cdist(Q, LONG, "correlation")),
        ({"norm": "none"}, "euclidean", -cdist(Q, LONG)),
        ({"norm": "none", "metric": "cosine"}, "cosine", 1 - cdist(Q, LONG, "cosine")),
        ({"metric": "euclidean"}, "euclidean", -cdist(Q, LONG)),
        ({"metric": "Dot"}, "dot", Q.astype(float) @ LONG.T),
    ],
)
def test_the_metric_ranks_and_scores_and_is_named(tmp_path, options, metric, scores):
    assert search(LONG, Q, out=tmp_path, **options).metric.item() == metric
    answers = pd.read_csv(tmp_path / "neighbors.csv")
    assert answers.id.tolist() == first(-scores).ravel().tolist()
    assert answers.score.to_numpy() == approx(-np.sort(-scores)[:, :10].ravel())
    if "metric" in options:
        assert (neighbors(LONG, 10, query=Q, **options) == first(-scores)).all()


def test_a_folder_holds_each_metric_once(tmp_path):
    for metric in (None, "euclidean", "dot"):
        search(LONG, Q, norm="none", metric=metric, truth="rows", out=tmp_path)
    assert sorted(pd.read_csv(tmp_path / "search.csv").metric) == ["dot", "euclidean"]
    assert len(report.tables(tmp_path)["search"]) == 2


def test_all_reductions_are_those_that_suit_the_metric():
    assert search(G, Q, reduce="all", metric="dot").reduce.tolist() == ["none", "csls", "nnn"]
    assert set(search(G, Q, reduce="all").metric) == {"cosine"}


@pytest.mark.parametrize(
    "options",
    [{"reduce": "csls"}, {"reduce": "softmax", "norm": "zn"}, {"reduce": "nnn", "metric": "dot"}],
)
def test_three_new_rows_are_exported_as_they_would_have_been_with_the_rest(files, options):
    search(LONG, Q, bank="bank.h5", export="whole.npz", **options)
    search(LONG[:-3], Q, bank=files / "bank.h5", export="index.npz", **options)
    search(LONG[-3:], Q, bank="index.npz", export="new.npz", **options)
    whole, old, new = (np.load(f"{name}.npz") for name in ("whole", "index", "new"))
    joined = np.r_[old["gallery"], new["gallery"]]
    assert joined == approx(whole["gallery"], rel=1e-5)
    assert (
        first(-old["queries"] @ joined.T, 5) == neighbors(LONG, query=Q, bank=BANK, **options)
    ).all()
    assert old["bank_name"] == "bank.h5"


@pytest.mark.parametrize("other", [{"reduce": "csls(k=5)"}, {"norm": "zn"}, {"metric": "dot"}])
def test_new_rows_that_would_not_fit_an_export_are_refused(files, other):
    search(G, Q, reduce="csls", export="index.npz")
    with pytest.raises(ValueError, match=r"--norm l2 --metric cosine --reduce 'csls\(k=10\)'"):
        search(G[:3], Q, bank="index.npz", export="new.npz", **{"reduce": "csls"} | other)


def test_a_stored_export_of_the_second_format_serves_as_a_bank(tmp_path):
    stored = FIXTURES / "search2" / "index.npz"
    gallery = FIXTURES / "search1" / "gallery.h5"
    search(gallery, reduce="csls(k=3)", bank=stored, export=tmp_path / "new.npz")
    assert np.load(tmp_path / "new.npz")["gallery"] == approx(np.load(stored)["gallery"], abs=1e-6)
    with pytest.raises(ValueError, match="holds no bank"):
        search(gallery, reduce="csls(k=3)", bank=FIXTURES / "search1" / "index.npz")


def test_a_handful_of_queries_gets_its_answers_with_short_ids_and_no_hubness(files, cli):
    save_features("few.h5", Q[:2], ids=["start" + "\n\x1b" * 200 + "end", "q1"])
    shown = cli("search", "g.h5", "--query", "few.h5", "--out", "out").out
    assert "by the cosine" in shown
    assert "skewness" not in shown
    assert "\x1b" not in shown
    assert max(map(len, shown.splitlines())) < 100
    assert not (files / "out" / "figures").exists()


def test_an_export_names_no_folder_of_its_inputs(files):
    (files / "mine.py").write_text("def double(x): return 2 * x\n")
    inputs = {"bank": files / "bank.h5", "norm": f"{files}/mine.py:double"}
    search(files / "g.h5", files / "q.h5", reduce="csls", export="index.npz", **inputs)
    assert not any(files.name in str(array) for array in np.load("index.npz").values())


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
    assert table.Method.tolist() == ["none", "csls (transductive)", "ls"]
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
    assert "S@1" in stored  # it was called recall, which needs more than was stored
    search(*sets, **options, out=folder, export=tmp_path / "index.npz")
    stored.columns = stored.columns.str.replace("S@", "R@")
    again = report.tables(folder)["search"]
    pd.testing.assert_frame_equal(stored.select_dtypes("number"), again.select_dtypes("number"))
    old, new = np.load(FIXTURES / "search1" / "index.npz"), np.load(tmp_path / "index.npz")
    assert old["gallery"] == approx(new["gallery"], abs=1e-6)
    assert set(old) <= set(new)
