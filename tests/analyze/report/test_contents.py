"""Sweeps, tuning, imbalance, the verdict on Figure 3, published figures and fonts."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text
from pytest import approx  # noqa: PT013
from scipy import stats
from support import blobs, brute_force

from hubless.analyze import evaluate, hubness
from hubless.analyze.report import tables
from hubless.analyze.report.cells import Cell
from hubless.analyze.report.options import TablesOptions
from hubless.analyze.report.plots import curves, fonts, style
from hubless.analyze.report.results import Results
from hubless.analyze.report.tabulation.details import subset_tables
from hubless.analyze.report.tabulation.latex import to_latex
from hubless.analyze.report.tabulation.table import Row, Table
from hubless.analyze.results.store import read_record, record_files, write_record
from hubless.data.features.featureset import FeatureSet, make_split

FEW = {"shots": 1, "episodes": 30}


def features(name="f", provenance=None, **sizes):
    names = ["train", "val", "test"]
    splits = {s: make_split(*blobs(seed=i, **sizes)) for i, s in enumerate(names)}
    return FeatureSet(splits, splits["train"].features.mean(0), None, provenance or {}, name)


def drafts(make, folder):
    return {
        name: (" ".join([caption, *notes]), draw)
        for name, caption, draw, notes in make(Results.load(TablesOptions(folders=folder)))
    }


def curves_of(panel):
    """Each line's x, y and half-intervals."""
    return [
        (*line.get_data(), [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()])
        for line, _, [bars] in panel.containers
    ]


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_a_sweep_is_drawn_and_warns_until_validation_has_it(tmp_path):
    options = {"norm": "whiten(shrinkage=[25,0.1,5])", "out": tmp_path, **FEW}
    runs = evaluate(features(), **options).sort_values("shrinkage")
    caption, draw = drafts(curves.sweep_drafts, tmp_path)["sweep-f-whiten-shrinkage"]
    [(x, y, intervals)] = curves_of(draw().axes[0])
    best = runs.norm[runs.accuracy.idxmax()]
    paired = evaluate(features(), **options, baseline=best).sort_values("shrinkage")
    assert [*x, *y, *intervals] == approx([0.1, 5, 25, *runs.accuracy, *paired.difference_ci95])
    assert legend_of(draw())[1:] == ["best on the split shown", curves._PAIRED]
    assert "read off the test split, so its accuracy is optimistic" in caption
    evaluate(features(), **options | {"episodes": 50}, split="val")
    caption, draw = drafts(curves.sweep_drafts, tmp_path)["sweep-f-whiten-shrinkage"]
    assert "optimistic" not in caption
    assert len(curves_of(draw().axes[0])) == 2
    assert "chosen on validation" in legend_of(draw())


def test_a_grid_of_an_own_function_gives_a_line_for_each_other_value(tmp_path):
    (path := tmp_path / "mine.py").write_text("def cut(x, a=0, b=9):\n    return x[:, a:b]\n")
    evaluate(features(), norm=f"{path}:cut(a=[0,1],b=[4,6,8])", **FEW, out=tmp_path)
    found = drafts(curves.sweep_drafts, tmp_path)
    shapes = {k: [len(x) for x, *_ in curves_of(draw().axes[0])] for k, (_, draw) in found.items()}
    assert shapes == {"sweep-f-cut-a": [2, 2, 2], "sweep-f-cut-b": [3, 3]}


def test_ours_stand_beside_the_papers_tables_and_not_in_them(tmp_path):
    options = {"out": tmp_path, **FEW}
    papers = evaluate(features(), norm="none,cl2n", **options).accuracy
    evaluate(features(), norm="cl2n", dirichlet=2, queries=5, **options)
    evaluate(features(), norm="zn", classifier="centroid=plda", **FEW, out=tmp_path / "more")
    tuned = evaluate(features(), norm="l2", classifier="ridge", tune=True, **options).iloc[0]
    auto = evaluate(features(), norm="auto", **options).iloc[0]
    found = tables(tmp_path)
    for name in ("zn-table4", "simpleshot-table1"):
        assert found[name]["1-shot"].tolist() == approx(papers.tolist())
    beside = found["beyond-papers"].set_index("Method")
    assert len(beside) == 4
    assert beside["Δ 1-shot"]["L2 + ridge"] == approx(tuned.accuracy - papers.max())
    assert found["tuning"].chosen.tolist() == [tuned.chosen, auto.chosen]
    assert set(found["tuning"]["chosen on"]) == {"val"}
    assert not drafts(curves.sweep_drafts, tmp_path)


