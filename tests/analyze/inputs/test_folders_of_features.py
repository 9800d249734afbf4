"""Folders of feature files, which are measured side by side."""

import pandas as pd
from support import write_features

FEW_FLAGS = ("--episodes", 20, "--shots", 1)


def test_one_bad_file_stops_no_other(cli, tmp_path):
    write_features(tmp_path / "a.h5")
    write_features(tmp_path / "deep" / "b.h5", seed=1, splits=["test"])
    (tmp_path / "bad.npz").write_bytes(b"<html>Not found</html>")
    (tmp_path / "._a.h5").write_bytes(b"\0\5\26\7")
    out = tmp_path / "out"
    result = cli("evaluate", tmp_path, *FEW_FLAGS, "--jobs", 2, "--out", out, status=2)
    assert "bad.npz" in result.err
    assert "damaged, or not this kind of file" in result.err
    assert "deep/b.h5: left out cl2n" in result.err
    table = pd.read_csv(out / "accuracy.csv")
    assert table.features.value_counts().to_dict() == {"a.h5": 5, "deep/b.h5": 4}


def test_our_own_outputs_in_the_folder_are_no_feature_files(cli, tmp_path):
    path, out = write_features(tmp_path / "a.h5"), tmp_path / "out"
    cli("evaluate", path, *FEW_FLAGS, "--out", out, "--export-episodes", out / "episodes.npz")
    cli("hubness", path, "--norm", "zn", "--out", out)
    cli("report", out)
    assert "reused 5 of 5" in cli("evaluate", tmp_path, *FEW_FLAGS, "--jobs", 1, "--out", out).err
