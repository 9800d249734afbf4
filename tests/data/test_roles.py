"""A file plays the role that it was named in, and what is inferred is said."""

import re
import shlex

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from scipy.io import savemat
from support import blobs, write_pickle

from hubless.analyze import evaluate, neighbors, predict
from hubless.data import load_features, save_features
from hubless.data.features.files import load_role
from hubless.data.features.hints import HOMES, Hints

X, Y = blobs(classes=6, size=20)
OTHER, OTHER_Y = blobs(classes=6, size=20, seed=1)
NAMES = np.array(["ash", "elm", "fir", "oak", "yew", "box"])[Y]
FEW = {"shots": 1, "episodes": 20}


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def accuracy(*arguments, norm="none", **options):
    return evaluate(*arguments, norm=norm, **FEW, **options).accuracy.tolist()


def assert_holds(split, features=X, labels=Y):
    assert np.array_equal(split.features, features)
    assert split.labels.astype(str).tolist() == labels.astype(str).tolist()


@pytest.mark.parametrize("role", HOMES)
@pytest.mark.parametrize("named", ["train", "val", "test", "vit_base"])
def test_a_named_file_plays_its_role_among_any_siblings(role, named):
    for name in ("train", "val", "test", "vit_base", "vit_test"):
        np.savez(name, features=X if name == named else OTHER, labels=Y)
    features = load_role(f"{named}.npz", role)
    assert_holds(features[HOMES[role]])
    if role == "base":
        assert features.train_mean == pytest.approx(X.mean(0, np.float64))
    elif features.train_mean is not None:  # from the sibling, and never from its own rows
        assert features.train_mean == pytest.approx(OTHER.mean(0, np.float64))


def test_scoring_a_file_that_is_named_like_another_split(log):
    np.savez("train", features=OTHER, labels=Y)
    np.savez("val", features=X, labels=Y)
    np.savez("test", features=OTHER * 2, labels=Y)
    wanted = accuracy(X, Y, norm="cl2n", base=OTHER)
    assert accuracy("val.npz", norm="cl2n") == wanted
    assert "val.npz is scored as you named it" in log.text
    assert accuracy("test.npz", norm="cl2n", split="val") == wanted
    # Named together, as a shell's pattern names them, they are one set.
    assert accuracy(["train.npz", "val.npz", "test.npz"]) == accuracy(OTHER * 2, Y)


def test_a_split_that_a_file_states_serves_other_roles_but_is_not_scored_as_test():
    save_features("f.h5", X, Y, split="train")
    for source in ("f.h5", load_features("f.h5")):
        assert_holds(load_role(source, "support")["test"])
        with pytest.raises(ValueError, match="no test split"):
            evaluate(source)
    save_features("g.h5", OTHER)
    np.save("mean.npy", OTHER.mean(0, np.float64))
    for base in ("g.h5", "mean.npy"):
        assert accuracy(X, Y, norm="cl2n", base=base) == accuracy(X, Y, norm="cl2n", base=OTHER)


def test_a_neighbour_that_does_not_fit_is_left_out(log):
    np.savez("test", features=X, labels=Y)
    np.savez("train", features=X[:, :3])
    assert accuracy("test.npz") == accuracy(X, Y)
    assert "train.npz lies beside test.npz, but is left out" in log.text


def test_info_says_what_evaluate_says(cli):
    np.savez("a_test", pool=X, kind=Y, note=np.arange(3))
    np.save("a_train.npy", OTHER)
    np.savez("a_train", pool=OTHER)
    line = (
        "Read train = a_train.npz (by its name) [pool] (120, 12), no labels; "
        "test = a_test.npz [pool] (120, 12), labels [kind]; not used: note (3,)."
    )
    assert cli("evaluate", "a_test.npz", "--episodes", 2).err.count(line) == 1
    assert line in cli("info", "a_test.npz").out


