"""The README's first example and each tutorial, from an empty folder to their results."""

import re
import shutil

import pandas as pd
import pytest
from manual import follow
from support import ROOT

pytestmark = pytest.mark.slow

TUTORIALS = ROOT / "docs" / "tutorials"


@pytest.fixture(scope="module")
def first_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    return folder, follow(ROOT / "README.md", folder)


@pytest.fixture
def trained(first_example, tmp_path):
    """A folder with the README's network, so that a tutorial's `train` finds its work done."""
    shutil.copytree(first_example[0] / "net", tmp_path / "net")
    return tmp_path


def test_the_readme_gets_a_result_with_no_data(first_example):
    one_shot = re.search(r"l2 +([\d.]+) ±", first_example[1][0])[1]
    assert float(one_shot) > 85


def test_reproduce(tmp_path):
    printed = follow(TUTORIALS / "reproduce.md", tmp_path)
    assert "5-way 1-shot" in printed[1]
    assert list((tmp_path / "first/report/tables").glob("zn-*.tex"))


def test_compare(trained):
    printed = follow(TUTORIALS / "compare.md", trained)
    table = pd.read_csv(trained / "results/accuracy.csv")
    assert table["chosen"].str.contains("power=").any()
    assert "Ours" in printed[-1]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_report(trained):
    follow(TUTORIALS / "report.md", trained)
    assert "Raw features" in (trained / "paper/report/tables/accuracy.md").read_text()
    assert list((trained / "paper/report/figures").glob("shots*.pdf"))
    assert (trained / "paper.pdf").exists()
    assert "hubless evaluate" in (trained / "paper/rerun/commands.sh").read_text()


def test_photos(tmp_path):
    follow(TUTORIALS / "photos.md", tmp_path)
    assert len(pd.read_csv(tmp_path / "corrections.csv")) == 10
    after = pd.read_csv(tmp_path / "after.csv")
    assert (after["label"] == after["truth"]).mean() > 0.7


def test_search(tmp_path):
    *_, with_bank, _, from_the_export = follow(TUTORIALS / "search.md", tmp_path)
    recall = re.search(r"^softmax +([\d.]+)", with_bank, re.M)[1]
    assert from_the_export == f"recall@1: {recall}\n"
