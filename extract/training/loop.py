"""The training loop. An epoch depends only on the seed, its number and the state before it."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...analyze.tasks.sampling import sample_episodes
from ...common.errors import InputError
from ...common.progress import track
from ...common.resources import prefetch
from ...data.features.featureset import encode_labels
from ...data.images.dataset import Dataset
from ..backbones.resnet12 import DropBlock
from ..checkpoints import Model
from ..devices import seed, upload, uses_bfloat16
from ..forward import duplicate, place
from ..preprocessing import preprocess_for
from ..runfolder import METRICS, STATE
from ..settings import Pretraining, Training
from .augmentation import Augmenter, Draw
from .checks import class_pool, training_protocol
from .learners import Classifier, Learner, MetaLearner
from .optimizers import Optimizers, rate_factor
from .progress import Progress, State
from .rehearsal import feature_size
from .team import Team
from .validation import Validator


def _snapshot(module: nn.Module) -> State:
    return {name: tensor.cpu().clone() for name, tensor in module.state_dict().items()}


class Trainer:
    def __init__(
        self, training: Training, model: Model, dataset: Dataset, team: Team, workers: int
    ) -> None:
        self.training, self.settings = training, training.settings
        self.team, self.workers, self.size = team, workers, model.preprocess.size
        self.split = dataset.split("train")
        assert self.split.labels is not None
        self.labels = torch.from_numpy(encode_labels(self.split.labels)[1]).to(team.device)
        name = self.settings.val_preprocess
        preprocess = preprocess_for(name, dataset) if name else model.preprocess
        size = feature_size(model, training, preprocess.size, team.device)
        self.learner, self.optimizers = self._build(model, size)
        self.wrapped = team.wrap(self.learner)
        self.augmenter = Augmenter(self.split, self.settings, model.preprocess, team.device)
        self.validator = None
        if team.leads and "val" in dataset.splits:
            self.validator = Validator(dataset, training, preprocess, team.device)
        self.progress = Progress()
        reborn = self.settings.total_epochs > self.settings.epochs
        self.first_weights = _snapshot(self.learner) if reborn else {}

    def _build(self, model: Model, size: int) -> tuple[Learner, Optimizers]:
        settings, device = self.settings, self.team.device
        backbone = place(model.network, device)
        bfloat16 = uses_bfloat16(settings.precision, device)
        learner: Learner
        if isinstance(settings, Pretraining):
            learner = Classifier(backbone, bfloat16, size, self.training, len(self.split.classes))
            options = {}
        else:
            learner = MetaLearner(backbone, bfloat16, size, self.training)
            options = {"lr": settings.lr * settings.head_lr_factor, "weight_decay": 0.0}
        named = list(learner.to(device).named_parameters())
        if settings.epochs and not any(weight.requires_grad for _, weight in named):
            raise InputError(f"{model.backbone} has no weights to train. Choose another backbone.")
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
        return sum(work[: len(self.progress.history)]) / sum(work) if work else 1

    def train_epoch(self, epoch: int) -> dict[str, float]:
        """`epoch` counts from 0, through all generations."""
        team, size = self.team, self.settings.image_sizes(self.size)[epoch]
        age = epoch % self.settings.epochs  # of this generation
        rng = np.random.default_rng([self.training.seed, epoch])
        batches = self._batches(epoch, rng)
        seed(int(rng.integers(1 << 62)) + team.rank, team.device)  # for dropout and mixup
        # Every process draws for the whole batch and keeps its share.
        draws = (Draw.make(batch, rng).part(slice(team.rank, None, team.size)) for batch in batches)
        loaded = prefetch(lambda draw: self.augmenter.load(draw, size), draws, self.workers)
        ramps = [module for module in self.learner.modules() if isinstance(module, DropBlock)]
        self.learner.train()
        sums: dict[str, Tensor] = {}
        title = f"Epoch {epoch + 1} of {self.settings.total_epochs}"
        for step, arrays in enumerate(track(loaded, title, len(batches))):
            for ramp in ramps:
                ramp.step = age * len(batches) + step
            batch = upload(arrays, team.device)
            images = self.augmenter.finish(batch, size)
            figures = self.wrapped(images, self.labels[batch["positions"]])
            # Gradients are averaged over processes, whose shares may differ by an image.
            (figures["loss"] * (len(images) * team.size / len(batches[step]))).backward()
            self.optimizers.step(rate_factor(self.settings, age, step / len(batches)))
            sums = {name: sums.get(name, 0) + value.detach() for name, value in figures.items()}
            # Reading the loss would leave a GPU idle, so there it waits for the epoch's end.
            if step % 50 == 0 and team.device.type == "cpu":
                self._require_finite(team.mean(sums["loss"].clone()).item(), epoch)
        means = team.mean(torch.stack([value.float() for value in sums.values()])) / len(batches)
        row = {f"train_{name}": mean for name, mean in zip(sums, means.tolist(), strict=True)}
        self._require_finite(row["train_loss"], epoch)
        return {"lr": self.settings.lr * rate_factor(self.settings, age, 0), **row}

    def _require_finite(self, loss: float, epoch: int) -> None:
        if not math.isfinite(loss):
            other = ", or raise the temperature" * self.training.entry.episodic
            raise InputError(
                f"The loss stopped being finite in epoch {epoch + 1}. Lower the learning rate "
                f"(lr is {self.settings.lr}){other}."
            )

    def _begin(self, epoch: int) -> None:
        """Each cycle has a fresh optimizer, and each later generation a teacher."""
        age = epoch % self.settings.epochs
        if age == self.settings.cycle(age)[1].start:
            self.optimizers.forget()
        if epoch and not age:  # born-again networks (Furlanello et al. 2018)
            if self.team.leads:
                self.learner.load_state_dict(self.progress.best)
            self.team.follow(self.learner)
            self._appoint(_snapshot(self.learner))
            self.learner.load_state_dict(self.first_weights)

    def _appoint(self, weights: State) -> None:
        assert isinstance(self.learner, Classifier)
        self.learner.teacher = None
        teacher = duplicate(self.learner).eval().requires_grad_(False)
        teacher.load_state_dict(weights)
        self.learner.teacher, self.progress.teacher = teacher.scores, weights

    def _validates(self, epoch: int) -> bool:
        settings, age = self.settings, epoch % self.settings.epochs
        late = 0 < settings.val_all_after <= age
        return late or (age + 1) % settings.val_every == 0 or age == settings.cycle(age)[1][-1]

    def _is_best(self, row: dict[str, float]) -> bool:
        if self.validator is None or self.settings.select == "last":
            return True
        if "val_accuracy" not in row or not self.progress.best_epoch:
            return "val_accuracy" in row
        best = self.progress.history[self.progress.best_epoch - 1]["val_accuracy"]
        # A tie keeps the earlier epoch in SimpleShot, and takes the later in FEAT's meta-training.
        tied = row["val_accuracy"] == best and not isinstance(self.settings, Pretraining)
        return row["val_accuracy"] > best or tied

    def epochs(self, folder: Path) -> Iterator[dict[str, float]]:
        """Train the remaining epochs, saving after each. The learner ends as the selected one."""
        self.team.wait()  # nobody may still be reading when the leader writes
        progress = self.progress
        for epoch in range(len(progress.history), self.settings.total_epochs):
            started = time.monotonic()
            self._begin(epoch)
            row = {"epoch": epoch + 1, **self.train_epoch(epoch)}
            if not self.team.leads:
                continue
            if self.validator and self._validates(epoch):
                row |= self.validator(self.learner)
            if self._is_best(row):
                progress.best, progress.best_epoch = _snapshot(self.learner), epoch + 1
            progress.history.append(row | {"seconds": round(time.monotonic() - started, 2)})
            progress.learner = self.learner.state_dict()
            progress.optimizer = self.optimizers.state_dict()
            progress.save(folder / STATE)
            progress.write_metrics(folder / METRICS)
            yield progress.history[-1]
        if self.team.leads:
            progress.write_metrics(folder / METRICS)
            if progress.best:
                self.learner.load_state_dict(progress.best)

    def restore(self, path: Path) -> None:
        self.progress = Progress.load(path)
        try:
            self.learner.load_state_dict(self.progress.learner)
            self.optimizers.load_state_dict(self.progress.optimizer)
        except (RuntimeError, LookupError, ValueError) as error:
            raise InputError(
                f"{path} doesn't fit this network, so it is damaged or another run's. Delete it "
                "to train from the start."
            ) from error
        if self.progress.teacher:
            self._appoint(self.progress.teacher)
