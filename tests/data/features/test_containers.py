"""Each kind of file, as people fill it."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from feature_data import IDS, NAMES, OTHER, X, Y, assert_holds
from safetensors.torch import save_file
from scipy.io import savemat
from support import Trap, write_pickle

from hubless.data import load_features


def hdf5(path, content):
    with h5py.File(path, "w") as file:
        file.update(content)


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({"fea": X.T, "gnd": Y[None].astype(float)})
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


WRITERS = {
    "records": lambda p: write_pickle(p, [{"v": v, "c": c} for v, c in zip(X, Y, strict=True)]),
    "pairs": lambda p: write_pickle(p, list(zip(X, Y.tolist(), strict=True))),
    "labels first": lambda p: write_pickle(p, list(zip(Y.tolist(), X, strict=True))),
    "lists": lambda p: write_pickle(p, [[x, y] for x, y in zip(X, Y, strict=True)]),
    "triples": lambda p: write_pickle(p, list(zip(IDS, X, Y, strict=True))),
    "objects": lambda p: write_pickle(p, {"features": X.astype(object), "labels": Y}),
    "tuple": lambda p: torch.save((torch.tensor(X), torch.tensor(Y)), p),
    "split tuples": lambda p: write_pickle(p, {"train": (OTHER, Y), "test": (X, Y)}),
    "split classes": lambda p: write_pickle(p, {"novel": {c: X[c == Y] for c in range(6)}}),
    "class groups": lambda p: hdf5(p, {str(c): X[c == Y] for c in range(6)}),
    "nested": lambda p: hdf5(p, {"run/layer4": X, "run/kinds": Y, "run/weights": X[:6]}),
    "one-hot": lambda p: write_pickle(p, {"X": X, "Y": np.eye(6)[Y]}),
    "joined words": lambda p: savemat(p, {"Xtrain": OTHER, "Xtest": X, "ytest": Y}),
    "matlab struct": lambda p: savemat(p, {"data": {"fea": X.T, "gnd": Y}}, do_compression=True),
    "matlab 7.3": matlab_73,
    "safetensors": lambda p: save_file({"cls": torch.tensor(X), "y": torch.tensor(Y)}, p),
}


@pytest.mark.parametrize("form", WRITERS)
def test_containers_as_people_fill_them(tmp_path, form):
    WRITERS[form](path := tmp_path / "f.mat")
    assert_holds(load_features(path)["test"])


def test_bfloat16_in_safetensors():
    halves = torch.tensor(X).bfloat16()
    save_file({"features": halves, "labels": torch.tensor(Y)}, "f.safetensors")
    assert_holds(load_features("f.safetensors")["test"], halves.float())


def test_a_cut_safetensors_file_is_damaged():
    save_file({"features": torch.tensor(X)}, path := Path("f.safetensors"))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="damaged"):
        load_features(path)


@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_as_class_keys(zipped):
    content = {torch.tensor(y): [torch.tensor(x)] for x, y in zip(X, Y, strict=True)}
    torch.save(content, "f.pt", _use_new_zipfile_serialization=zipped)
    assert_holds(load_features("f.pt")["test"])


def test_numpy_records_are_a_table():
    np.save("f.npy", pd.DataFrame(X).add_prefix("f").assign(label=Y).to_records())
    assert_holds(load_features("f.npy")["test"])


SAVERS = {
    "pickle": lambda path, trap: write_pickle(path, [trap]),
    "torch": lambda path, trap: torch.save({"features": trap}, path),
    "npy": lambda path, trap: np.save(path, np.array([trap])),
}


@pytest.mark.parametrize("kind", SAVERS)
def test_no_code_runs(tmp_path, kind):
    SAVERS[kind](tmp_path / "f.npy", Trap(tmp_path / "ran"))
    with pytest.raises(ValueError, match="could run code"):
        load_features("f.npy")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x1f\x8b\x08\0", "compressed file"),
        (b'{"x": [1.5]}\n{"x": [2', "valid JSON in line 2"),
        (b"\x89PNG\r\n", "is an image"),
        (b"", "is empty"),
    ],
)
def test_a_file_that_is_not_understood_is_described(tmp_path, content, message):
    (tmp_path / "f.npz").write_bytes(content)
    with pytest.raises(ValueError, match=message) as error:
        load_features("f.npz")
    assert "damaged" not in str(error.value)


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


def test_a_class_named_like_a_heading_is_no_header():
    pd.DataFrame(X).assign(kind=NAMES).to_csv("f.csv", header=False, index=False)
    assert_holds(load_features("f.csv")["test"], X, NAMES)
