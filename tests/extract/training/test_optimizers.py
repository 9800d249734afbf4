"""The learning rate's schedules, and Muon."""

import math

import numpy as np
import pytest
import torch

from hubless.extract.settings import Episodic, Pretraining
from hubless.extract.training.optimizers import orthogonalize, rate_factor


def test_the_rate_drops_tenfold_at_the_given_epochs():
    settings = Pretraining(drops=(45, 67))
    factors = [rate_factor(settings, epoch, 0) for epoch in (44, 45, 66, 67)]
    assert factors == pytest.approx([1, 0.1, 0.1, 0.01])


def test_the_rate_halves_at_intervals():
    settings = Episodic(halve_every=20)
    assert [rate_factor(settings, epoch, 0) for epoch in (19, 20, 40)] == [1, 0.5, 0.25]


def test_the_linear_schedule_falls_within_an_epoch():
    assert rate_factor(Pretraining(epochs=10, schedule="linear"), 7, 0.5) == pytest.approx(0.25)


def test_cosine_restarts_are_torchs_with_a_decay():
    settings = Pretraining(epochs=6, schedule="cosine", cycles=3)
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2)
    for done in np.arange(0, 6, 0.25):
        schedule.step(done)
        expected = schedule.get_last_lr()[0] * 0.9 ** (done // 2)
        assert rate_factor(settings, math.floor(done), done % 1) == pytest.approx(expected)


def test_muon_evens_out_the_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalize(torch.randn(64, 27) * torch.linspace(0.1, 3, 27)))
    assert 0.6 < values.min() < values.max() < 1.3
