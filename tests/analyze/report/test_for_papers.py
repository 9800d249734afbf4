"""Tables that go into a paper unedited, and the page that leads to them."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from support import blobs

from hubless.analyze import evaluate, hubness
from hubless.analyze.report import figures, tables
from hubless.analyze.report.cells import Cell
from hubless.analyze.report.findings import findings
from hubless.analyze.report.options import TablesOptions
from hubless.analyze.report.plots import style
from hubless.analyze.report.results import Results
from hubless.analyze.report.tabulation.catalogue import all_tables
from hubless.analyze.report.tabulation.latex import to_latex
from hubless.analyze.report.tabulation.rendering import to_markdown
from hubless.analyze.report.tabulation.table import Header, Row, Table
from hubless.analyze.results.store import read_record, record_files, write_record
from hubless.data import save_features
from hubless.data.features.featureset import FeatureSet, make_split

FEW = {"shots": 1, "episodes": 30, "jobs": 1}
SIX = ["zn", "none", "cl2n", "l2", "whiten(shrinkage=0.5)", "power(beta=0.25)+cl2n"]


def features(name="f", seed=0, classes=8, **provenance):
    rows = {
        s: blobs(seed=seed + i, classes=classes, size=40) for i, s in enumerate(["test", "train"])
    }
    splits = {split: make_split(np.abs(x), labels) for split, (x, labels) in rows.items()}
    return FeatureSet(splits, splits["train"].features.mean(0), None, provenance, name)


def built(folders, **layout):
    options = TablesOptions(folders=folders, **layout)
    return {table.name: table for table in all_tables(Results.load(options), options, papers=())}


def edit(folder, norm, **fields):
    """Change the stored results of one normalization."""
    for path in record_files(folder):
        if (record := read_record(path)).norm == norm:
            write_record(path, replace(record, caveats=replace(record.caveats, **fields)))


def assert_compiles(body, folder, options=""):
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}"
    (folder / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall("Overfull.*|multiply.defined|too large.*", done.stdout) == []


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    out = tmp_path_factory.mktemp("six")
    evaluate(features(), norm=SIX, shots=[1, 2, 4, 8, 16], episodes=30, out=out)
    return out


def test_rows_are_in_the_order_given(tmp_path):
    evaluate(features(), norm="zn,none,l2", **FEW, out=tmp_path)
    evaluate(features(), norm="cl2n,none", **FEW | {"shots": 2}, out=tmp_path)
    assert list(tables(tmp_path)["accuracy"].Method) == ["ZN", "CL2N", "L2", "None"]
    assert list(tables(tmp_path, only="norm=l2,zn")["accuracy"].Method) == ["L2", "ZN"]


def test_one_column_names_the_whole_method(tmp_path):
    rules = "cl2n/centroid,l2/plda,Mine=zn/cosine,none/ridge(alpha=2)"
    evaluate(features(), classifier=rules, **FEW, out=tmp_path)
    table = built(tmp_path, name="none/ridge(alpha=2)=Ridge, α=2")["accuracy"]
    assert table.label_heads == ["Method"]
    labels = [label for row in table.rows for label in row.labels]
    assert labels == ["CL2N + centroid", "L2 + PLDA", "Mine", "Ridge, α=2"]


def test_the_default_in_a_sweep_is_spelled_out(tmp_path):
    evaluate(features(), norm="l2", classifier="ridge(alpha=[0.1,1]),cosine", **FEW, out=tmp_path)
    methods = list(tables(tmp_path)["accuracy"].Method)
    assert methods == ["ridge(alpha=0.1)", "ridge(alpha=1)", "cosine"]


def test_long_headings_wrap_and_a_long_table_is_cut_between_its_blocks():
    columns = ["eurosat-siglip2-base.npz", "grocery-siglip2-base.npz", "Mean", "Mean rank"]
    rows = [Row([f"Method {i}", "40"], dict.fromkeys(columns, Cell(50.0, 1.0))) for i in range(20)]
    blocks = {f"{shots}-shot": rows for shots in (1, 4, 16)}
    latex = to_latex(Table("t", "T.", ["Method", "Extra labels"], columns, blocks), "t", 4.75)
    assert r"\shortstack[l]{\strut Extra" in latex
    assert latex.count("Method 0") == latex.count("-shot") == 3


def test_a_name_that_nothing_has_is_noted(six, log):
    tables(six, name="cl2m=Ours")
    assert "Did you mean 'cl2n'?" in log.text


def test_six_rows_with_a_baseline_are_one_float_with_grouped_headers(six):
    latex = to_latex(built(six, baseline="none")["accuracy"], "t", 4.75)
    assert latex.count(r"\begin{table") == 1
    assert r"\cmidrule" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex isn't installed")
@pytest.mark.parametrize("options", ["", "twocolumn"])
@pytest.mark.usefixtures("no_figures")
def test_two_reports_compile_in_one_paper(options, cli, six, tmp_path):
    cli("report", six, "--baseline", "none", "--out", tmp_path / "a")
    ours = ["--latex-name", r"zn=\textsc{Ours} ($\alpha=1$)", "--only", "shots=1"]
    cli("report", six, *ours, "--out", tmp_path / "b")
    body = "\n".join(path.read_text() for path in tmp_path.glob("*/tables/*.tex"))
    assert r"{\textsc{Ours} ($\alpha=1$)}" in body
    assert "| ZN |" in (tmp_path / "b/tables/accuracy.md").read_text()
    assert_compiles(body, tmp_path, options)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex isn't installed")
def test_tables_of_any_shape_fit_the_page(tmp_path):
    rng = np.random.default_rng(0)
    words = [
        "CL2N",
        "whiten(shrinkage=0.25)+cl2n",
        "OPENCLIP_ViT_bigG_14_laion2b_s39b_b160k.npz",
        "a/long/path/to/it.h5",
        "猫猫",
        "+",
    ]

    def text(most):
        return " ".join(rng.choice(words, rng.integers(1, most + 1)))

    floats = []
    for number in range(12):
        columns = [str(i) for i in range(rng.integers(1, 14))]
        heads = ["Method", "Chosen", "On"][: rng.integers(1, 3)]
        cells = {c: Cell(-100.0, 10.0, best=rng.random() < 0.5, tied=True) for c in columns}
        rows = [Row([text(3) for _ in heads], cells) for _ in range(rng.integers(1, 12))]
        table = Table("t", text(9), heads, columns, {text(8): rows}, [text(30)])
        groups = [text(1) for _ in columns]
        table.headers = {c: Header(groups[int(c) // 3], f"{c}-shot") for c in columns}
        floats.append(to_latex(table, f"t{number}", 4.75))
    assert_compiles("\\clearpage\n".join(floats), tmp_path)


@pytest.mark.usefixtures("no_figures")
def test_a_label_stays_when_results_are_added(cli, tmp_path):
    labels = set()
    for norm in ("l2", "zn"):
        evaluate(features(), norm=norm, **FEW, out=tmp_path)
        cli("report", tmp_path)
        latex = (tmp_path / "report/tables/accuracy.tex").read_text()
        labels |= set(re.findall(r"\\label\{(.*?)\}", latex))
    assert len(labels) == 1


def test_captions_are_short_and_nothing_in_a_table_names_a_flag(six):
    for table in built(six, baseline="none").values():
        assert len(re.findall(r"\.( |$)", table.caption)) <= 2
        assert "--" not in table.caption + table.note_text


def test_feature_sets_of_one_name_are_told_apart_without_their_whole_paths(tmp_path):
    for seed, out in enumerate("ab"):
        evaluate(features(seed=seed), norm="l2", **FEW, out=tmp_path / out / "results")
    table = tables([tmp_path / out / "results" for out in "ab"])["accuracy"]
    assert list(table.Method) == ["L2", "L2"]
    assert list(table.features) == ["a/results/f", "b/results/f"]


def test_a_caveat_is_marked_where_it_holds(tmp_path):
    cut = features(training_cut_short="trained for 2 of 100 epochs")
    evaluate(cut, norm="l2,zn", **FEW, out=tmp_path)
    edit(tmp_path, "zn", collapsed_share=0.9)
    table = built(tmp_path)["accuracy"]
    assert "Training was cut short: trained for 2 of 100 epochs." in table.notes
    assert "| ZN<sup>a</sup> |" in to_markdown(table)
    assert r"\textsuperscript{a}~Collapsed" in to_latex(table, "t", 4.75)
    caveats = tables(tmp_path)["accuracy"]["1-shot caveats"]
    assert list(caveats) == ["training cut short", "collapsed; training cut short"]


def test_a_row_with_more_labels_says_so_and_does_not_take_the_bold(tmp_path):
    runs = evaluate(features(), norm="none,l2,zn", **FEW, out=tmp_path).set_index("norm").accuracy
    edit(tmp_path, runs.idxmax(), val_labels=20)
    table = built(tmp_path)["accuracy"]
    assert table.label_heads == ["Method", "Extra labels"]
    [bold] = [row for row in table.rows if row.cells["1-shot"].best]
    assert bold.cells["1-shot"].value == approx(runs.drop(runs.idxmax()).max())
    assert sorted(row.labels[1] for row in table.rows) == ["0", "0", "20"]


def test_the_mean_and_the_mean_rank_across_data_sets(tmp_path):
    sets = [features("birds", 0, classes=8), features("cars", 5, classes=9)]
    base = features("imagenet", 9)
    runs = evaluate(sets, norm="none,cl2n,zn", base=base, **FEW, out=tmp_path)
    accuracy = runs.pivot_table("accuracy", "norm", "features", sort=False)
    table = tables(tmp_path)["data-sets"]
    assert list(table["mean"]) == approx(list(accuracy.mean(axis=1)))
    assert list(table["mean rank"]) == approx(stats.rankdata(-accuracy, axis=0).mean(1))
    options = TablesOptions(folders=tmp_path)
    results = Results.load(options)
    [across] = [t for t in all_tables(results, options, papers=()) if t.name == "data-sets"]
    assert "training statistics is imagenet" in across.note_text
    [first, *_] = findings(results, [across])
    assert f"averages {table['mean'].max():.2f} %" in first.text


def test_networks_are_matched_across_data_sets_by_their_names(tmp_path):
    sizes = {"birds": 8, "cars": 9}
    sets = [
        features(f"{data}-{network}.h5", seed, classes)
        for data, classes in sizes.items()
        for seed, network in enumerate(["clip", "dino"])
    ]
    evaluate(sets, norm="l2", **FEW, out=tmp_path)
    assert [row.labels for row in built(tmp_path)["data-sets"].rows] == [["clip"], ["dino"]]


def test_three_or_more_shots_are_drawn_as_curves(six):
    [panel] = figures(six, only="norm=zn,none")["shots-f"].axes
    drawn = [list(line.get_ydata()) for line, *_ in panel.containers]
    table = tables(six)["accuracy"].filter(regex="shot$")
    assert np.array(drawn) == approx(table.to_numpy()[:2])


def test_the_papers_layouts_are_written_only_on_request(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(style, "render", lambda figure, kind: b"")
    evaluate(features(), norm="none,zn", **FEW, out=tmp_path)
    hubness(features(), norm="none,zn", k=5, out=tmp_path)
    cli("report", tmp_path)
    written = {path.stem for path in tmp_path.glob("report/*/[zs]*")}
    assert written == {"zn-figure1-f", "zn-figure3-f"}
    assert {"zn-table4", "simpleshot-table1"} <= set(tables(tmp_path))
    (tmp_path / "plan.json").write_text('{"recipe": "mine", "papers": ["simpleshot"]}')
    cli("report", tmp_path)
    assert {path.stem for path in tmp_path.glob("report/tables/[zs]*")} == {"simpleshot-table1"}


def test_the_first_finding_is_the_users_method_against_the_best_other(tmp_path):
    norms = {"none": "none", "zn": "zn", "cut": lambda x: x[:, :4]}
    sets = [features(name, seed) for seed, name in enumerate("abcdef")]
    runs = evaluate(sets, norm=norms, **FEW, out=tmp_path).query("features == 'a'")
    accuracy = runs.set_index("norm").accuracy
    found = findings(Results.load(TablesOptions(folders=tmp_path)))
    gap = accuracy["cut"] - accuracy.drop("cut").max()
    assert len(found) == 5
    assert found[0].text.startswith(f"cut reaches {accuracy['cut']:.2f} % at 1 shot (−{-gap:.2f} ±")


def test_the_page_shows_the_command_behind_a_table(cli, six, tmp_path):
    cli("report", six, "--only", "shots=1", "--out", tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert "<pre>evaluate(features=&lt;FeatureSet f&gt;, norm=[" in page
    assert re.search("<pre>hubless report six\\d* --only shots=1 --out", page)


def test_train_test_has_a_paired_table_for_each_measure_and_counts_its_labels(cli, tmp_path):
    rows, labels = blobs(size=40)
    is_test = np.arange(len(rows)) % 40 < 5 + 2 * labels
    splits = {"train": (rows[~is_test], labels[~is_test]), "test": (rows[is_test], labels[is_test])}
    save_features(tmp_path / "f.h5", splits)
    options = {"protocol": "train-test", "shots": 2, "episodes": 4, "out": tmp_path / "out"}
    options |= {"classifier": "l2/centroid,l2/ridge", "baseline": "centroid", "tune": True}
    evaluate(tmp_path / "f.h5", **options)
    ridge = evaluate(tmp_path / "f.h5", val_shots=3, **options).iloc[1]
    table = tables(tmp_path / "out", baseline="centroid")["macro-f1"]
    assert list(table["2-shot labels"]) == [16, 16, 40]
    shown = table.iloc[2][["2-shot", "Δ 2-shot", "Δ 2-shot ci95"]]
    assert list(shown) == approx(
        list(ridge[["macro_f1", "macro_f1_difference", "macro_f1_difference_ci95"]])
    )


def test_with_even_classes_the_class_mean_is_not_repeated(cli, tmp_path):
    for classes in (4, 6):
        rows, labels = blobs(classes=classes, size=20)
        splits = {"train": (rows[::2], labels[::2]), "test": (rows[1::2], labels[1::2])}
        save_features(tmp_path / f"{classes}.h5", splits)
    flags = ["--protocol", "train-test", "--norm", "l2", "--shots", "1,2", "--episodes", 3]
    flags += ["--jobs", 1, "--out", tmp_path]
    printed = cli("evaluate", tmp_path / "4.h5", tmp_path / "6.h5", *flags).out
    assert printed.count("Accuracy and class-mean accuracy (%)") == 2  # one for each data set
    assert "3 draws of training supports for 6 classes" in printed
    assert " 6–12 " in printed  # the labels
    found = built(tmp_path)
    assert "class-mean" not in found
    assert "Class-mean accuracy equals accuracy here." in found["accuracy"].notes


def test_the_counts_and_the_finding_of_hubness_keep_their_marks(tmp_path):
    cut = features(training_cut_short="trained for 2 of 100 epochs")
    hubness(cut, norm="none,zn", k=5, out=tmp_path)
    results = Results.load(TablesOptions(folders=tmp_path))
    *_, counts = all_tables(results, TablesOptions(folders=tmp_path), ["zn"])
    assert counts.name == "zn-figure3-counts"
    assert "Training was cut short: trained for 2 of 100 epochs." in counts.notes
    assert "cut short" in findings(results)[0].subject
