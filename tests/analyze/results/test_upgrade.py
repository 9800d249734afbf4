"""Results that earlier releases stored. Never rewrite these fixtures."""

import shutil

import pandas as pd
import pytest
from support import FIXTURES

from hubless.analyze import evaluate, hubness, search
from hubless.analyze.report import tables
from hubless.analyze.results.store import read_record, record_files
from hubless.analyze.results.views import write_tables

RELEASE = FIXTURES / "release-0ce9162"
FORMAT_1 = FIXTURES / "format1"
EPISODES = {"shots": 2, "queries": 4, "episodes": 20}
FOLDERS = [
    "format1/results",
    "format2/results",
    "format3/results",
    "release-0.1/run",
    "release-0ce9162/results",
    "release-0ce9162/run",
    "release-0ce9162/search",
    "release-0ce9162/tuned",
]


def copy_of(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def rows(folder, name="accuracy"):
    return pd.read_csv(folder / f"{name}.csv")


def in_any_order(table):
    """A normalization's name may now spell out what the column `shrinkage` says."""
    table = table.assign(norm=table.norm.str.replace("(shrinkage=2)", ""))
    return table.sort_values(list(table.columns)).reset_index(drop=True)


@pytest.mark.parametrize("folder", FOLDERS)
def test_stored_records_give_the_csv_files_that_were_stored_with_them(folder, tmp_path):
    write_tables(tmp_path, [read_record(path) for path in record_files(FIXTURES / folder)])
    views = [path for path in (FIXTURES / folder).glob("*.csv") if path.stem != "neighbors"]
    assert views
    for path in views:
        theirs = pd.read_csv(path).rename(columns=lambda name: name.replace("recall", "success"))
        # Hubness had left out the columns that only a reduction needed.
        kept = [c for c in theirs if c not in ("reduce", "plain_occurrence", "queries")]
        kept = [c for c in kept if not c.endswith("ci95")]  # which weren't Student's
        ours = rows(tmp_path, path.stem)
        pd.testing.assert_frame_equal(in_any_order(ours[kept]), in_any_order(theirs[kept]))


def test_a_report_shows_every_stored_accuracy_once():
    found = tables([RELEASE / "results", RELEASE / "tuned"])["accuracy"]
    shown = found.filter(regex=r"^(2-shot, )?(balanced|Dirichlet 2)$").stack().dropna()
    stored = [*rows(RELEASE / "results").accuracy, *rows(RELEASE / "tuned").accuracy]
    assert sorted(shown) == pytest.approx(sorted(stored))


def test_a_report_of_the_first_format():
    found = tables(FORMAT_1 / "results")
    assert list(found["accuracy"]["1-shot"]) == pytest.approx(rows(FORMAT_1 / "results").accuracy)
    skewness = rows(FORMAT_1 / "results", "hubness").skewness
    assert list(found["hubness"]["k=2"]) == pytest.approx(skewness, abs=1e-6)


def test_a_shrinkage_that_a_flag_gave_is_spelled_out():
    names = {read_record(path).norm for path in record_files(RELEASE / "results")}
    assert {"whiten", "whiten(shrinkage=2)"} <= names


def test_accuracies_that_are_computed_once_more_double_no_row(tmp_path):
    out = copy_of(RELEASE / "results", tmp_path)
    norms = f"none,whiten,whiten(shrinkage=2),{RELEASE}/mine.py:halved"
    evaluate(RELEASE / "features.h5", norm=norms, out=out, **EPISODES)
    assert sorted(rows(out).accuracy) == sorted(rows(RELEASE / "results").accuracy)
    assert len(list(out.glob("records/superseded/*"))) == 4


def test_tuned_accuracies_that_are_computed_once_more_double_no_row(tmp_path):
    out = copy_of(RELEASE / "tuned", tmp_path)
    methods = {"norm": "cl2n,whiten", "classifier": "centroid,ridge", "tune": True}
    evaluate(RELEASE / "features.h5", out=out, **methods, **EPISODES)
    assert list(rows(out).accuracy) == list(rows(RELEASE / "tuned").accuracy)


@pytest.mark.parametrize("folder", [FORMAT_1, RELEASE])
def test_hubness_that_is_computed_once_more_doubles_no_row(folder, tmp_path):
    out = copy_of(folder / "results", tmp_path)
    hubness(folder / "features.h5", norm="zn", k=2, out=out)
    stored = rows(folder / "results", "hubness").skewness
    assert sorted(rows(out, "hubness").skewness) == sorted(stored)


def test_a_search_that_is_computed_once_more_doubles_no_row(tmp_path):
    out = copy_of(RELEASE / "search", tmp_path)
    options = {"k": 3, "reduce": "none,csls", "truth": "rows", "tune": True}
    search(RELEASE / "examples.h5", RELEASE / "queries.h5", out=out, **options)
    stored = rows(RELEASE / "search", "search").filter(regex="(?<!ci95)$")
    pd.testing.assert_frame_equal(rows(out, "search")[stored.columns], stored)


def test_an_old_and_a_new_copy_of_a_result_count_once(tmp_path):
    evaluate(RELEASE / "features.h5", norm="none,whiten", out=tmp_path, **EPISODES)
    hubness(RELEASE / "features.h5", norm="zn", k=2, out=tmp_path)
    together, alone = tables([RELEASE / "results", tmp_path]), tables(RELEASE / "results")
    for name in ("accuracy", "hubness"):
        pd.testing.assert_frame_equal(together[name], alone[name])


def test_a_result_that_does_not_say_what_it_read_is_set_aside(tmp_path, log):
    out = copy_of(FORMAT_1 / "results", tmp_path)
    evaluate(
        FORMAT_1 / "features.h5", norm="none", episodes_from=FORMAT_1 / "episodes.npz", out=out
    )
    assert list(rows(out).norm) == ["none", "trained"]
    assert "the training mean in features.h5 may have changed" in log.text


def test_an_earlier_report_is_set_aside_but_for_the_users_files(cli, tmp_path):
    evaluate(RELEASE / "features.h5", norm="none", out=tmp_path, **EPISODES)
    folder = tmp_path / "report" / "tables"
    folder.mkdir(parents=True)
    for name in ("outdated.tex", "mine.tex"):
        (folder / name).write_text(name)
    (folder.parent / ".report-files.json").write_text('["tables/outdated.tex"]')
    cli("report", tmp_path)
    assert (folder / "mine.tex").exists()
    assert not (folder / "outdated.tex").exists()
    assert list(folder.parent.glob("superseded/*/tables/outdated.tex"))
