"""`evaluate --device cuda`, on a pretended GPU: torch on the CPU, under CUDA's rules."""

import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from fitted_methods import text_of
from standin import stand_in
from support import blobs, write_features

from hubless.analyze import evaluate
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.kinds import Classifier, Step
from hubless.analyze.methods.norms import NORMS
from hubless.data.features.featureset import FeatureSet, Head, make_split

OPTIONS = {"shots": 2, "queries": 10, "episodes": 8}
HEADS = [
    Head("protonet", "cs_l2", 1, 1.0),
    Head("imp", "l2", 2, 1.0, sigma=0.1, alpha=0.1),
    Head("sen", "none", 1, 1.0, epsilon=1.0),
]


def features(head=HEADS[0], **marks):
    rows, labels = blobs(seed=0)
    # With `text`, equal numbers would be the scored classes, whose labels no method may read.
    splits = {"train": make_split(rows, labels + 100), "val": make_split(*blobs(seed=1))}
    splits["test"] = make_split(*blobs(seed=2), **marks)
    mean = splits["train"].features.mean(0, float)
    return FeatureSet(splits, mean, head=head, text=text_of(splits["test"]))


def assert_alike(found, **options):
    expected = evaluate(found, **options)
    with stand_in() as gpu:
        table = evaluate(found, device="cuda", **options)
    assert "download" in gpu.transfers
    assert table.equals(expected)


@pytest.mark.parametrize(
    "name",
    [name for name, kind in (*NORMS.items(), *CLASSIFIERS.items()) if issubclass(kind, Step)],
)
def test_every_method(name):
    kind = CLASSIFIERS.get(name) or NORMS[name]
    name += "(steps=10)" * ("steps" in kind.parameters())
    pair = f"{kind.usual_norm}/{name}" if issubclass(kind, Classifier) else f"{name}/centroid"
    assert_alike(features(), classifier=pair, **OPTIONS)


@pytest.mark.parametrize("head", HEADS[1:])
def test_heads(head):
    assert_alike(features(head), norm="trained", **OPTIONS)


def test_tuning_and_unequal_shots():
    assert_alike(features(), classifier="cl2n/bdcspn", tune=True, **OPTIONS)
    given = features(support=np.arange(240) % 30 <= np.arange(240) // 60)
    rules = "centroid,plda,logistic,ridge,knn,tim(steps=3),alpha_tim(steps=3),laplacianshot,ptmap"
    assert_alike(given, norm="cl2n", classifier=rules)


def test_own_functions_get_numpy():
    def halved(x):
        assert isinstance(x, np.ndarray)
        return x / 2

    def nearest(support, query):
        assert type(support) is type(query) is np.ndarray
        assert query.dtype == np.float64
        return query @ support.mean(2).mT

    assert_alike(features(), norm=[halved, "l2", "tcpr"], classifier=nearest, **OPTIONS)


def test_the_device_is_no_part_of_a_result(tmp_path, log):
    options = {"classifier": "cs_l2/soft_kmeans", "out": tmp_path, **OPTIONS}
    with stand_in():
        first = evaluate(features(), device="cuda", **options)
    assert evaluate(features(), **options).equals(first)
    assert "reused 1 of 1" in log.text


def test_a_full_gpu_is_a_memory_error():
    full = mock.patch.object(CLASSIFIERS["tim"], "scores", side_effect=torch.OutOfMemoryError)
    with stand_in(), full, pytest.raises(MemoryError, match="--device cpu"):
        evaluate(features(), classifier="l2/tim", device="cuda", **OPTIONS)


def test_without_a_gpu(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    cli("evaluate", write_features(tmp_path / "f.h5"), "--device", "cuda", status=2)
    with pytest.raises(ValueError, match="torch finds no GPU"):
        evaluate(features(), device="cuda")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr("hubless.common.devices.driver_cuda", lambda: (12, 4))
    with pytest.raises(ValueError, match="Update the driver"):
        evaluate(features(), device="cuda")


def test_the_cpu_loads_no_torch(tmp_path):
    program = f"""
import sys
from hubless.analyze import evaluate
evaluate({str(write_features(tmp_path / "f.h5"))!r}, norm="tcpr,nohub(steps=1)", episodes=2,
         classifier="ptmap,laplacianshot,alpha_tim(steps=1)", out={str(tmp_path / "out")!r})
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
