"""Results that are kept between commands: reused, superseded or kept apart."""

import subprocess

import pandas as pd
import pytest
from support import HUBLESS, blobs, write_features

from hubless.analyze import evaluate, hubness
from hubless.analyze.results.store import read_record, record_files
from hubless.data import save_features

FEW = {"shots": 1, "episodes": 30}
FEW_FLAGS = ("--episodes", 20, "--shots", 1)


def rows(out, name="accuracy"):
    return pd.read_csv(out / f"{name}.csv")


def test_unchanged_results_are_reused_and_not_written_again(tmp_path, log):
    path, out = write_features(tmp_path / "a.h5"), tmp_path / "out"
    computed = evaluate(path, out=out, **FEW)
    inodes = [path.stat().st_ino for path in record_files(out)]
    pd.testing.assert_frame_equal(evaluate(path, out=out, **FEW), computed)
    assert "reused 5 of 5" in log.text
    assert [path.stat().st_ino for path in record_files(out)] == inodes


def test_a_damaged_record_is_computed_again(tmp_path):
    expected = evaluate(*blobs(), norm="l2", out=tmp_path, **FEW).accuracy.item()
    [path] = record_files(tmp_path)
    path.write_bytes(path.read_bytes()[:200])
    evaluate(*blobs(), norm="l2", out=tmp_path, **FEW)
    assert read_record(path).percentages.mean() == expected


def test_a_new_answer_to_one_question_sets_the_old_one_aside(tmp_path):
    evaluate(*blobs(), norm="l2", out=tmp_path, **FEW)
    evaluate(*blobs(), norm="l2", out=tmp_path, disjoint=True, **FEW)
    assert rows(tmp_path).disjoint_accuracy.notna().tolist() == [True]
    assert len(list(tmp_path.glob("records/superseded/*"))) == 1


def test_a_base_of_the_files_own_name_supersedes_nothing(tmp_path):
    path, base = write_features(tmp_path / "f.h5"), write_features(tmp_path / "other/f.h5", seed=1)
    evaluate(path, norm="cl2n", out=tmp_path / "out", **FEW)
    evaluate(path, norm="cl2n", base=base, out=tmp_path / "out", **FEW)
    assert rows(tmp_path / "out").base.fillna("").tolist() == ["", "other/f.h5"]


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


def test_a_changed_train_split_takes_out_all_that_read_it(tmp_path):
    path, out = tmp_path / "f.h5", tmp_path / "out"
    save_features(path, {"train": blobs(seed=1), "test": blobs()})
    evaluate(path, norm="l2,whiten,power+cl2n", classifier="centroid,plda", out=out, **FEW)
    hubness(path, norm="zn,cl2n", k=1, out=out)
    save_features(path, {"train": blobs(seed=2), "test": blobs()})
    evaluate(path, norm="zn", out=out, **FEW)
    assert list(rows(out).norm + "/" + rows(out).classifier) == ["l2/centroid", "zn/centroid"]
    assert list(rows(out, "hubness").norm) == ["zn"]
    assert len(list(out.glob("records/superseded/*"))) == 6


def test_a_changed_base_redoes_only_cl2n(tmp_path, log):
    options = {"shots": 1, "episodes": 20, "out": tmp_path}
    evaluate(*blobs(), base=blobs(seed=1)[0], **options)
    table = evaluate(*blobs(), base=blobs(seed=2)[0], **options)
    assert "reused 4 of 5" in log.text
    assert len(pd.read_csv(tmp_path / "accuracy.csv")) == len(table)


@pytest.mark.parametrize(
    ("part", "first", "second"),
    [
        ("norm", "l2", "zn"),
        ("norm", lambda x: x[:, :2], lambda x: x[:, :3]),
        ("classifier", "ridge", "ridge(alpha=2)"),
    ],
)
def test_a_name_has_one_meaning_in_a_folder(tmp_path, part, first, second):
    for shots, meaning in [(1, first), (2, first)]:
        evaluate(
            *blobs(), **{"norm": "l2", part: {"A": meaning}}, shots=shots, episodes=9, out=tmp_path
        )
    assert list(rows(tmp_path).shots) == [1, 2]
    evaluate(*blobs(), **{"norm": "l2", part: {"A": second}}, shots=3, episodes=9, out=tmp_path)
    assert list(rows(tmp_path).shots) == [3]


def test_an_edited_function_is_run_again(cli, tmp_path):
    path, code = write_features(tmp_path / "a.h5"), tmp_path / "mine.py"
    accuracies = []
    for columns in (9, 1):
        code.write_text(f"def first(x):\n    return x[:, :{columns}]\n")
        cli("evaluate", path, *FEW_FLAGS, "--norm", f"{code}:first", "--out", tmp_path / "out")
        accuracies.append(pd.read_csv(tmp_path / "out" / "accuracy.csv").accuracy.item())
    assert accuracies[0] > accuracies[1]
    assert not (tmp_path / "__pycache__").exists()


def test_an_edit_takes_out_the_rest_of_a_functions_sweep(tmp_path):
    code, out = tmp_path / "mine.py", tmp_path / "out"
    for body, values, left in [("x**a", "[1,2]", 2), ("x**a", "3", 3), ("(x + 1)**a", "[1,4]", 2)]:
        code.write_text(f"def f(x, a=1):\n    return {body}\n")
        evaluate(*blobs(), norm=f"{code}:f(a={values})", out=out, **FEW)
        assert len(rows(out)) == left


def test_commands_share_an_output_folder(tmp_path):
    paths = [write_features(tmp_path / f"{seed}.h5", seed) for seed in range(3)]
    commands = [
        [*HUBLESS, "evaluate", p, "--episodes", "20", "--out", tmp_path / "o"] for p in paths
    ]
    assert [process.wait() for process in list(map(subprocess.Popen, commands))] == [0] * 3
    assert len(pd.read_csv(tmp_path / "o" / "accuracy.csv")) == 30


def test_files_of_one_name_in_two_folders_both_keep_their_results(tmp_path):
    first, second = (write_features(tmp_path / f"{seed}/f.h5", seed) for seed in (1, 2))
    for path in (first, second, first):
        evaluate(path, norm="l2", out=tmp_path / "out", **FEW)
    write_features(second, seed=3)
    edited = evaluate(second, norm="l2", out=tmp_path / "out", **FEW).accuracy.item()
    table = rows(tmp_path / "out")
    assert table.features.tolist() == ["2/f.h5", "f.h5"]
    assert table.accuracy[0] == pytest.approx(edited)


def test_a_moved_file_keeps_its_name(tmp_path, log):
    path = write_features(tmp_path / "old/f.h5")
    evaluate(path, norm="l2", out=tmp_path / "out", **FEW)
    moved = path.parent.rename(tmp_path / "new") / "f.h5"
    evaluate(moved, norm="l2", out=tmp_path / "out", **FEW)
    assert "reused 1 of 1" in log.text


def test_bases_of_one_name_in_two_folders_both_keep_their_results(tmp_path):
    for seed in (1, 2):
        base = write_features(tmp_path / f"{seed}/base.h5", seed)
        evaluate(*blobs(), norm="cl2n", base=base, out=tmp_path / "out", **FEW)
    assert sorted(rows(tmp_path / "out").base) == ["2/base.h5", "base.h5"]