@pytest.mark.parametrize(
    "content",
    [
        {"arr_0": OTHER, "arr_1": Y + 6, "arr_2": X, "arr_3": Y},
        {"features": OTHER, "embeddings": X, "labels": Y},
        {"vit_base": OTHER, "vit_large": X, "labels": Y},
        {"X": OTHER, "y": Y, "X_val": X, "y_val": Y},
        {"pool": X, "camera": Y % 2, "person": Y},
        {"a/features": OTHER, "a/labels": Y % 2, "b/features": X, "b/labels": Y},
    ],
    ids=",".join,
)
def test_two_readings_are_shown_and_the_last_flag_offered_decides(content):
    np.savez("f", **content)
    with pytest.raises(ValueError, match="more than one way") as error:
        evaluate("f.npz")
    keys = [shlex.split(key)[0] for key in re.findall(r"--key (.*)", str(error.value))]
    assert len(keys) == 2
    assert_holds(load_role("f.npz", "scored", Hints(key=keys[1]))["test"])


def test_keys_for_the_parts_of_one_file(log):
    np.savez("f", old=OTHER, new=X, kinds=Y, support_x=X[::2], support_y=Y[::2], query_x=X[1::2])
    assert accuracy("f.npz", key="new,labels=kinds,base=old", base="f.npz", norm="cl2n") == (
        accuracy(X, Y, base=OTHER, norm="cl2n")
    )
    assert_holds(load_role("f.npz", "support")["test"], X[::2], Y[::2])
    assert np.array_equal(load_role("f.npz", "query")["test"].features, X[1::2])
    with pytest.raises(ValueError, match=r"--key names 'nwe', but it holds old \(120, 12\)"):
        load_features("f.npz", key="nwe")
    load_features("f.npz", key="new", columns="a", class_split="mini")
    assert "--columns has no effect" in log.text
    assert "--class-split has no effect" in log.text


def test_a_key_holds_for_every_split():
    np.savez("f", train_a=OTHER, train_b=X, test_a=X, test_b=OTHER, test_labels=Y)
    for key in ("a", "test_a"):
        features = load_features("f.npz", key=key)
        assert_holds(features["test"])
        assert np.array_equal(features["train"].features, OTHER)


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
    "batches": lambda p: write_pickle(
        p, {"x": np.split(X, [50, 100]), "y": np.split(Y, [50, 100])}
    ),
    "even batches": lambda p: write_pickle(p, {"x": np.split(X, 12), "y": np.split(Y, 12)}),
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


def test_bfloat16_and_a_vector_for_each_id(tmp_path):
    halves = torch.tensor(X).bfloat16()
    save_file({f"{row:03}.jpg": v.clone() for row, v in enumerate(halves)}, "f.safetensors")
    rows = [f"{row:03}.jpg,{name}\n" for row, name in enumerate(NAMES)]
    (tmp_path / "kinds.csv").write_text("".join(["file,label\n", *reversed(rows)]))
    assert_holds(load_features("f.safetensors", labels="kinds.csv")["test"], halves.float(), NAMES)


def test_keys_that_may_be_classes_or_not():
    np.savez("two", image=X, text=OTHER)
    np.savez("vehicles", bus=X[:9], car=X[9:20], train=X[20:])
    for name in ("two.npz", "vehicles.npz"):
        with pytest.raises(ValueError, match=r"is a class: --key '\*'"):
            load_features(name)
    assert load_features("vehicles.npz", key="*")["test"].classes.tolist() == [
        "bus",
        "car",
        "train",
    ]
    assert np.array_equal(load_features("two.npz", key="text")["test"].features, OTHER)


