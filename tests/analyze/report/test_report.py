import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from pytest import approx  # noqa: PT013
from scipy import stats
from support import blobs

from hubless.analyze import evaluate, hubness
from hubless.analyze.report import figures, tables
from hubless.analyze.report.options import ReportOptions
from hubless.analyze.report.plots import style
from hubless.analyze.report.writing import write_report
from hubless.analyze.results.store import record_files
from hubless.data.features.featureset import FeatureSet, Head, make_split

AWKWARD = ["a_b & 50% $x$", "<b>", "x|y", "=1+1", "[é] \\input{/dev/null} ^~# 猫 --"]


def model(name, seed=0, method="pretrain", norm="none", shots=None, dataset="mini", **sizes):
    splits = {
        s: make_split(*blobs(seed=seed + 10 * i, **sizes)) for i, s in enumerate(["test", "val"])
    }
    history = [
        {"epoch": e}
        | {f"val_{n}": 40 + e + i for i, n in enumerate(["none", "l2", "cl2n", "cs_l2", "zn"])}
        for e in range(1, 4)
    ]
    training = {"method": method, "norm": norm, "shots": shots, "seed": seed, "started_from": {}}
    training |= {"settings": {"epochs": 3, "val_episodes": 9, "val_ways": 5}, "history": history}
    provenance = {"dataset": dataset, "backbone": "conv4-64", "form": "folders", "image_side": 84}
    provenance |= {"images": {"test": dataset}, "preprocess": {}, "training": training}
    provenance |= {"data": "/nowhere", "split_seed": None}
    head = Head(method, norm, shots, 1.0, weight=np.ones(12), bias=np.zeros(12)) if shots else None
    return FeatureSet(splits, np.full(12, 2.0), head, provenance, name)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    models = [model("pre")]
    models += [model(f"p-{n}-{k}shot", k, "protonet", n, k) for n in ("none", "zn") for k in (1, 5)]
    for split in ("val", "test"):
        evaluate(models, episodes=50, split=split, out=out)
    hubness(models, out=out)
    return out


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    out = tmp_path_factory.mktemp("awkward")
    features = model(AWKWARD[0])
    norms = dict(zip(AWKWARD[1:], ["none", "l2", "zn", "cl2n"], strict=True))
    labelled = make_split(features["test"].features, np.repeat([*AWKWARD, "a", "b", "c"], 30))
    features = replace(features, splits={"test": labelled})
    evaluate(features, norm=norms, episodes=20, out=out)
    hubness(features, norm=norms, out=out)
    write_report(ReportOptions(folders=out), title="<script>alert(1)</script>")
    return out


def test_the_papers_layouts_hold_our_numbers_beside_theirs(stored):
    found, ours = tables(stored), pd.read_csv(stored / "accuracy.csv").query("split == 'test'")
    ours = ours.set_index(["features", "norm", "shots"]).accuracy
    table4 = found["zn-table4"].set_index("Method")
    assert list(table4.index) == ["None", "L2", "CS_L2", "SimpleShot", "ZN"]
    assert table4.loc["ZN", "1-shot"] == approx(ours["pre", "zn", 1])
    assert table4.loc["ZN", ["1-shot paper", "k=5 paper"]].tolist() == [52.80, 2.411]
    assert table4.loc["ZN", "1-shot Δ"] == approx(ours["pre", "zn", 1] - 52.80)
    for name in ("zn-table1", "zn-table5"):
        row = found[name].set_index("Method").loc["ProtoNet+ZN"]
        assert (row["1-shot"], row["5-shot"]) == approx(
            [ours[f"p-zn-{k}shot", "trained", k] for k in (1, 5)]
        )
        assert row["5-shot paper"] == 71.78
    assert found["simpleshot-table4"].set_index("Method").loc["L2N", "5-shot"] == approx(
        ours["p-none-5shot", "l2", 5]
    )


