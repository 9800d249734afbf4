"""Published weights on the real miniImageNet, against a separate implementation's results."""

import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from hubless.data.images.dataset import DataSpec, open_dataset

pytestmark = pytest.mark.slow

ACCURACY = {
    "none": (45.57, 64.58),
    "l2": (45.60, 64.52),
    "cs_l2": (47.60, 64.74),
    "cl2n": (48.77, 64.90),
    "zn": (47.49, 64.77),
}
SKEWNESS = {
    "none": (2.886, 3.136),
    "l2": (2.726, 2.884),
    "cl2n": (2.261, 2.200),
    "zn": (2.544, 2.806),
}


@pytest.fixture(scope="module")
def mini(unpack):
    return ["--dataset", "mini", "--data", unpack("mini-*.tar.gz") / "mini"]


def test_feats_conv4(cli, mini, real_data, tmp_path):
    weights, path = real_data / "weights/feat-conv4-pretrained.pth", tmp_path / "f.h5"
    result = cli("extract", *mini, "--weights", weights, "--split", "train,test", "--out", path)
    assert "7 groups of identical images" in result.err
    assert "not the standard" not in result.err
    for command in ("evaluate", "hubness"):
        cli(command, path, "--out", tmp_path)
    accuracy, hubness = (
        pd.read_csv(tmp_path / f"{n}.csv", index_col="norm") for n in ("accuracy", "hubness")
    )
    for norm, expected in ACCURACY.items():
        assert tuple(accuracy.accuracy[norm]) == approx(expected, abs=0.4)
    for norm, expected in SKEWNESS.items():
        assert tuple(hubness.skewness[norm]) == approx(expected, abs=0.02)
    cosines = hubness.query("k == 5").loc[["none", "zn"], ["cosine_mean", "cosine_std"]]
    assert cosines.values.ravel() == approx([0.908, 0.035, 0.446, 0.163], abs=0.001)


def test_simpleshots_protonet(cli, mini, real_data, tmp_path):
    weights, path = real_data / "weights/simpleshot-protonet-1shot.pth.tar", tmp_path / "f.h5"
    cli("extract", *mini, "--weights", weights, "--split", "test", "--out", path)
    cli("evaluate", path, "--norm", "un,l2n", "--shots", 1, "--out", tmp_path)
    assert pd.read_csv(tmp_path / "accuracy.csv").accuracy.tolist() == approx(
        [44.52, 44.55], abs=0.4
    )


def test_the_real_omniglot_is_the_standard_one(unpack):
    dataset = open_dataset(DataSpec("omniglot", str(unpack("omniglot.tar.gz"))))
    assert dataset.deviations == []
    assert [len(split.classes) for split in dataset.splits.values()] == [4112, 688, 1692]
