"""Folders of feature files, and results that are kept between commands."""

import subprocess
import sys

import pandas as pd
import pytest
from support import HUBLESS, blobs, write_features

from hubless.analyze import evaluate, hubness
from hubless.analyze.results.store import record_files

FEW = ("--episodes", 20, "--shots", 1)


def stamps(out):
    return {path: path.stat().st_ino for path in record_files(out)}


def test_a_folder_with_one_bad_file(cli, tmp_path):
    write_features(tmp_path / "a.h5")
    write_features(tmp_path / "deep" / "b.h5", seed=1, splits=["test"])
    (tmp_path / "bad.npz").write_bytes(b"<html>Not found</html>")
    (tmp_path / "._a.h5").write_bytes(b"\0\5\26\7")
    out = tmp_path / "out"
    result = cli("evaluate", tmp_path, *FEW, "--jobs", 2, "--out", out, status=2)
    assert "bad.npz" in result.err
    assert "damaged, or not this kind of file" in result.err
    assert "deep/b.h5: left out cl2n" in result.err
    table = pd.read_csv(out / "accuracy.csv")
    assert ",".join(table.columns[:11]) == (
        "features,split,norm,classifier,ways,shots,queries,episodes,seed,accuracy,ci95"
    )
    assert table.features.value_counts().to_dict() == {"a.h5": 5, "deep/b.h5": 4}

    (tmp_path / "bad.npz").unlink()
    cli("evaluate", tmp_path / "a.h5", *FEW, "--export-episodes", out / "episodes.npz")
    cli("hubness", tmp_path / "a.h5", "--norm", "zn", "--out", out)
    cli("report", out)
    before = stamps(out)
    assert "reused 5 of 5" in cli("evaluate", tmp_path, *FEW, "--jobs", 1, "--out", out).err
    assert stamps(out) == before
    assert {path.name for path in (out / "figures").iterdir()} >= {"knn-matrix-a-h5-test.png"}


def test_a_changed_file_takes_its_old_results_out_of_the_tables(tmp_path, log):
    path, out = write_features(tmp_path / "a.h5"), tmp_path / "out"
    old = evaluate(path, norm="l2,zn", episodes=20, out=out)
    hubness(path, out=out)
    write_features(path, seed=1)
    new = evaluate(path, norm="zn", episodes=20, out=out)
    assert new.accuracy.tolist() != old.accuracy.tolist()[2:]
    assert pd.read_csv(out / "accuracy.csv").accuracy.tolist() == pytest.approx(
        new.accuracy.tolist()
    )
    assert not (out / "hubness.csv").exists()
    assert len(list((out / "records" / "superseded").iterdir())) == 12


def test_a_changed_base_redoes_only_cl2n(tmp_path, log):
    options = {"shots": 1, "episodes": 20, "out": tmp_path}
    evaluate(*blobs(), base=blobs(seed=1)[0], **options)
    table = evaluate(*blobs(), base=blobs(seed=2)[0], **options)
    assert "reused 4 of 5" in log.text
    assert len(pd.read_csv(tmp_path / "accuracy.csv")) == len(table)


def test_an_edited_function_is_run_again(cli, tmp_path):
    path, code = write_features(tmp_path / "a.h5"), tmp_path / "mine.py"
    accuracies = []
    for columns in (9, 1):
        code.write_text(f"def first(x):\n    return x[:, :{columns}]\n")
        cli("evaluate", path, *FEW, "--norm", f"{code}:first", "--out", tmp_path / "out")
        accuracies.append(pd.read_csv(tmp_path / "out" / "accuracy.csv").accuracy.item())
    assert accuracies[0] > accuracies[1]
    assert not (tmp_path / "__pycache__").exists()


def test_commands_share_an_output_folder(tmp_path):
    paths = [write_features(tmp_path / f"{seed}.h5", seed) for seed in range(3)]
    commands = [
        [*HUBLESS, "evaluate", p, "--episodes", "20", "--out", tmp_path / "o"] for p in paths
    ]
    assert [process.wait() for process in list(map(subprocess.Popen, commands))] == [0] * 3
    assert len(pd.read_csv(tmp_path / "o" / "accuracy.csv")) == 30


def test_a_baseline_may_be_another_file(cli, tmp_path):
    files = [
        f"{name}={write_features(tmp_path / f'{name}.h5', seed)}" for seed, name in enumerate("ab")
    ]
    table = evaluate(files, norm="l2,zn", shots=1, episodes=20, baseline="a:l2", jobs=1)
    assert table.difference.tolist() == pytest.approx((table.accuracy - table.accuracy[0]).tolist())
    assert "− a" in cli("evaluate", *files, *FEW, "--baseline", "a", "--jobs", 1, "--per-class").out


def test_stage_two_loads_no_torch(tmp_path):
    program = f"""
import sys
from hubless.analyze import evaluate, hubness
from hubless.analyze.report import figures, tables
from hubless.pipelines.execution import recipe_run
from hubless.pipelines import cli
for measure in (evaluate, hubness):
    measure({str(write_features(tmp_path / "a.h5"))!r}, norm="zn", out={str(tmp_path)!r})
tables({str(tmp_path)!r}), figures({str(tmp_path)!r})
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
