"""Our feature file, and the formats of other projects."""

import os
from collections import defaultdict

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from support import Trap, blobs, write_features, write_pickle

from hubless.analyze import evaluate
from hubless.common import resources
from hubless.data import load_features, save_features

X, Y = blobs(classes=6, size=20)
TRAIN, TRAIN_Y = blobs(classes=3, size=20, seed=1)
MEAN = TRAIN.mean(0, np.float64)
BOTH = {"train": (TRAIN, TRAIN_Y), "test": (X, Y)}


def by_class(x, y):
    classes = defaultdict(list)
    for vector, label in zip(x, y, strict=True):
        classes[int(label)].append(vector)
    return classes


def simpleshot(folder):
    content = [MEAN, -1, by_class(X, Y), {0: [None]}]
    return write_pickle(folder / "best" / "True" / "output.plk", content, 3)


def calibration(folder):
    write_pickle(folder / "base_features.plk", by_class(TRAIN, TRAIN_Y), 5)
    return write_pickle(folder / "novel_features.plk", by_class(X, Y), 0)


def closer_look(folder):
    for name, (x, y) in {"base": BOTH["train"], "novel": BOTH["test"]}.items():
        with h5py.File(folder / f"{name}_400.hdf5", "w") as file:
            file["all_feats"] = np.pad(x, ((0, 8), (0, 0))).reshape(-1, 3, 2, 2)
            file["all_labels"], file["count"] = np.pad(y, (0, 8)), [len(x)]
    return folder / "novel_400.hdf5"


def easyfsl(folder):
    for split, (x, y) in BOTH.items():
        (folder / split).mkdir()
        frame = pd.DataFrame({"embedding": list(x), "class_name": y})
        frame.to_parquet(folder / split / "feat.parquet.gzip", compression="gzip")
    return folder / "test" / "feat.parquet.gzip"


def leo(folder):
    for split, (x, y) in BOTH.items():
        keys = np.array([f"p-{c}-{c}_{i}.JPEG".encode() for i, c in enumerate(y)])
        write_pickle(folder / f"{split}_embeddings.pkl", {b"embeddings": x, b"keys": keys}, 2)
    return folder / "test_embeddings.pkl"


def nohub(folder):
    for split, (x, y) in BOTH.items():
        torch.save(torch.tensor(x), folder / f"{split}_features.pt")
        torch.save(
            torch.tensor(y), folder / f"{split}_labels.pt", _use_new_zipfile_serialization=False
        )
    return folder / "test_features.pt"


def npz(folder):
    np.savez(folder / "f.npz", X_train=TRAIN, y_train=TRAIN_Y, test_features=X, test_labels=Y)
    return folder / "f.npz"


def npy(folder):
    np.save(folder / "train.npy", TRAIN)
    np.save(folder / "test.npy", X)
    (folder / "test_labels.txt").write_text("".join(f"{label}\n" for label in Y))
    return folder / "test.npy"


def table(folder):
    frames = [
        pd.DataFrame(x).add_prefix("f").assign(Label=y, split=s) for s, (x, y) in BOTH.items()
    ]
    pd.concat(frames).to_csv(folder / "f.csv")
    return folder / "f.csv"


def torch_dict(folder):
    content = {s: {"features": torch.tensor(x), "labels": y} for s, (x, y) in BOTH.items()}
    torch.save(content, folder / "misnamed.npz")
    return folder / "misnamed.npz"


def by_hand(folder):
    with h5py.File(folder / "f.h5", "w") as file:
        file["train/features"], file["test/features"] = TRAIN, X.astype(np.float64)
        file["test/labels"] = Y[:, None].astype(float)
    return folder / "f.h5"


@pytest.mark.parametrize(
    "write",
    [
        simpleshot,
        calibration,
        closer_look,
        easyfsl,
        leo,
        nohub,
        npz,
        npy,
        table,
        torch_dict,
        by_hand,
    ],
)
def test_every_format_gives_the_same_features(cli, tmp_path, write):
    path = write(tmp_path)
    [row] = evaluate(tmp_path, norm="cl2n", shots=1, episodes=20).itertuples()
    assert row.accuracy == evaluate(X, Y, base=TRAIN, norm="cl2n", shots=1, episodes=20).accuracy[0]
    cli("import", path, "--out", tmp_path / "out" / "ours.h5")
    for features in map(load_features, (path, tmp_path / "out" / "ours.h5")):
        assert (features["test"].features == X).all()
        assert (features["test"].labels.astype(int) == Y).all()
        assert features.train_mean == pytest.approx(MEAN)


def test_simpleshots_inat_file_marks_its_references(tmp_path):
    queries, references = by_class(X[1::2], Y[1::2]), by_class(X[::2], Y[::2])
    path = write_pickle(tmp_path / "output.plk", [MEAN, MEAN, queries, {}, references, {}])
    test = load_features(path)["test"]
    assert (test.features[test.support] == X[::2]).all()
    assert (test.features[~test.support] == X[1::2]).all()


