"""Validation during training, on the episodes that `evaluate --split val` draws with seed 0."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...analyze.methods import equations
from ...analyze.methods.heads import head_normalize, head_scores
from ...analyze.tasks.sampling import draw_episodes, random_bits, shuffled
from ...data.images.dataset import Dataset
from ...data.images.pixels import Pixels
from ...data.images.split import ImageSplit
from ..forward import embed_pixels
from ..preprocessing import Preprocess
from ..settings import Pretraining, Training
from .checks import class_pool, validation_episode, validation_rows
from .learners import Learner

# How many numbers of gathered features are scored at a time. On a CPU, they then fit its cache.
_BLOCK_ON_GPU, _BLOCK_ON_CPU = 1 << 25, 1 << 18


class Validator:
    """Scores a learner on the same episodes after each epoch, on the device that it trains on."""

    def __init__(
        self, dataset: Dataset, training: Training, preprocess: Preprocess, device: torch.device
    ) -> None:
        self.settings = training.settings
        self.preprocess = preprocess
        self.device = device
        split = dataset.split("val")
        rows = validation_rows(split, training)
        pool = class_pool(split, rows)
        self.episode_size = validation_episode(pool, training)
        self.episodes = draw_episodes(pool, self.episode_size, self.settings.val_episodes, 0)
        self.images = split.view(preprocess.view).subset(rows)
        if isinstance(self.settings, Pretraining):
            sample = _sample(dataset.split("train"), self.settings.val_mean_images)
            self.training_images = sample.view(preprocess.view)  # for CL2N's mean

    def __call__(self, learner: Learner) -> dict[str, float]:
        """Accuracies in percent. `val_accuracy` is the one that selects the model."""
        head = learner.head()
        if head is None:
            return self._under_each_norm(learner)
        features = self._embed(learner, self.images, head.views)
        with torch.no_grad():
            normalized = head_normalize(head, features)
            return {"val_accuracy": self._accuracy(normalized, partial(head_scores, head))}

    def _under_each_norm(self, learner: Learner) -> dict[str, float]:
        """The nearest centroid's accuracy under each of the papers' normalizations."""
        assert isinstance(self.settings, Pretraining)
        features = self._embed(learner, self.images)
        mean = self._embed(learner, self.training_images).mean(0)
        centroid = equations.centroid_scores

        def centroid_after_cs_l2(support: Tensor, query: Tensor) -> Tensor:
            return centroid(*equations.cs_l2(support, query))

        figures = {
            "val_none": self._accuracy(features, centroid),
            "val_l2": self._accuracy(equations.l2(features), centroid),
            "val_cl2n": self._accuracy(equations.cl2n(features, mean), centroid),
            "val_cs_l2": self._accuracy(features, centroid_after_cs_l2),
            "val_zn": self._accuracy(equations.zn(features), centroid),
        }
        return {"val_accuracy": figures[f"val_{self.settings.val_norm}"], **figures}

    def _embed(self, learner: Learner, images: Pixels, rotations: int = 1) -> Tensor:
        vectors = embed_pixels(
            learner.backbone,
            images,
            self.preprocess,
            device=self.device,
            rotations=rotations,
            description="Validating",
        )
        return torch.from_numpy(vectors).to(self.device, torch.float64)

    def _accuracy(self, features: Tensor, scores: Callable[[Tensor, Tensor], Tensor]) -> float:
        """The percentage of right answers, where `scores(support, query)` gives the logits."""
        ways, shots, queries = self.episode_size
        targets = torch.arange(ways, device=self.device).repeat_interleave(queries)
        episodes = torch.from_numpy(self.episodes).to(self.device)
        block_size = _BLOCK_ON_GPU if self.device.type == "cuda" else _BLOCK_ON_CPU
        episodes_per_block = max(1, block_size // (episodes[0].numel() * features.shape[1]))
        correct = torch.zeros((), device=self.device, dtype=torch.int64)
        for rows in episodes.split(episodes_per_block):
            support = features[rows[..., :shots]]
            query = features[rows[..., shots:].flatten(1)]
            correct += (scores(support, query).argmax(-1) == targets).sum()
        return 100 * int(correct) / (len(episodes) * len(targets))


def _sample(split: ImageSplit, count: int) -> ImageSplit:
    """Up to `count` of the split's images, which are always the same ones."""
    positions = np.sort(shuffled(len(split), random_bits(0))[:count])
    return ImageSplit(split.cache, split.rows[positions])
