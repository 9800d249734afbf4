"""The CSV files that show an output folder's records."""

import numpy as np
import pandas as pd
import pytest
from support import blobs

from hubless.analyze import evaluate
from hubless.data.features.featureset import FeatureSet, make_split

FEW = {"shots": 1, "episodes": 30}


def rows(out, name="accuracy"):
    return pd.read_csv(out / f"{name}.csv")


def test_the_leading_columns(tmp_path):
    evaluate(*blobs(), out=tmp_path, **FEW)
    assert ",".join(rows(tmp_path).columns[:11]) == (
        "features,split,norm,classifier,ways,shots,queries,episodes,seed,accuracy,ci95"
    )


def test_a_baseline_stays_though_the_file_that_showed_it_is_gone(tmp_path):
    evaluate(*blobs(), norm="none,l2", baseline="none", out=tmp_path, **FEW)
    (tmp_path / "accuracy.csv").unlink()
    evaluate(*blobs(), norm="zn", out=tmp_path, **FEW)
    table = rows(tmp_path)
    assert list(table.difference) == pytest.approx(table.accuracy - table.accuracy[0], abs=1e-5)


def test_an_edited_view_is_set_aside_and_not_read(tmp_path):
    evaluate(*blobs(), norm="none", out=tmp_path, **FEW)
    rows(tmp_path).assign(baseline="none").to_csv(tmp_path / "accuracy.csv")
    evaluate(*blobs(), norm="zn", out=tmp_path, **FEW)
    assert "baseline" not in rows(tmp_path)
    assert "baseline" in rows(tmp_path / "superseded", "accuracy-1")


def test_one_name_for_two_methods_on_two_files_is_told_apart(tmp_path):
    for name, norm in [("a", "A=l2"), ("b", "A=zn")]:
        evaluate(
            FeatureSet({"test": make_split(*blobs())}, name=name), norm=norm, out=tmp_path, **FEW
        )
    assert list(rows(tmp_path).norm) == ["A [l2]", "A [zn]"]


def test_two_bases_and_two_shrinkages_keep_their_own_rows(tmp_path):
    for name, shrinkage in [("a", 1), ("a", 2), ("b", 2)]:
        base = FeatureSet({"train": make_split(*blobs(seed=ord(name)))}, np.ones(12), name=name)
        evaluate(*blobs(), norm=f"whiten(shrinkage={shrinkage})", base=base, out=tmp_path, **FEW)
    for name in ("accuracy", "per_class", "confusions"):
        assert len(rows(tmp_path, name).groupby(["norm", "base", "shrinkage"])) == 3


def test_the_csv_has_the_differences_that_were_returned(tmp_path):
    options = {"norm": "zn,l2", "classifier": "ridge,centroid", "baseline": "l2", "out": tmp_path}
    tables = [evaluate(*blobs(), **options, **FEW), rows(tmp_path)]
    ours, stored = (t.set_index(["norm", "classifier"]).difference.to_dict() for t in tables)
    assert ours == pytest.approx(stored, abs=1e-6)
    assert ours["l2", "centroid"] == 0


def test_two_sets_of_episodes_of_one_shape_are_both_shown(cli, tmp_path):
    np.savez(tmp_path / "f.npz", features=[[0.0], [1], [2], [9]], labels=[0, 0, 1, 1])
    sets = {"support_a": [[[0], [3]]], "support_b": [[[0], [2]]]}
    np.savez(tmp_path / "e.npz", **sets, query_a=[[[1], [2]]], query_b=[[[1], [3]]])
    flags = ["--norm", "none", "--episodes-from", tmp_path / "e.npz", "--queries", 3]
    result = cli("evaluate", tmp_path / "f.npz", *flags, "--out", tmp_path / "out")
    assert result.out.splitlines()[4].split()[2:4] == ["50.00", "100.00"]
    assert "--queries can't apply" in result.err
    assert rows(tmp_path / "out").episode_set.nunique() == 2