def test_easys_tensor_needs_its_split_and_loses_its_padding(tmp_path):
    tensor = torch.tensor(X).view(6, 20, 12).clone()
    tensor[5, 15:] = tensor[5, 14]
    torch.save(tensor, path := tmp_path / "minifeatures1.pt11")
    with pytest.raises(ValueError, match="--class-split"):
        load_features(path)
    features = load_features(path, class_split="2,1,3")
    assert [len(features[split]) for split in features] == [40, 20, 55]
    assert (features["test"].features == X[60:115]).all()


@pytest.mark.parametrize("name", ["base.npz", "val_features.npz", "train/model.npz"])
def test_another_split_in_a_folder_is_not_scored_as_test(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    np.savez(tmp_path / name, features=X, labels=Y)
    with pytest.raises(ValueError, match="No feature set has a test split"):
        evaluate(tmp_path)


def test_a_models_size_is_not_taken_for_a_split(tmp_path):
    np.savez(tmp_path / "vit_base_test.npz", features=X, labels=Y)
    write_features(tmp_path / "dino_base.h5")
    assert set(evaluate(tmp_path, episodes=2, jobs=1).features) == {
        "vit_base_test.npz",
        "dino_base.h5",
    }


@pytest.mark.parametrize("kind", ["pickle", "torch", "npy"])
def test_no_code_runs(tmp_path, kind):
    path, trap = tmp_path / "f.npy", Trap(tmp_path / "ran")
    if kind == "npy":
        np.save(path, np.array([trap]))
    else:
        torch.save({"features": trap}, path) if kind == "torch" else write_pickle(path, [trap])
    with pytest.raises(ValueError, match="could run code"):
        load_features(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text",
    [
        "label,f0,f1\nNone,1.5,2\n001,3,-4.25\n",
        "f10,label,f9,remarks\n2,None,1.5,blurred\n-4.25,001,3,\n",
        "\ufeffMy features\r\n\r\nLABEL;F0;F1;\r\nNone;1,5;2;\r\n;;;\r\n001;3;-4,25;\r\n",
        '"f 0"\t"f 1"\t"Class"\n1.5\t2\tNone\n3\t-4.25\t001',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "f.csv").write_text(text, newline="")
    test = load_features(tmp_path / "f.csv")["test"]
    assert (test.features.tolist(), test.labels.tolist()) == (
        [[1.5, 2], [3, -4.25]],
        ["None", "001"],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0.5,2\n2,0.1,3\n", "no header"),
        ("label,fold,f0,f1\na,1,2,3\n", "fold aren't named like"),
        ("label,f0,f1\na,1,2\nb,x,3\n", "Row 2 .* 'x' in the column f0"),
        ("label;f0;f1\na;1,234;2\n", "decimals or thousands"),
        ("label,f0,f1\n,1,2\n", "labels of rows 0 are missing"),
    ],
)
def test_ambiguous_csv_is_refused(tmp_path, text, message):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_features(tmp_path / "f.csv")


def test_names_and_ids_survive_and_the_file_is_shareable(tmp_path):
    ids = [f"é/{row:0100}.jpg" for row in range(1000)]  # over an attribute's 64 KB
    labels = ["猫", "None"] * 500
    save_features(tmp_path / "f.h5", np.ones((1000, 2)), labels, ids=ids)
    test = load_features(tmp_path / "f.h5")["test"]
    assert (test.labels.tolist(), test.ids.tolist()) == (labels, ids)
    (tmp_path / "plain").touch()
    assert (tmp_path / "f.h5").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_writing_over_a_file_that_is_open(tmp_path):
    path = write_features(tmp_path / "f.h5")
    with h5py.File(path) as reader:
        save_features(path, X, Y)
        assert len(reader["test/features"][:]) == 240
    assert os.listdir(tmp_path) == ["f.h5"]


def test_a_flipped_byte_is_noticed(tmp_path):
    save_features(path := tmp_path / "f.h5", X, Y)
    content = bytearray(path.read_bytes())
    content[content.index(X[3].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        load_features(path)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("unwritten", "never fully written"),
        ("virtual", "other files"),
        ("link", "links to another file"),
        ("huge", r"needs 2\.2 TB of memory, and .* is free"),
        ("future", "format version 99"),
    ],
)
def test_hdf5_that_would_read_as_zeros_or_not_fit(tmp_path, fault, message):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        test = file.create_group("test")
        if fault == "virtual":
            test.create_virtual_dataset("features", h5py.VirtualLayout((9, 2), "f4"))
        elif fault == "link":
            test["features"] = h5py.ExternalLink("other.h5", "x")
        else:
            test.create_dataset(
                "features", (2**30 if fault == "huge" else 9, 512), "f4", chunks=True
            )
        file.attrs["format_version"] = 99 if fault == "future" else 1
    with pytest.raises(ValueError, match=message):
        load_features(tmp_path / "f.h5")


@pytest.mark.parametrize("write", [simpleshot, easyfsl, nohub, npz, npy, table])
def test_a_file_too_large_for_memory_is_refused(tmp_path, monkeypatch, write):
    path = write(tmp_path)
    monkeypatch.setattr(resources, "free_memory", lambda: 1000)
    with pytest.raises(ValueError, match="of memory, and 1 kB is free"):
        load_features(path)
