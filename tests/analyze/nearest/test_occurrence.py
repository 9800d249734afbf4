"""The measures of hubness, against values worked by hand."""

import math

import numpy as np
import pytest

from hubless.analyze.nearest import occurrence


def test_the_summary_of_counts():
    # The mean is 2, so the deviations are −2, −2, −1, −1, −1, 0, 1 and 6.
    assert occurrence.summary(np.array([0, 0, 1, 1, 1, 2, 3, 8]), k=2) == pytest.approx(
        {
            "skewness": (198 / 8) / 6**1.5,
            "robin_hood": 7 / 16,
            "gini": 148 / 256,
            "atkinson": 0.370742,
            "antihub_occurrence": 0.25,
            "hub_occurrence": 0.5,
            "groupie_ratio": 0.5,
        },
        abs=1e-6,
    )


def test_equal_counts_have_no_skewness():
    assert math.isnan(occurrence.skewness(np.ones(4)))


def test_the_share_of_the_busiest_prototype():
    assert occurrence.top_prototype_share(np.array([[3, 1], [2, 2]])) == 5 / 8
