"""The training loop. An epoch depends only on the seed, its number and the state before it."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...analyze.episodes.sampling import sample_episodes
from ...data.errors import InputError, log
from ...data.features.featureset import encode_labels
from ...data.images.dataset import Dataset
from ...data.progress import track
from ...data.resources import prefetch
from ...data.storage import write_text
from ..backbones.resnet12 import DropBlock
from ..checkpoints import Model, load_tensors, save_tensors
from ..devices import seed, upload, uses_bfloat16
from ..forward import embed_batches, place
from ..preprocessing import preprocess_for
from ..runfolder import METRICS, STATE
from ..settings import Pretraining, Training
from .augmentation import Augmenter, Draw
from .checks import class_pool, training_protocol
from .learners import Classifier, Learner, MetaLearner
from .optimizers import Optimizers, rate_factor
from .team import Team
from .validation import Validator


class Trainer:
    def __init__(
        self, training: Training, model: Model, dataset: Dataset, team: Team, workers: int
    ) -> None:
        self.training, self.settings = training, training.settings
        self.team, self.workers, self.size = team, workers, model.preprocess.size
        self.split = dataset.split("train")
        assert self.split.labels is not None
        self.labels = torch.from_numpy(encode_labels(self.split.labels)[1]).to(team.device)
        self.learner, self.optimizers = self._build(model)
        self.wrapped = team.wrap(self.learner)
        self.augmenter = Augmenter(self.split, self.settings, model.preprocess, team.device)
        self.validator = None
        if team.leads and "val" in dataset.splits:
            name = self.settings.val_preprocess
            preprocess = preprocess_for(name, dataset) if name else model.preprocess
            self.validator = Validator(dataset, training, preprocess, team.device)
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self.best_epoch = 0

    def _build(self, model: Model) -> tuple[Learner, Optimizers]:
        settings, device = self.settings, self.team.device
        blank = torch.zeros(2, 3, self.size, self.size)
        size = embed_batches(model.network, [blank], 2, device).shape[1]
        backbone = place(model.network, device)
        bfloat16 = uses_bfloat16(settings.precision, device)
        learner: Learner
        if isinstance(settings, Pretraining):
            if settings.sizes and self.training.backbone == "conv4-flat":
                raise InputError("conv4-flat's feature size follows the image's. Set sizes=[].")
            classes = len(self.split.classes)
            learner = Classifier(backbone, bfloat16, size, classes, settings.label_smoothing)
            options = {}
        else:
            learner = MetaLearner(backbone, bfloat16, size, self.training)
            options = {"lr": settings.lr * settings.head_lr_factor, "weight_decay": 0.0}
        named = list(learner.to(device).named_parameters())
        head = [weight for name, weight in named if not name.startswith("backbone.")]
        return learner, Optimizers(settings, list(backbone.parameters()), head, options)

    def _batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        settings = self.settings
        if not isinstance(settings, Pretraining):
            pool, protocol = class_pool(self.split), training_protocol(self.training)
            drawn = sample_episodes(pool, protocol, settings.episodes, self.training.seed, epoch, 2)
            return list(drawn.rows.reshape(len(drawn), -1))
        order = rng.permutation(len(self.split))
        batches = np.split(order, range(settings.batch_size, len(order), settings.batch_size))
        # Batch norm needs two images in each process.
        batches = [batch for batch in batches if len(batch) >= 2 * self.team.size]
        if not batches:
            raise InputError(f"{self.team.size} processes need a larger batch_size. Raise it.")
        return batches[: settings.batches or None]

    def share_done(self) -> float:
        work = self.settings.work(self.size)
        return sum(work[: len(self.history)]) / sum(work) if work else 1

    def train_epoch(self, epoch: int) -> dict[str, float]:
        """`epoch` counts from 0."""
        team, size = self.team, self.settings.image_sizes(self.size)[epoch]
        rng = np.random.default_rng([self.training.seed, epoch])
        batches = self._batches(epoch, rng)
        seed(int(rng.integers(1 << 62)) + team.rank, team.device)  # for dropout and mixup
        # Every process draws for the whole batch and keeps its share.
        draws = (Draw.make(batch, rng).part(slice(team.rank, None, team.size)) for batch in batches)
        loaded = prefetch(lambda draw: self.augmenter.load(draw, size), draws, self.workers)
        ramps = [module for module in self.learner.modules() if isinstance(module, DropBlock)]
        self.learner.train()
        sums: dict[str, Tensor] = {}
        title = f"Epoch {epoch + 1} of {self.settings.epochs}"
        for step, arrays in enumerate(track(loaded, title, len(batches))):
            for ramp in ramps:
                ramp.step = epoch * len(batches) + step
            batch = upload(arrays, team.device)
            images = self.augmenter.finish(batch, size)
            figures = self.wrapped(images, self.labels[batch["positions"]])
            # Gradients are averaged over processes, whose shares may differ by an image.
            (figures["loss"] * (len(images) * team.size / len(batches[step]))).backward()
            self.optimizers.step(rate_factor(self.settings, epoch, step / len(batches)))
            sums = {name: sums.get(name, 0) + value.detach() for name, value in figures.items()}
            # Reading the loss would leave a GPU idle, so there it waits for the epoch's end.
            if step == len(batches) - 1 or (step % 50 == 0 and team.device.type == "cpu"):
                self._require_finite(sums["loss"], epoch)
        means = team.mean(torch.stack([value.float() for value in sums.values()])) / len(batches)
        return {f"train_{name}": mean for name, mean in zip(sums, means.tolist(), strict=True)}

    def _require_finite(self, loss: Tensor, epoch: int) -> None:
        if not math.isfinite(self.team.mean(loss.clone()).item()):
            raise InputError(
                f"The loss stopped being finite in epoch {epoch + 1}. Lower the learning rate "
                f"(lr is {self.settings.lr}), or raise the temperature."
            )

    def _validates(self, done: int) -> bool:
        settings = self.settings
        late = 0 < settings.val_all_after < done
        return late or done % settings.val_every == 0 or done == settings.epochs

    def _is_best(self, row: dict[str, float]) -> bool:
        if self.validator is None or self.settings.select == "last":
            return True
        if "val_accuracy" not in row or not self.best_epoch:
            return "val_accuracy" in row
        best = self.history[self.best_epoch - 1]["val_accuracy"]
        # A tie keeps the earlier epoch in SimpleShot, and takes the later in FEAT's meta-training.
        tied = row["val_accuracy"] == best and not isinstance(self.settings, Pretraining)
        return row["val_accuracy"] > best or tied

    def epochs(self, folder: Path) -> Iterator[dict[str, float]]:
        """Train the remaining epochs, saving after each. The learner ends as the selected one."""
        self.team.wait()  # nobody may still be reading when the leader writes
        for epoch in range(len(self.history), self.settings.epochs):
            started = time.monotonic()
            rate = self.settings.lr * rate_factor(self.settings, epoch, 0)
            row = {"epoch": epoch + 1, "lr": rate, **self.train_epoch(epoch)}
            if not self.team.leads:
                continue
            if self.validator and self._validates(epoch + 1):
                row |= self.validator(self.learner)
            if self._is_best(row):
                state = self.learner.state_dict()
                self.best = {name: tensor.cpu().clone() for name, tensor in state.items()}
                self.best_epoch = epoch + 1
            self.history.append(row | {"seconds": round(time.monotonic() - started, 2)})
            self._save(folder / STATE)
            self._write_metrics(folder / METRICS)
            yield self.history[-1]
        if self.team.leads:
            self._write_metrics(folder / METRICS)
            if self.best:
                self.learner.load_state_dict(self.best)

    def _save(self, path: Path) -> None:
        parts = {
            "learner": self.learner.state_dict(),
            "optimizer": self.optimizers.state_dict(),
            "best": self.best,
        }
        tensors = {f"{part}/{k}": v for part, state in parts.items() for k, v in state.items()}
        save_tensors(path, tensors, {"history": self.history, "best_epoch": self.best_epoch})

    def restore(self, path: Path) -> None:
        tensors, about = load_tensors(path)
        parts: dict[str, dict[str, Any]] = {"learner": {}, "optimizer": {}, "best": {}}
        for key, tensor in tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = tensor.clone()
        self.learner.load_state_dict(parts["learner"])
        self.optimizers.load_state_dict(parts["optimizer"])
        self.best, self.best_epoch = parts["best"], about["best_epoch"]
        self.history = about["history"]
        if self.team.leads:
            log.info(f"Resuming after epoch {len(self.history)}.")

    def _write_metrics(self, path: Path) -> None:
        columns = list(dict.fromkeys(["epoch", *(name for row in self.history for name in row)]))
        lines = [[f"{row[c]:.6g}" if c in row else "" for c in columns] for row in self.history]
        write_text(path, "".join(",".join(line) + "\n" for line in [columns, *lines]))
