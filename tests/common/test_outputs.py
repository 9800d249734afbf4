"""Writing feature files: nothing is replaced by mistake, damage shows, and networks join."""

import resource
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import HUBLESS, blobs

from hubless.data import load_features, save_features

X, Y = blobs(classes=3, size=4, dimensions=4)
IDS = np.array([f"{row}.jpg" for row in range(12)])


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "out", ["train.h5", "link.h5", "hard.h5", "new/../train.h5", "here/test.h5"]
)
def test_import_keeps_its_inputs_under_any_spelling(cli, out):
    save_features("train.h5", X, Y, split="train")
    save_features("test.h5", X + 1, Y)
    Path("link.h5").symlink_to("train.h5")
    Path("hard.h5").hardlink_to("train.h5")
    Path("here").symlink_to(".")
    assert "overwrite the input" in cli("import", "test.h5", "--out", out, status=2).err


def test_a_command_replaces_its_own_output(cli):
    np.savez("f", features=X, labels=Y)
    for _ in range(2):
        cli("import", "f.npz", "--out", "ours.h5")
    assert not Path("superseded").exists()


def test_a_command_refuses_the_output_of_another(cli):
    np.savez("f", features=X, labels=Y)
    cli("import", "f.npz", "--out", "ours.h5")
    assert "`hubless import` made" in cli("fit", "f.npz", "--out", "ours.h5", status=2).err


def test_a_full_disk_keeps_the_earlier_file():
    np.save("big.npy", np.ones((500, 100)))
    save_features("out/f.h5", X, Y)
    done = subprocess.run(
        [*HUBLESS, "import", "big.npy", "--out", "out/f.h5"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert done.returncode == 1
    assert "no room to write out/f.h5" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert [path.name for path in Path("out").iterdir()] == ["f.h5"]
    assert np.array_equal(load_features("out/f.h5")["test"].features, X)


def test_no_flipped_bit_changes_what_is_read():
    save_features("f.h5", {"train": (X + 1, Y), "test": (X, Y.astype(str), IDS)})

    def content():
        features = load_features("f.h5")
        return [s.fingerprint for s in features.splits.values()], features.train_mean.tolist()

    whole, wanted, refused = Path("f.h5").read_bytes(), content(), 0
    for position in range(0, len(whole), 29):
        Path("f.h5").write_bytes(
            whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]
        )
        try:
            assert content() == wanted
        except ValueError:
            refused += 1
    assert refused > 20


def test_a_chunk_that_was_wiped_whole_is_noticed():
    save_features("f.h5", X, Y)
    with h5py.File("f.h5") as file:
        chunk = file["test/labels"].id.get_chunk_info(0)
    with open("f.h5", "r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))
    with pytest.raises(ValueError, match="damaged"):
        load_features("f.h5")


def test_equal_features_make_equal_files_that_open_beside_h5py():
    for name in ("a.h5", "b.h5"):
        save_features(name, X, Y)
    assert Path("a.h5").read_bytes() == Path("b.h5").read_bytes()
    with h5py.File("a.h5") as file:
        assert h5py.h5o.get_info(file.id).ctime == 0
        assert np.array_equal(load_features("a.h5")["test"].features, X)


def test_joining_matches_rows_by_id(cli):
    save_features("a.h5", {"train": (X + 1, Y, IDS), "test": (X, Y, IDS)})
    np.savez("b_test", features=-X[::-1, :2], labels=Y[::-1] + 5, ids=IDS[::-1])
    np.savez("b_train", features=X[:, :2], labels=Y)
    result = cli("import", "a.h5", "b_test.npz", "--join", "--out", "ab.h5")
    assert "on the ground that their labels agree" in result.err
    joined = load_features("ab.h5")
    assert np.array_equal(joined["test"].features, np.c_[X, -X[:, :2]])
    assert (joined["test"].labels.tolist(), joined["test"].ids.tolist()) == (list(Y), list(IDS))
    assert joined.train_mean == pytest.approx(np.c_[X + 1, X[:, :2]].mean(0))
    assert "--join" in cli("import", "a.h5", "b_test.npz", "--out", "ab.h5", status=2).err


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"features": X[1:], "labels": Y[1:]}, "11 and 12 rows"),
        ({"features": X, "labels": Y, "ids": np.char.upper(IDS)}, "lacks the ids 0.jpg"),
        ({"features": X, "labels": np.roll(Y, 1)}, "labels differ"),
        ({"features": X}, "nothing shows"),
    ],
)
def test_other_images_are_not_joined(cli, other, cause):
    save_features("a.h5", X, Y, ids=IDS)
    np.savez("b", **other)
    assert cause in cli("import", "a.h5", "b.npz", "--join", "--out", "ab.h5", status=2).err
    assert not Path("ab.h5").exists()


def test_results_and_reports_replace_no_strangers_file(cli):
    np.save("f.npy", X)
    Path("per_class.csv").write_text("\n".join(map(str, Y)))
    flags = ["--ways", 2, "--shots", 1, "--queries", 1, "--episodes", 2, "--norm", "l2"]
    command = ["evaluate", "f.npy", "--labels", "per_class.csv", *flags, "--out"]
    assert "would overwrite per_class.csv" in cli(*command, ".", status=2).err
    cli(*command, "results")
    Path("index.html").write_text("My home page")
    assert "would overwrite index.html" in cli("report", "results", "--out", ".", status=2).err
