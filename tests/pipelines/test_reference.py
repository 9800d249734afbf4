"""Published weights on the real miniImageNet, against a separate implementation's results."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from hubless.analyze import evaluate, neighbors
from hubless.analyze.inputs.options import ResultOptions
from hubless.analyze.inputs.sources import LoadedSplit
from hubless.analyze.methods.method_pair import MethodPair
from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.analyze.tasks.task import Task
from hubless.data import load_features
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


def test_feats_conv4(cli, feat_features, tmp_path):
    path = feat_features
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


def test_every_method_agrees_with_the_reference_predictions(feat_features, real_data):
    episodes, expected = (
        real_data.parent / "spec" / f"{n}.npz" for n in ("episodes", "predictions")
    )
    if not expected.exists():
        pytest.skip("the reference predictions aren't beside the data")
    episodes, expected = np.load(episodes), np.load(expected)
    fitter, checked = LoadedSplit(load_features(feat_features), ResultOptions()).fitter, 0
    for key in (key for key in expected if not key.startswith("search")):
        protocol, method = key.split("/", 1)
        count = 40 if "lr=" in method else 200  # Adam's steps are by far the slowest
        support, query, answers = (
            episodes[f"{protocol}/{n}"][:count] for n in ("support", "query", "answers")
        )
        theirs = expected[key][:count]
        task = Task.of_episodes(support, query)
        pipeline = fitter.pipeline(MethodPair.parse(method), task.shape)
        ours = pipeline.scores(task, in_float32=all(step.float32_safe for step in pipeline.steps))
        # TIM oscillates under l2 at its full step, and the reference's logistic stops early.
        least = (
            0.9 if "l2/tim(temperature=15,alpha=1," in key else 0.99 if "logistic" in key else 0.995
        )
        assert (ours.argmax(-1) == theirs).mean() >= least, key
        assert (ours.argmax(-1) == answers).mean() == approx((theirs == answers).mean(), abs=0.015)
        checked += 1
    assert checked == 100


def test_every_reduction_agrees_with_the_reference_answers(feat_features, real_data):
    rows, expected = (real_data.parent / "spec" / f"{n}.npz" for n in ("episodes", "predictions"))
    if not expected.exists():
        pytest.skip("the reference answers aren't beside the data")
    x, rows, expected = (
        load_features(feat_features)["test"].features,
        np.load(rows),
        np.load(expected),
    )
    gallery, query, bank = (x[rows[f"search/{role}"]] for role in ("gallery", "query", "bank"))
    for reduction in (kind() for kind in REDUCTIONS.values()):
        options = {"reduce": str(reduction), "bank": bank if reduction.uses_bank else None}
        found = neighbors(gallery, 10, query=query, norm="l2", **options)
        # Features embedded on another machine differ in their last digits.
        assert (found == expected[f"search/{reduction}"]).all(1).mean() >= 0.995, reduction


def test_auto_beats_the_papers_on_feats_conv4(feat_features):
    table = evaluate(feat_features, classifier="centroid,auto")
    best = table.groupby(["classifier", "shots"]).accuracy.max()
    assert (best["auto"] - best["centroid"] >= 2).all()


def test_simpleshots_protonet(cli, mini, real_data, tmp_path):
    weights, path = real_data / "weights/simpleshot-protonet-1shot.pth.tar", tmp_path / "f.h5"
    result = cli("extract", *mini, "--weights", weights, "--split", "test", "--out", path)
    assert "not the standard" not in result.err
    cli("evaluate", path, "--norm", "un,l2n", "--shots", 1, "--out", tmp_path)
    assert pd.read_csv(tmp_path / "accuracy.csv").accuracy.tolist() == approx(
        [44.52, 44.55], abs=0.4
    )


def test_the_real_omniglot_is_the_standard_one(unpack):
    dataset = open_dataset(DataSpec("omniglot", str(unpack("omniglot.tar.gz"))))
    assert dataset.deviations == []
    assert [len(split.classes) for split in dataset.splits.values()] == [4112, 688, 1692]
