"""Each training method and each of EASY's ingredients against its definition."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from scipy import special, stats
from torch import nn

from hubless.analyze import evaluate
from hubless.data.images.dataset import DataSpec
from hubless.extract import create_backbone, embed
from hubless.extract.settings import Episodic, Pretraining, Training
from hubless.extract.training import regularizers
from hubless.extract.training.learners import BatchLearner, EpisodeLearner
from hubless.extract.training.methods import METHODS
from hubless.extract.training.methods.base import EpisodicMethod
from hubless.extract.training.progress import Progress
from hubless.extract.training.run import train

BRIEF = {"val_episodes": 5, "val_queries": 1, "val_images": 3}


def pretraining(**changes):
    brief = BRIEF | {"batches": 2, "batch_size": 8, "val_mean_images": 4}
    return Training("conv4-64", "pretrain", "none", None, 0, Pretraining(**brief | changes))


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer1 = nn.Sequential(nn.Flatten(), nn.Linear(12, 7), nn.Tanh())
        self.layer2 = nn.Sequential(nn.Linear(7, 5), nn.Tanh())

    def forward(self, images):
        return self.layer2(self.layer1(images))


def classifier(**changes):
    return BatchLearner(Small(), pretraining(**changes), feature_size=5, classes=3)


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return torch.randn(8, 3, 2, 2), torch.arange(8) % 3


def test_describing_the_methods_needs_no_torch():
    program = (
        "import sys; from hubless.extract.training.methods import METHODS\n"
        "assert all(kind().citation and kind.summary() for kind in METHODS.values())\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@dataclass(frozen=True)
class Scaled(EpisodicMethod):
    """ProtoNet, with a learned penalty."""

    def learned(self, temperature):
        return {"scale": 1.0}

    def loss(self, episode):
        figures = super().loss(episode)
        return figures | {"loss": figures["loss"] + episode.learned["scale"] ** 2}


def test_a_new_method_needs_only_its_registry_line(cli, photos, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS._locations, "scaled", f"{__name__}:Scaled")
    settings = BRIEF | {"epochs": 1, "episodes": 2, "queries": 1}
    command = ["train", "--dataset", photos, "--method", "scaled", "--out", tmp_path]
    cli(*command, "--device", "cpu", *(f"--set={key}={value}" for key, value in settings.items()))
    features = embed(tmp_path, photos, split="val", device="cpu")
    assert (features.head.method, features.head.rule) == ("scaled", "centroid")
    table = evaluate(features, split="val", norm="trained,none", shots=1, episodes=5)
    assert table.accuracy[0] == table.accuracy[1]


# Two classes, each with a support and then a query. The features' lengths are 5, 10, 1 and 3.
FEATURES = [[3.0, 4], [6, 8], [0, 1], [0, 3]]
SQUARED = np.array([[25, 85], [10, 4]])  # the distances from each query to each prototype


def episode_loss(method, **changes):
    settings = Episodic(ways=2, queries=1, temperature=2, **changes)
    training = Training("", method, "none", shots=1, seed=0, settings=settings)
    learner = EpisodeLearner(nn.Flatten(), training, feature_size=2)
    return learner(torch.tensor(FEATURES)[:, :, None, None], torch.zeros(4))["loss"].item()


def cross_entropy(distances):
    return -special.log_softmax(-distances / 2, axis=1).diagonal().mean()


def test_protonets_loss():
    assert episode_loss("protonet") == pytest.approx(cross_entropy(SQUARED))


def test_imp_at_one_shot_is_protonet():
    assert episode_loss("imp") == pytest.approx(cross_entropy(SQUARED), rel=1e-5)


def test_sens_loss():
    dissimilarities = np.sqrt(SQUARED + 0.5 * np.diag([25, 4]))
    assert episode_loss("sen", epsilon=0.5) == pytest.approx(
        cross_entropy(dissimilarities), rel=1e-5
    )


def test_the_ring_loss():
    expected = cross_entropy(SQUARED) + 0.1 / 2 * np.var([5, 10, 1, 3])
    assert episode_loss("ring", ring_weight=0.1) == pytest.approx(expected, rel=1e-5)


def test_the_rotation_loss(batch):
    images, labels = batch
    learner = classifier(rotation=0.25)
    turns = torch.tensor([0, 0, 1, 1, 2, 2, 3, 3])
    turned = np.stack([np.rot90(x, n, (1, 2)) for x, n in zip(images.numpy(), turns, strict=True)])
    features = learner.backbone(torch.tensor(turned))
    expected = 0.75 * F.cross_entropy(learner.linear(features), labels)
    expected += 0.25 * F.cross_entropy(learner.turns(features), turns)
    torch.testing.assert_close(learner(images, labels)["loss"], expected)


def test_a_batch_that_does_not_divide_by_four_has_every_turn():
    _, turns = regularizers.turn_quarters(torch.zeros(6, 3, 2, 2))
    assert turns.tolist() == [0, 0, 1, 1, 2, 3]


@pytest.mark.parametrize("hidden", [False, True])
def test_manifold_mixup(batch, hidden, monkeypatch):
    (images, labels), learner = batch, classifier(mixup=2.0)
    net, partners = learner.backbone, [7, 0, 1, 2, 3, 4, 5, 6]
    monkeypatch.setattr(
        regularizers, "draw_mixup", lambda *_: (net.layer1 if hidden else None, 0.3)
    )
    before, after = (net.layer1, net.layer2) if hidden else (nn.Identity(), net)
    scores = learner.linear(after(0.3 * before(images) + 0.7 * before(images[partners])))
    targets = 0.3 * F.one_hot(labels) + 0.7 * F.one_hot(labels[partners])
    expected = F.cross_entropy(scores, targets) + F.cross_entropy(learner.scores(images), labels)
    for _ in range(2):  # no hook stays behind
        torch.testing.assert_close(learner(images, labels)["loss"], expected)


def test_mixup_draws_from_beta_and_from_every_place():
    torch.manual_seed(0)
    network = create_backbone("conv4-64")
    places, shares = zip(*(regularizers.draw_mixup(network, 2.0) for _ in range(600)), strict=True)
    assert stats.kstest(shares, stats.beta(2, 2).cdf).pvalue > 0.01
    counts = [places.count(place) for place in [None, *network.blocks[:3]]]
    assert sum(counts) == 600
    assert stats.chisquare(counts).pvalue > 0.01


def test_distillation(batch):
    (images, labels), teacher = batch, classifier()
    learner = classifier(generations=2, distill=0.3, distill_temperature=2.0)
    learner.teacher = teacher.scores
    ours, theirs = (special.softmax(n.scores(images).detach() / 2, 1) for n in (learner, teacher))
    expected = 0.7 * F.cross_entropy(learner.scores(images), labels).item()
    expected += 0.3 * 4 * stats.entropy(theirs, ours, axis=1).mean()
    assert learner(images, labels)["loss"].item() == pytest.approx(expected, rel=1e-5)


def states_of(training, photos, folder):
    """What is saved after each epoch."""
    states, path = [], folder / "resume.safetensors"

    def keep(share):
        states.extend([Progress.load(path)] if share else [])

    train(training, DataSpec(str(photos)), folder, device="cpu", workers=0, report=keep)
    return states


def test_each_cycle_has_a_fresh_optimizer_and_ends_with_a_validation(photos, tmp_path):
    training = pretraining(epochs=4, schedule="cosine", cycles=2, val_every=100)
    states = states_of(training, photos, tmp_path)
    assert [int(state.optimizer["0.step"]) for state in states] == [2, 4, 2, 4]
    validated = pd.read_csv(tmp_path / "metrics.csv").val_accuracy.notna()
    assert validated.tolist() == [False, True, False, True]


def test_a_generation_starts_afresh_under_the_best_network_so_far(photos, tmp_path):
    states = states_of(pretraining(epochs=2, generations=2), photos, tmp_path / "two")
    states_of(pretraining(epochs=2), photos, tmp_path / "one")
    alone = load_file(tmp_path / "one" / "weights.safetensors")
    assert [bool(state.teacher) for state in states] == [False, False, True, True]
    for name, tensor in alone.items():
        assert torch.equal(states[-1].teacher[f"backbone.{name}"], tensor)
    steps = [int(state.learner["backbone.blocks.0.1.num_batches_tracked"]) for state in states]
    assert steps == [2, 4, 2, 4]
    taught = pd.read_csv(tmp_path / "two" / "metrics.csv").train_distill_loss > 0
    assert taught.tolist() == [False, False, True, True]
