"""Validation during training, on the episodes that `evaluate --split val` draws with seed 0."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...analyze.methods import equations
from ...analyze.methods.heads import head_normalize, head_scores
from ...analyze.tasks.sampling import ClassPool, random_bits, sample_episodes, shuffled
from ...data.features.featureset import encode_labels
from ...data.images.cache import Pixels
from ...data.images.dataset import Dataset
from ...data.images.split import ImageSplit
from ..forward import embed_pixels
from ..preprocessing import Preprocess
from ..settings import Pretraining, Training
from .checks import validation_protocol, validation_rows
from .learners import Learner


class Validator:
    def __init__(
        self, dataset: Dataset, training: Training, preprocess: Preprocess, device: torch.device
    ) -> None:
        self.settings, self.preprocess, self.device = training.settings, preprocess, device
        split = dataset.split("val")
        rows = validation_rows(split, training)
        assert split.labels is not None
        pool = ClassPool(*encode_labels(split.labels[rows]))
        protocol = validation_protocol(pool, training)
        self.episodes = sample_episodes(pool, protocol, self.settings.val_episodes, 0)
        self.images = split.view(preprocess.view).subset(rows)
        if isinstance(self.settings, Pretraining):
            train = dataset.split("train")
            sample = np.sort(shuffled(len(train), random_bits(0))[: self.settings.val_mean_images])
            self.base = ImageSplit(train.cache, train.rows[sample]).view(preprocess.view)

    def __call__(self, learner: Learner) -> dict[str, float]:
        """Accuracies in percent. `val_accuracy` is the one that selects the model."""
        head = learner.head()

        def embed(images: Pixels) -> Tensor:
            views = head.views if head else 1
            vectors = embed_pixels(
                learner.backbone, images, self.preprocess, self.device, views, None, "Validating"
            )
            return torch.from_numpy(vectors).to(self.device, torch.float64)

        features = embed(self.images)
        if head:
            with torch.no_grad():
                vectors = head_normalize(head, features)
                accuracy = self._accuracy(vectors, lambda s, q: head_scores(head, s, q))
            return {"val_accuracy": accuracy}
        assert isinstance(self.settings, Pretraining)
        centroid = equations.centroid_scores
        figures = {
            "val_none": self._accuracy(features, centroid),
            "val_l2": self._accuracy(equations.l2(features), centroid),
            "val_cl2n": self._accuracy(
                equations.cl2n(features, embed(self.base).mean(0)), centroid
            ),
            "val_cs_l2": self._accuracy(features, lambda s, q: centroid(*equations.cs_l2(s, q))),
            "val_zn": self._accuracy(equations.zn(features), centroid),
        }
        return {"val_accuracy": figures[f"val_{self.settings.val_norm}"], **figures}

    def _accuracy(self, features: Tensor, scores: Callable[[Tensor, Tensor], Tensor]) -> float:
        ways, shots, queries = self.episodes.protocol
        targets = torch.arange(ways, device=self.device).repeat_interleave(queries)
        rows = torch.from_numpy(self.episodes.rows).to(self.device)
        elements = 1 << (25 if self.device.type == "cuda" else 18)
        correct = torch.zeros((), device=self.device, dtype=torch.int64)
        for block in rows.split(max(1, elements // (rows[0].numel() * features.shape[1]))):
            support, query = features[block[..., :shots]], features[block[..., shots:].flatten(1)]
            correct += (scores(support, query).argmax(-1) == targets).sum()
        return 100 * int(correct) / (len(rows) * len(targets))
