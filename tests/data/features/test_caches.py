"""The caches of Tip-Adapter, APE, ProKeR, CoOp and THUNDER, read as they are."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from hubless.data import load_features
from hubless.data.features.assembly import load_set
from hubless.data.features.discovery import find_feature_sets
from hubless.data.features.files import load_role
from hubless.data.features.hints import Hints

RANDOM = np.random.default_rng(0)
# With 3 classes of 4 shots in 12 dimensions, the keys are square.
ROWS = {
    split: (RANDOM.normal(size=(count, 12)).astype(np.float16), np.arange(count) % 3)
    for split, count in {"train": 12, "val": 6, "test": 15}.items()
}
TEXT = np.eye(3, 12, dtype=np.float16)


def save(name, value):
    if isinstance(value, dict):
        torch.save({key: torch.tensor(part) for key, part in value.items()}, name)
    else:
        torch.save(torch.tensor(value), name)


def assert_whole(features):
    assert list(features) == list(ROWS)
    for split, (vectors, labels) in ROWS.items():
        np.testing.assert_array_equal(features[split].features, vectors)
        np.testing.assert_array_equal(features[split].labels, labels)


def write_tip_adapter():
    vectors, labels = ROWS["train"]
    for shots in (1, 4):
        save(f"keys_{shots}shots.pt", vectors[: 3 * shots].T)
        save(f"values_{shots}shots.pt", np.eye(3, dtype=np.float16)[labels[: 3 * shots]])
    save("best_F_4shots.pt", vectors)
    for split in ("val", "test"):
        save(f"{split}_f.pt", ROWS[split][0])
        save(f"{split}_l.pt", ROWS[split][1])


@pytest.mark.parametrize("path", [".", "test_f.pt", "keys_4shots.pt"])
def test_tip_adapter_and_ape(path):
    write_tip_adapter()
    save("text_weights_cupl_t.pt", TEXT.T)
    features = load_features(path)
    assert_whole(features)
    np.testing.assert_array_equal(features.text.for_classes(range(3)), TEXT)


def test_the_shots_that_are_named_are_the_train_split():
    write_tip_adapter()
    [files] = find_feature_sets(["test_f.pt", "keys_1shots.pt"])
    assert len(load_set(files, Hints())["train"]) == 3
    supports = load_role("keys_1shots.pt", "support")["test"]
    np.testing.assert_array_equal(supports.features, ROWS["train"][0][:3])


def test_keys_of_another_network_are_refused():
    write_tip_adapter()
    save("keys_4shots.pt", np.ones((20, 12), np.float16))
    with pytest.raises(ValueError, match="20 dimensions"):
        load_features(".")


def test_proker():
    save("shots_s1_k4.pt", dict(zip(("vecs", "labels"), ROWS["train"], strict=True)))
    for split in ("val", "test"):
        save(f"{split}_s1_k1.pt", dict(zip(("features", "labels"), ROWS[split], strict=True)))
    save("textweights_s1_k1.pt", TEXT.T)
    features = load_features(".")
    assert_whole(features)
    np.testing.assert_array_equal(features.text.vectors, TEXT)
    Path("shots_s1_k4.pt").rename("shots_s1_k2.pt")
    assert "has 2 rows" in load_features(".").provenance["deviations"][0]


def test_coop():
    for split, (vectors, labels) in ROWS.items():
        np.savez(split, feature_list=vectors.tolist(), label_list=labels.tolist())
    assert_whole(load_features("."))


def test_thunder():
    for split, arrays in ROWS.items():
        Path(split).mkdir()
        for name, values in zip(("embeddings", "labels"), arrays, strict=True):
            with h5py.File(f"{split}/{name}.h5", "w") as file:
                file.update({str(row): value for row, value in enumerate(values)})
    assert_whole(load_features("."))
