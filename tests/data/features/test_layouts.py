"""The layouts that other projects publish, and the usual ways to save two splits."""

from collections import defaultdict

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from feature_data import X, Y, accuracy, assert_holds
from support import blobs, write_pickle

from hubless.common import resources
from hubless.data import load_features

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


LAYOUTS = [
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
]


def assert_is_whole(features):
    assert_holds(features["test"])
    assert features.train_mean == pytest.approx(MEAN)


@pytest.mark.parametrize("write", LAYOUTS)
def test_a_layout_is_loaded(tmp_path, write):
    assert_is_whole(load_features(write(tmp_path)))


@pytest.mark.parametrize("write", LAYOUTS)
def test_a_layout_is_found_in_its_folder(tmp_path, write):
    write(tmp_path)
    assert accuracy(tmp_path, norm="cl2n") == accuracy(X, Y, base=TRAIN, norm="cl2n")


@pytest.mark.parametrize("write", LAYOUTS)
def test_a_layout_is_imported(cli, tmp_path, write):
    cli("import", write(tmp_path), "--out", "out/ours.h5")
    assert_is_whole(load_features("out/ours.h5"))


@pytest.mark.parametrize("write", [simpleshot, easyfsl, nohub, npz, npy, table])
def test_a_file_too_large_for_memory_is_refused(tmp_path, monkeypatch, write):
    path = write(tmp_path)
    monkeypatch.setattr(resources, "free_memory", lambda: 1000)
    monkeypatch.setattr(resources, "_SMALL", 0)
    with pytest.raises(ValueError, match="of memory, and 1 kB is free"):
        load_features(path)


def test_simpleshots_inat_file_marks_its_references(tmp_path):
    queries, references = by_class(X[1::2], Y[1::2]), by_class(X[::2], Y[::2])
    path = write_pickle(tmp_path / "output.plk", [MEAN, MEAN, queries, {}, references, {}])
    test = load_features(path)["test"]
    assert (test.features[test.support] == X[::2]).all()
    assert (test.features[~test.support] == X[1::2]).all()


def test_easys_tensor_needs_its_split():
    torch.save(torch.tensor(X).view(6, 20, 12), "minifeatures1.pt11")
    with pytest.raises(ValueError, match="--class-split"):
        load_features("minifeatures1.pt11")


def test_easys_tensor_loses_its_padding():
    tensor = torch.tensor(X).view(6, 20, 12).clone()
    tensor[5, 15:] = tensor[5, 14]
    torch.save(tensor, "minifeatures1.pt11")
    features = load_features("minifeatures1.pt11", class_split="2,1,3")
    assert [len(features[split]) for split in features] == [40, 20, 55]
    assert_holds(features["test"], X[60:115], Y[60:115])


def test_weights_are_refused():
    torch.save(torch.nn.Sequential(torch.nn.Linear(3, 3)).state_dict(), "best.pth")
    with pytest.raises(ValueError, match="a network's weights"):
        load_features("best.pth")
