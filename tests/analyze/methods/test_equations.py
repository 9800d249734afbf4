"""Each equation against a value worked by hand, under NumPy and torch."""

import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from hubless.analyze.methods import equations as eq
from hubless.analyze.results.intervals import student_interval, welch_interval
from hubless.extract.training.methods.base import classified
from hubless.extract.training.methods.ring import ring_loss


@pytest.fixture(params=["numpy", "torch"])
def array(request):
    if request.param == "numpy":
        return lambda values: np.array(values, float)
    return lambda values: torch.tensor(values, dtype=torch.float64)


def flat(values):
    return np.asarray(values).ravel().tolist()


def test_l2(array):
    assert flat(eq.l2(array([3, 4]))) == approx([0.6, 0.8])


def test_cl2n(array):
    assert flat(eq.cl2n(array([4, 6]), array([1, 2]))) == approx([0.6, 0.8])


def test_zn_uses_the_population_deviation(array):
    # Mean 3, variance (4 + 1 + 0 + 9)/4 = 3.5.
    assert flat(eq.zn(array([1, 2, 3, 6]))) == approx([-1.06904, -0.53452, 0, 1.60357], abs=1e-5)


def test_cs_l2_centres_on_all_supports(array):
    support, query = eq.cs_l2(array([[[0, 0]], [[6, 8]]]), array([[3, 9]]))
    assert flat(support) == approx([-0.6, -0.8, 0.6, 0.8])
    assert flat(query) == approx([0, 1])


def test_a_prototype_is_not_normalized_again(array):
    assert flat(eq.prototypes(eq.l2(array([[[10, 0], [0, 1]]])))) == approx([0.5, 0.5])


def test_centroid_scores_are_divided_by_the_temperature(array):
    support = array([[[0, 0], [2, 0]], [[1, 2], [1, 4]]])
    scores = eq.centroid_scores(support, array([[1, 1]]), temperature=3)
    assert flat(scores) == approx([-1 / 3, -4 / 3])


def test_class_probabilities(array):
    probabilities = eq.class_probabilities(array([[-1 / 3, -4 / 3]]))
    assert flat(probabilities) == approx([0.731059, 0.268941], abs=1e-6)


def test_the_episode_loss():
    figures = classified(torch.tensor([[-1 / 3, -4 / 3]]), torch.tensor([0]))
    assert figures["loss"] == approx(-math.log(0.731059), 1e-5)


def test_cosine(array):
    assert flat(eq.cosine_scores(array([[[5, 0]], [[0, 2]]]), array([[3, 4]]))) == approx(
        [0.6, 0.8]
    )


def test_whiten(array):
    # (0.6, 0.8) − (0.3, 0.6) = (0.3, 0.2), scaled to (0.3, 0.4).
    result = eq.whiten(array([3, 4]), array([0.3, 0.6]), array([[1, 0], [0, 2]]))
    assert flat(result) == approx([0.6, 0.8])


def test_sen(array):
    # ‖z − p‖² = 20, and the lengths are 5 and 1.
    assert flat(eq.sen_scores(array([[[1, 0]]]), array([[3, 4]]), 1.0)) == approx([-6])


def test_ring_loss():
    features = torch.tensor([[3.0, 4.0], [0.0, 1.0]])
    assert ring_loss(features, torch.tensor(2.0), 0.1) == approx(0.1 / 2 * (9 + 1) / 2)


# The first class has one support that is far from its other two.
IMP_SUPPORT = [[[0, 0], [0, 1], [6, 0]], [[3, 4], [3, 5], [4, 4]]]


def test_imp_threshold(array):
    threshold = eq.imp_threshold(eq.prototypes(array(IMP_SUPPORT)), sigma=1.0, alpha=0.1)
    assert float(threshold) == approx(7.99436, abs=1e-5)


def test_imp_splits_off_the_far_support(array):
    centres, exist = eq.imp_clusters(array(IMP_SUPPORT), sigma=1.0, alpha=0.1)
    assert flat(centres[exist]) == approx([0.00095, 0.49992, 6, 0, 3.33333, 4.33333], abs=1e-5)


def test_imp_finds_the_class_of_a_query_that_the_centroid_misses(array):
    support, query = array(IMP_SUPPORT), array([[5, 2]])
    scores = eq.imp_scores(support, query, sigma=1.0, alpha=0.1)
    assert flat(scores) == approx([-2.5, -4.11111], abs=1e-4)
    assert eq.centroid_scores(support, query).argmax() == 1


def test_imp_at_one_shot_is_protonet():
    rng = np.random.default_rng(0)
    support, query = rng.normal(size=(3, 5, 1, 8)), rng.normal(size=(3, 7, 8))
    assert eq.imp_scores(support, query, 4.0, 1e-5) == approx(eq.centroid_scores(support, query, 8))


@given(st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=100))
def test_zn_lies_on_a_sphere_in_the_plane_across_the_ones(values):
    assume(np.std(values) > 1e-3)
    z = eq.zn(np.array(values))
    assert np.linalg.norm(z) == approx(len(values) ** 0.5)  # Eq. 7
    assert z.sum() == approx(0, abs=1e-6)  # Eq. 8


def expected_gap(points, first, second):
    return (eq.squared_distances(points, np.stack([first, second])) @ [1, -1]).mean()


def test_equation_13_by_simulation():
    size, variance, gamma = 30, 2.0, 1.5
    points = 3 + np.random.default_rng(0).normal(size=(200_000, size)) * variance**0.5
    squares = ((points - 3) ** 2).sum(1)
    far = np.abs(squares - squares[0] - gamma * squares.std()).argmin()
    gap = expected_gap(points, points[far], points[0])
    assert gap == approx((2 * size) ** 0.5 * gamma * variance, rel=0.02)


def test_equation_17_by_simulation():
    points = eq.l2(0.5 + np.random.default_rng(0).normal(size=(200_000, 30)))
    mean, gamma = points[:100_000].mean(0), 1.5
    cosines = points @ eq.l2(mean)
    near = np.abs(cosines - cosines[0] - gamma * cosines.std()).argmin()
    gap = expected_gap(points[100_000:], points[near], points[0])
    assert gap == approx(-2 * np.linalg.norm(mean) * gamma * cosines.std(), rel=0.03)


def test_one_value_has_no_interval():
    assert math.isnan(student_interval(np.array([40.0])))


def test_students_interval():
    expected = 3.18245 * (400 / 3) ** 0.5 / 2
    assert student_interval(np.array([40.0, 40, 60, 60])) == approx(expected, rel=1e-5)


def test_welchs_interval():
    values = np.array([40.0, 40, 60, 60])
    assert welch_interval(values, values) == approx(2.44691 * (200 / 3) ** 0.5, rel=1e-5)