@pytest.mark.parametrize(
    ("features", "labels"),
    [("Xtest.npy", "ytest.npy"), ("test_X.npy", "test_y.npy"), ("testfeat.npy", "testlabels.npy")],
)
def test_labels_beside_an_array(tmp_path, features, labels):
    np.save(features, X)
    np.save(labels, Y)
    assert_holds(load_features(tmp_path)["test"])
    (tmp_path / labels).with_suffix(".txt").write_text("\n".join(map(str, Y[::-1] % 2)))
    with pytest.raises(ValueError, match=f"--labels {labels}"):
        load_features(features)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(["tree", *NAMES]),
        pd.Series(NAMES).to_csv(),
        "\n".join(f"{row}.jpg {name}" for row, name in enumerate(NAMES)),
        ",".join(NAMES),
    ],
    ids=["unknown header", "series", "list", "one line"],
)
def test_labels_files(tmp_path, text):
    np.save("f.npy", X)
    (tmp_path / "kinds.txt").write_text(text)
    assert_holds(load_features("f.npy", labels="kinds.txt")["test"], X, NAMES)


def test_the_users_labels_replace_a_files_own():
    save_features("f.h5", {"train": (OTHER[:9], Y[:9]), "test": (X, Y)})
    np.save("names.npy", NAMES)
    features = load_features("f.h5", labels="names.npy")
    assert_holds(features["test"], X, NAMES)
    assert_holds(features["train"], OTHER[:9], Y[:9])


@pytest.mark.parametrize("kind", [int, float, str])
def test_minus_one_marks_rows_without_a_label(log, kind):
    rows, labels = np.r_[OTHER[:30], X], np.r_[[-1] * 30, Y].astype(kind)
    assert accuracy(rows, labels) == accuracy(X, Y)
    assert "30 test rows of features are labelled -1" in log.text
    assert len(load_role(rows, "query", labels=labels)["test"]) == 150
    for classes in ([-1, 1], [-2, -1, 0]):
        signed = np.resize(classes, 120).astype(kind)
        assert len(load_role(X, "support", labels=signed)["test"].classes) == len(classes)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", "NaN", "<NA>", "NA"])
def test_a_missing_label_is_no_class(gap):
    labels = [*Y[:-1].astype(str).tolist(), gap]
    with pytest.raises(ValueError, match="labels of rows 119 are missing"):
        evaluate(X, labels)
    assert load_role(X, "query", labels=labels)["test"].labels is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x1f\x8b\x08\0", "compressed file"),
        (b'[{"label": 1}]', "is JSON"),
        (b"\x89PNG\r\n", "is an image"),
        (b"", "is empty"),
    ],
)
def test_a_file_that_is_not_understood_is_described(tmp_path, content, message):
    (tmp_path / "f.npz").write_bytes(content)
    with pytest.raises(ValueError, match=message) as error:
        load_features("f.npz")
    assert "damaged" not in str(error.value)


def test_weights_are_told_from_features(tmp_path):
    torch.save(torch.nn.Sequential(torch.nn.Linear(3, 3)).state_dict(), "feat-best-val.pth")
    torch.save({"features": X, "labels": Y}, "test.pth")
    assert_holds(load_features(tmp_path)["test"])
    with pytest.raises(ValueError, match="a network's weights"):
        load_features("feat-best-val.pth")


def test_suspicious_arrays_and_labels_are_pointed_out(log):
    load_role(np.c_[np.arange(120), X, Y], "scored", labels=["Ash.", *NAMES[1:]])
    load_role(np.c_[X, Y], "scored", labels=NAMES)
    assert "first feature of features counts the rows" in log.text
    assert "last feature of features repeats the labels" in log.text
    assert "'Ash.' and 'ash' are two classes" in log.text


def test_unnamed_arrays_in_scikit_learns_order():
    np.savez("f", OTHER, X, Y + 6, Y)
    with pytest.raises(ValueError, match="--key arr_1,labels=arr_3"):
        load_features("f.npz", key="arr_1")
    assert_holds(load_features("f.npz", key="arr_1,arr_3")["test"])


def test_the_queries_are_no_sibling():
    np.savez("train", features=OTHER)
    np.savez("test", features=X, labels=Y)
    wanted = predict(X, OTHER, Y)
    pd.testing.assert_frame_equal(predict("test.npz", "train.npz"), wanted)
    with pytest.raises(ValueError, match="--base"):
        neighbors("test.npz", query="train.npz", norm="cl2n")