def test_imbalance_side_by_side_and_hubness_within_episodes(tmp_path):
    runs = evaluate(
        features(size=90),
        classifier="cl2n/centroid,cl2n/soft_kmeans",
        dirichlet="2,balanced,5",
        **FEW,
        out=tmp_path,
    )
    soft = runs[runs.transductive].sort_values("dirichlet", ascending=False, na_position="first")
    found = tables(tmp_path)
    table = found["accuracy"].set_index("block").filter(regex=r"^(balanced|Dirichlet \d)$")
    assert list(table) == ["balanced", "Dirichlet 5", "Dirichlet 2"]
    assert table.loc["1-shot, transductive"].tolist() == approx(soft.accuracy.tolist())
    figure = drafts(curves.imbalance_drafts, tmp_path)["imbalance-f"][1]()
    assert list(curves_of(figure.axes[0])[1][1]) == approx(soft.accuracy.tolist())
    assert legend_of(figure)[1] == "soft k-means (transductive)"
    within = found["episode-hubness"]
    assert sorted(within["1-shot skewness"]) == approx(sorted(runs.episode_skewness))


@pytest.mark.parametrize(
    ("subsets", "helps", "verdict"),
    [(20, True, "both counts, holds."), (20, False, "is not supported"), (2, True, "too few")],
)
def test_figure_3_gets_a_verdict_from_paired_subsets(subsets, helps, verdict, tmp_path):
    rng = np.random.default_rng(0)
    clean, labels = blobs(spread=1.5)
    noisy = rng.normal(size=(len(clean), 200))
    hubness(clean, labels, norm="none,zn", k=5, out=tmp_path)
    rows = np.sort([rng.choice(len(clean), 100, replace=False) for _ in range(subsets)])
    shares = {}
    for path in record_files(tmp_path):
        record = read_record(path)
        points = clean if (record.norm == "zn") == helps else noisy
        near = np.array([brute_force(points[subset], 5) for subset in rows])
        write_record(path, replace(record, subset_rows=rows, subset_neighbors=near))
        own = labels[rows]
        wrong = [codes[found] != codes[:, None] for codes, found in zip(own, near, strict=True)]
        shares[record.norm] = 100 * np.mean(wrong, axis=(1, 2))
    row, gaps = tables(tmp_path)["zn-figure3-counts"].iloc[1], shares["zn"] - shares["none"]
    assert row["Δ from another class (%)"] == approx(gaps.mean())
    if subsets > 2:
        interval = stats.t.ppf(0.975, subsets - 1) * stats.sem(gaps)
        assert row["Δ from another class (%) ci95"] == approx(interval)
    [table] = subset_tables(Results.load(TablesOptions(folders=tmp_path)))
    assert verdict in table.note_text


def test_published_figures_stand_beside_networks_trained_as_easy(tmp_path):
    def network(name, **settings):
        training = {"method": "pretrain", "settings": settings}
        return features(name, {"dataset": "mini", "backbone": "resnet12", "training": training})

    evaluate(network("plain"), norm="cl2n", **FEW, out=tmp_path)
    assert "best-published" not in tables(tmp_path)
    ours = evaluate(network("easy", rotation=0.5), norm="cl2n", **FEW, out=tmp_path).accuracy[0]
    table = tables(tmp_path)["best-published"].set_index("Method")["1-shot"]
    assert (table["CL2N"], table["EASY, 3 networks"]) == (approx(ours), 71.75)


def titled(title):
    figure, [[panel]] = style.panels(1, 1, 1, 1)
    panel.set_title(title)
    return figure


@pytest.mark.skipif(not fonts._family_with("猫"), reason="no font for Chinese is installed")
def test_a_figure_gets_an_installed_font_for_the_users_script():
    figure = fonts.fit_fonts(titled("猫 λ"))
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each missing glyph
        figure.draw_without_rendering()
    assert {len(text.get_fontfamily()) for text in figure.findobj(Text)} == {1, 2}


def test_a_character_that_no_font_has_is_named_once(log):
    with warnings.catch_warnings(action="error"):
        for kind in ("png", "pdf"):
            style.render(titled("\U0010fffc"), kind)
    assert log.text.count("No installed font") == 1


@pytest.mark.parametrize("content", [b"\xff[", b"7"])
def test_a_damaged_list_of_earlier_files_stops_nothing(content, cli, tmp_path):
    evaluate(*blobs(), norm="l2", **FEW, out=tmp_path)
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / ".report-files.json").write_bytes(content)
    assert ".report-files.json is damaged" in cli("report", tmp_path).err
    assert (tmp_path / "report" / "index.html").exists()


def test_a_page_that_is_no_report_is_not_replaced(cli, tmp_path):
    evaluate(*blobs(), norm="l2", **FEW, out=tmp_path / "results")
    (tmp_path / "index.html").write_text("mine")
    assert "overwrite" in cli("report", tmp_path / "results", "--out", tmp_path, status=2).err
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_large_table_is_split_for_latex_with_every_number_once():
    columns = [name for i in range(8) for name in (f"{i}-shot", f"Δ {i}-shot")]
    rows = [
        Row([f"row {r}"], {name: Cell(100 * r + c + 0.25, 1) for c, name in enumerate(columns)})
        for r in range(60)
    ]
    text = to_latex(
        Table("t", "Title.", ["name"], columns, {"a": rows[:9], "b": rows[9:]}), "t", 6.875
    )
    assert text.count(r"\begin{table*}") > 1
    assert text.count(r"\label") == 1
    expected = [100 * r + c for r in range(60) for c in range(16)]
    assert sorted(map(int, re.findall(r"(\d+)\.25", text))) == expected