@pytest.fixture(scope="module")
def of_one_model(stored, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    write_report(ReportOptions(folders=stored, out=out, only="features=pre", papers="zn"))
    return out


@pytest.mark.usefixtures("no_figures")
def test_a_copy_of_the_results_gives_the_same_tables(cli, stored, of_one_model, tmp_path):
    copy = shutil.copytree(stored, tmp_path / "copy")
    cli("report", copy, "--only", "features=pre", "--papers", "zn")
    ours, theirs = (
        {path.name: path.read_bytes() for path in (folder / "tables").glob("*.[cm]*")}
        for folder in (copy / "report", of_one_model)
    )
    assert ours == theirs


def test_a_caption_says_how_we_differ_from_the_paper(of_one_model):
    caption = (of_one_model / "tables" / "zn-table4.md").read_text()
    for fact in ("50 5-way episodes", "random choice of episodes", "copy at 84 px", "epochs 3"):
        assert fact in caption


def test_the_page_names_the_choice_of_validation(stored, of_one_model):
    val = pd.read_csv(stored / "accuracy.csv").query("features == 'pre' and split == 'val'")
    best = val.groupby("norm").accuracy.mean().idxmax().upper().replace("NONE", "None")
    assert f"<li>Validation chooses {best}:" in (of_one_model / "index.html").read_text()


def test_the_best_and_those_that_cannot_be_told_from_it(tmp_path):
    noise = np.random.default_rng(0).normal(size=(240, 12))
    norms = {
        "plain": "none",
        "close": lambda x: x + 0.01 * noise[: len(x)],
        "poor": lambda x: x[:, :1],
    }
    evaluate(*blobs(), norm=norms, shots=1, episodes=200, out=tmp_path)
    table = tables(tmp_path, baseline="plain")["accuracy"].set_index("norm")
    assert sorted(table["1-shot mark"][["plain", "close"]]) == ["best", "tied"]
    assert pd.isna(table["1-shot mark"]["poor"])
    assert table["Δ 1-shot"]["poor"] == approx(table["1-shot"]["poor"] - table["1-shot"]["plain"])


def test_seeds_are_pooled_with_the_seed_as_the_unit(tmp_path):
    models = [model(f"m-seed{seed}", seed) for seed in range(3)]
    runs = evaluate(models, norm="none,zn", shots=1, episodes=50, out=tmp_path)
    plain, zn = (runs.accuracy[runs.norm == norm].to_numpy() for norm in ("none", "zn"))
    row = tables(tmp_path, baseline="none")["accuracy"].iloc[1]
    assert (row.features, row["1-shot runs"], row["1-shot"]) == ("m", 3, approx(zn.mean()))
    assert row["1-shot ci95"] == approx(stats.t.ppf(0.975, 2) * stats.sem(zn))
    assert row["Δ 1-shot ci95"] == approx(stats.t.ppf(0.975, 2) * stats.sem(zn - plain))


def test_the_user_chooses_rows_columns_names_and_repeats(tmp_path):
    sets = [
        replace(model(name, seed), provenance={}) for seed, name in enumerate(["a1", "a2", "b"])
    ]
    runs = evaluate(sets, norm="l2,zn", episodes=20, out=tmp_path)
    layout = {"rows": "features", "columns": "norm", "only": {"shots": 5}, "name": {"zn": "Ours"}}
    table = tables(tmp_path, **layout, repeats={"A": "a*"})["accuracy"].set_index("features")
    assert list(table.index) == ["A", "b"]
    pooled = runs.query("features != 'b' and norm == 'zn' and shots == 5").accuracy.mean()
    assert table.loc["A", "Ours, 5-shot"] == approx(pooled)


def test_a_row_that_would_mix_two_models_is_refused(tmp_path):
    evaluate(
        [replace(model(name), provenance={}) for name in "ab"], norm="l2", episodes=20, out=tmp_path
    )
    with pytest.raises(ValueError, match="differ in features"):
        tables(tmp_path, rows="norm")


def test_other_protocols_and_data_get_columns_of_their_own(tmp_path):
    options = {"norm": "l2", "shots": 1, "out": tmp_path}
    evaluate([model("a"), model("b", dataset="tiered")], episodes=20, **options)
    evaluate(model("a"), episodes=30, **options)
    columns = [c for c in tables(tmp_path, columns="shots")["accuracy"] if c.endswith("episodes")]
    assert columns == [
        "1-shot, mini, 20 episodes",
        "1-shot, mini, 30 episodes",
        "1-shot, tiered, 20 episodes",
    ]


def test_different_features_of_one_name_stay_apart(tmp_path):
    for seed, out in enumerate("ab"):
        evaluate(*blobs(seed=seed), norm="l2", episodes=20, out=tmp_path / out)
    assert len(tables([tmp_path / "a", tmp_path / "b"])["accuracy"]) == 2


def test_names_stay_text(awkward):
    report = awkward / "report"
    page, markdown = (
        (report / "index.html").read_text(),
        (report / "tables" / "accuracy.md").read_text(),
    )
    assert "<td>&lt;b&gt;</td>" in page
    assert "<script>alert" not in page
    assert "scores highest on test" in page
    assert r"| x\|y |" in markdown
    assert r"of a\_b \& 50% \$x\$ with" in markdown
    latex = (report / "tables" / "accuracy.tex").read_text()
    assert r"a\_b \& 50\% \$x\$" in latex
    assert r"\textless{}b\textgreater{}" in latex
    for path in [*awkward.glob("*.csv"), report / "tables" / "accuracy.csv"]:
        assert "'=1+1" in path.read_text()
        assert not re.search(r"(^|,)=1", path.read_text(), re.M)
    assert style.text("$x$") == r"\$x\$"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex isn't installed")
@pytest.mark.usefixtures("no_figures")
def test_the_tables_compile_and_fit_the_page(cli, stored, awkward, tmp_path):
    cli("report", stored, "--out", tmp_path, "--baseline", "none", "--papers", "zn,simpleshot")
    files = [*tmp_path.glob("tables/*.tex"), *awkward.glob("report/tables/*.tex")]
    body = "\n\\clearpage\n".join(path.read_text() for path in files)
    preamble = r"\documentclass{article}\usepackage{booktabs}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert "Overfull" not in result.stdout


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium isn't installed")
def test_the_page_opens_offline_without_errors_and_fits_a_phone(awkward, tmp_path):
    page = awkward / "report" / "index.html"
    assert not re.search(r'(src|href)="(?!data:|#)', page.read_text())
    script = """onload = () => {
        for (const details of document.querySelectorAll("details")) details.open = true;
        document.body.style.width = "358px";
        fit();
        const frames = [...document.querySelectorAll(".frame")];
        document.title = [
            ...[...document.images].map(image => image.naturalWidth > 0),
            ...frames.map(frame => frame.scrollWidth <= frame.clientWidth),
        ];
    }"""
    probe = f"<script>{script}</script>"
    (tmp_path / "page.html").write_text(page.read_text() + probe)
    quiet = "gpu quic background-networking component-update sync"
    flags = [f"--disable-{name}" for name in quiet.split()]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += ["--headless", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
    command = ["chromium", *flags, (tmp_path / "page.html").as_uri()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert re.search(r"<title>true(,true)+</title>", result.stdout)
    assert "CONSOLE" not in result.stderr


@pytest.mark.slow
def test_no_label_is_clipped_with_160_classes_and_long_names(tmp_path):
    features = model("a_very_long_model_name/" * 4, classes=160, size=20)
    support = np.arange(3200) % 20 < 1 + features["test"].codes % 9
    features = replace(features, splits={"test": replace(features["test"], support=support)})
    norms = {
        f"{kind} with a name that goes on and on and on, and on again": kind
        for kind in ("none", "l2", "cl2n", "zn")
    }
    evaluate(features, norm=norms, out=tmp_path)
    hubness(features, norm=norms, out=tmp_path)
    drawn = figures(tmp_path)
    assert {name.split("-a_very")[0] for name in drawn} == {
        *(f"zn-figure{number}" for number in (1, 2, 3)),
        *("simpleshot-figure1", "simpleshot-figure2", "closeness", "accuracy-skewness-mini"),
        "methods-mini",
    }
    assert "simpleshot-table5" in tables(tmp_path)
    for name, figure in drawn.items():
        figure.draw_without_rendering()
        titles = [
            t for panel in figure.axes for t in (panel.title, panel.xaxis.label, panel.yaxis.label)
        ]
        titles += [t for legend in figure.legends for t in legend.findobj(Text)]
        boxes = [t.get_window_extent() for t in titles if t.get_text() and t.get_visible()]
        for box in boxes:
            assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()), name
            assert box.count_overlaps(boxes) == 1, name


@pytest.mark.usefixtures("no_figures")
def test_a_table_that_a_later_report_lacks_is_removed(cli, tmp_path):
    evaluate(*blobs(), norm="l2,power", shots=1, episodes=20, out=tmp_path)
    cli("report", tmp_path, "--papers", "zn")
    assert (tmp_path / "report/tables/beyond-papers.tex").exists()
    cli("report", tmp_path)
    assert not list(tmp_path.glob("report/**/beyond-papers*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rows": "nrom"}, "Did you mean 'norm'"),
        ({"only": {"shot": 1}}, "Did you mean 'shots'"),
        ({"name": "zn"}, "--name zn has no '='"),
        ({"only": "norm=nothing"}, "No result matches norm=nothing"),
        ({"repeats": {"A": "nothing*"}}, "matches none of"),
    ],
)
def test_mistakes_in_the_options_are_named(stored, options, cause):
    with pytest.raises(ValueError, match=cause):
        tables(stored, **options)


def test_a_folder_without_results_is_refused(cli, tmp_path):
    assert "no stored results" in cli("report", tmp_path, status=2).err


def test_a_damaged_record_is_named(cli, stored, tmp_path):
    shutil.copytree(stored, tmp_path / "copy")
    victim = record_files(tmp_path / "copy")[0]
    victim.write_bytes(victim.read_bytes()[:200])
    assert f"{victim} is damaged" in cli("report", tmp_path / "copy", status=2).err
    assert not (tmp_path / "copy" / "report").exists()
