"""Which row a difference is taken from, and which rows may be paired at all."""

from dataclasses import replace

import numpy as np
import pytest
from support import blobs, write_features

from hubless.analyze import evaluate
from hubless.data.features.featureset import FeatureSet, make_split

FEW = {"shots": 1, "episodes": 30}
FEW_FLAGS = ("--episodes", 20, "--shots", 1)
METHODS = {"norm": "none,l2", "classifier": "centroid,ridge,zn/knn", **FEW}


def test_no_row_is_its_own_baseline_but_the_baseline():
    table = evaluate(*blobs(), baseline="L2N", **METHODS)
    assert list(table.compared_with) == ["l2/centroid", "l2/ridge", *["l2/centroid"] * 3]
    assert list(table.difference) == pytest.approx(
        table.accuracy.values - table.accuracy[[2, 3, 2, 2, 2]].values
    )


def test_a_baseline_may_spell_out_its_defaults():
    table = evaluate(*blobs(), baseline="l2/ridge(alpha=1)", **METHODS)
    assert set(table.compared_with) == {"l2/ridge"}


def test_a_baseline_may_be_another_file(cli, tmp_path):
    files = [
        f"{name}={write_features(tmp_path / f'{name}.h5', seed)}" for seed, name in enumerate("ab")
    ]
    table = evaluate(files, norm="l2,zn", shots=1, episodes=20, baseline="a:l2", jobs=1)
    assert table.difference.tolist() == pytest.approx((table.accuracy - table.accuracy[0]).tolist())
    assert (
        "− a"
        in cli("evaluate", *files, *FEW_FLAGS, "--baseline", "a", "--jobs", 1, "--per-class").out
    )


@pytest.mark.parametrize(
    ("other", "names", "paired", "noted"),
    [
        ({}, None, True, True),
        ({"labels": np.repeat(range(8), 30)}, None, True, True),
        ({"ids": np.arange(240).astype(str)}, None, True, False),
        ({"ids": np.arange(1, 241).astype(str)}, None, False, False),
        ({"labels": np.repeat(list("stuvwxyz"), 30)}, None, False, False),
        ({}, {"a": "birds", "b": "Birds"}, True, False),
        ({}, "a=birds,b=cars", False, False),
    ],
)
def test_only_the_same_images_are_paired(log, other, names, paired, noted):
    split = make_split(*blobs())
    if other:
        split = replace(
            split, labels=np.repeat(list("abcdefgh"), 30), ids=np.arange(240).astype(str)
        )
    second = replace(split, **{"features": blobs(seed=1)[0], "ids": None} | other)
    sets = [FeatureSet({"test": s}, name=name) for s, name in ((split, "a"), (second, "b"))]
    table = evaluate(sets, norm="l2", baseline="a", dataset_name=names, **FEW)
    assert table.difference.notna()[1] == paired
    assert ("paired only because" in log.text) == noted
    assert ("have no difference" in log.text) != paired


def test_a_dataset_name_must_name_a_feature_set():
    with pytest.raises(ValueError, match="--dataset-name: 'nothing'"):
        evaluate(*blobs(), dataset_name="nothing=birds")
