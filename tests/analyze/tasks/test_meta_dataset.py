"""Meta-Dataset's sampler."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.tasks.meta_dataset import MetaDataset, shots_and_queries
from hubless.analyze.tasks.sampling import ClassPool
from hubless.data.features.featureset import FeatureSet, make_split


def sampled(sizes, count):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    split = make_split(np.ones((len(labels), 1)), labels)
    return MetaDataset.sampled(split, ClassPool(split.classes, split.codes), count, seed=0)


def test_a_worked_example():
    sizes, weights = np.array([600, 100, 40, 21, 12]), np.array([2, 1, 0.5, 1, 1])
    shots, queries = shots_and_queries(sizes, 0.5, weights)
    assert (shots.tolist(), queries) == ([110, 10, 2, 2, 2], 6)


def test_the_distribution_on_20_classes_of_600():
    shapes = [task.shape for task in sampled([600] * 20, 1000).episodes]
    assert {shape.ways for shape in shapes} == set(range(5, 21))
    assert np.mean([shape.supports for shape in shapes]) == approx(377, abs=12)
    assert np.mean([shape.supports / shape.ways for shape in shapes]) == approx(33, abs=2.5)


def test_episodes_are_well_formed_with_tiny_classes():
    protocol = sampled([2, 3, 5, 30, 40, 200, 9], 50)
    assert protocol.balanced
    for task in protocol.episodes:
        rows = np.hstack([task.support, task.query])
        assert len(np.unique(rows)) == rows.size
        ways = protocol.classes_of_ways(task)[0]
        assert (protocol.split.codes[task.support[0]] == np.repeat(ways, task.shots)).all()


@pytest.mark.parametrize(("sizes", "cause"), [([9] * 4, "5 classes"), ([9] * 5 + [1], "2 samples")])
def test_refusals(sizes, cause):
    with pytest.raises(ValueError, match=cause):
        sampled(sizes, 1)


def test_there_are_600_episodes_by_default():
    assert evaluate(*blobs(), protocol="meta-dataset", norm="l2").episodes[0] == 600


def test_tuning_is_on_such_episodes_of_the_validation_split():
    features = FeatureSet({s: make_split(*blobs(seed=i)) for i, s in enumerate(("val", "test"))})
    options = {"classifier": "l2/ridge(alpha=[0.1,1])", "tune": True, "episodes": 3}
    assert evaluate(features, protocol="meta-dataset", **options).chosen_on[0] == "val"
