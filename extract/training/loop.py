"""The training loop. An epoch depends only on the seed, its number and the state before it."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...analyze.tasks.sampling import draw_episodes
from ...common.errors import InputError
from ...common.progress import track
from ...common.resources import prefetch
from ...data.features.featureset import encode_labels
from ...data.images.dataset import Dataset
from ..backbones import BACKBONES
from ..backbones.resnet12 import DropBlock
from ..devices import seed, upload, uses_bfloat16
from ..forward import place
from ..model import ImageModel
from ..preprocessing import preprocess_for
from ..runfolder import METRICS, STATE
from ..settings import Episodic, Training
from ..tensor_files import State
from .augmentation import Augmenter, BatchDraw
from .checks import class_pool, training_episode
from .learners import BatchLearner, EpisodeLearner, Learner
from .optimizers import Optimizers, rate_factor
from .progress import EpochRow, Progress
from .rehearsal import feature_size
from .team import Team
from .validation import Validator

_TRAINING_STREAM = 2  # keeps the seeds of training episodes apart from those of evaluation
_STEPS_BETWEEN_CHECKS = 50  # that the loss is finite


class Trainer:
    """Trains a model's network in place."""

    def __init__(
        self, training: Training, model: ImageModel, dataset: Dataset, team: Team, workers: int
    ) -> None:
        self.training = training
        self.settings = settings = training.settings
        self.team = team
        self.workers = workers
        self.full_size = model.preprocess.size
        self.split = dataset.split("train")
        assert self.split.labels is not None
        _, codes = encode_labels(self.split.labels)
        self.labels = torch.from_numpy(codes).to(team.device)

        val_preprocess = model.preprocess
        if settings.val_preprocess:
            val_preprocess = preprocess_for(settings.val_preprocess, dataset)
        self.learner = self._build_learner(model, val_preprocess.size)
        self.optimizers = Optimizers(
            settings,
            backbone=list(self.learner.backbone.parameters()),
            head=self.learner.head_parameters(),
            head_options=self.learner.head_options(),
        )
        self.shared_learner = team.wrap(
            self.learner, may_have_idle_weights=model.backbone not in BACKBONES
        )
        self.augmenter = Augmenter(self.split, settings, model.preprocess, team.device)
        self.validator = None
        if team.leads and "val" in dataset.splits:
            self.validator = Validator(dataset, training, val_preprocess, team.device)
        self.progress = Progress()
        has_generations = settings.total_epochs > settings.epochs
        self.first_weights = self.learner.snapshot() if has_generations else {}

    def _build_learner(self, model: ImageModel, val_side: int) -> Learner:
        training, device = self.training, self.team.device
        size = feature_size(model, training, val_side, device)
        backbone = place(model.network, device)
        bfloat16 = uses_bfloat16(self.settings.precision, device)
        learner: Learner
        if training.episodic:
            learner = EpisodeLearner(backbone, training, feature_size=size, bfloat16=bfloat16)
        else:
            classes = len(self.split.classes)
            learner = BatchLearner(
                backbone, training, feature_size=size, classes=classes, bfloat16=bfloat16
            )
        if self.settings.epochs and not any(p.requires_grad for p in learner.parameters()):
            raise InputError(f"{model.backbone} has no weights to train. Choose another backbone.")
        return learner.to(device)

    def restore(self, path: Path) -> None:
        """Take up the state that an earlier attempt saved."""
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
            self._appoint_teacher(self.progress.teacher)

    def share_done(self) -> float:
        """The share of the whole training's work that its finished epochs make up."""
        work = self.settings.work(self.full_size)
        return sum(work[: len(self.progress.history)]) / sum(work) if work else 1

    def epochs(self, folder: Path) -> Iterator[EpochRow]:
        """Train the remaining epochs, saving after each. The learner ends as the selected one.

        Only the team's leader validates, saves and yields.
        """
        self.team.wait()  # nobody may still be reading when the leader writes
        progress = self.progress
        for epoch in range(len(progress.history), self.settings.total_epochs):
            started = time.monotonic()
            self._begin(epoch)
            row = {"epoch": epoch + 1, **self.train_epoch(epoch)}
            if not self.team.leads:
                continue
            if self.validator and self._is_validated(epoch):
                row |= self.validator(self.learner)
            if self._is_best(row):
                progress.best = self.learner.snapshot()
                progress.best_epoch = epoch + 1
            row["seconds"] = round(time.monotonic() - started, 2)
            progress.history.append(row)
            progress.learner = self.learner.state_dict()
            progress.optimizer = self.optimizers.state_dict()
            progress.save(folder / STATE)
            progress.write_metrics(folder / METRICS)
            yield row
        if self.team.leads:
            progress.write_metrics(folder / METRICS)
            if progress.best:
                self.learner.load_state_dict(progress.best)

    def _begin(self, epoch: int) -> None:
        """Give each cycle a fresh optimizer, and each generation after the first a teacher."""
        generation, age = divmod(epoch, self.settings.epochs)
        _, cycle = self.settings.cycle(age)
        if age == cycle.start:
            self.optimizers.forget()
        if generation > 0 and age == 0:  # born-again networks (Furlanello et al. 2018)
            if self.team.leads:
                self.learner.load_state_dict(self.progress.best)
            self.team.follow(self.learner)
            self._appoint_teacher(self.learner.snapshot())
            self.learner.load_state_dict(self.first_weights)

    def _appoint_teacher(self, weights: State) -> None:
        assert isinstance(self.learner, BatchLearner)
        self.learner.appoint_teacher(weights)
        self.progress.teacher = weights

    def train_epoch(self, epoch: int) -> EpochRow:
        """Train one epoch, and give its mean figures. It counts from 0, through all generations."""
        team, settings = self.team, self.settings
        size = settings.image_sizes(self.full_size)[epoch]
        age = epoch % settings.epochs  # within this generation
        rng = np.random.default_rng([self.training.seed, epoch])
        batches = self._batches(epoch, rng)
        seed(int(rng.integers(1 << 62)) + team.rank, team.device)  # for dropout and mixup

        # Every process draws for the whole batch and keeps its share.
        own_rows = slice(team.rank, None, team.size)
        draws = (BatchDraw.make(positions, rng).part(own_rows) for positions in batches)
        loaded = prefetch(lambda draw: self.augmenter.load(draw, size), draws, self.workers)
        dropblocks = [layer for layer in self.learner.modules() if isinstance(layer, DropBlock)]
        self.learner.train()
        sums: dict[str, Tensor] = {}
        title = f"Epoch {epoch + 1} of {settings.total_epochs}"
        for step, arrays in enumerate(track(loaded, title, len(batches))):
            for dropblock in dropblocks:
                dropblock.step = age * len(batches) + step
            batch = upload(arrays, team.device)
            images = self.augmenter.finish(batch, size)
            figures = self.shared_learner(images, self.labels[batch["positions"]])
            # Gradients are averaged over the processes, whose shares may differ by an image.
            weight = len(images) * team.size / len(batches[step])
            (figures["loss"] * weight).backward()
            self.optimizers.step(rate_factor(settings, age, step / len(batches)))
            sums = {name: sums.get(name, 0) + value.detach() for name, value in figures.items()}
            # Reading the loss would leave a GPU idle, so there it waits for the epoch's end.
            if step % _STEPS_BETWEEN_CHECKS == 0 and team.device.type == "cpu":
                self._require_finite(team.mean(sums["loss"].clone()).item(), epoch)

        means = team.mean(torch.stack([value.float() for value in sums.values()])) / len(batches)
        row = {f"train_{name}": mean for name, mean in zip(sums, means.tolist(), strict=True)}
        self._require_finite(row["train_loss"], epoch)
        return {"lr": settings.lr * rate_factor(settings, age, 0), **row}

    def _batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The positions, within the train split, of each step's images."""
        settings = self.settings
        if isinstance(settings, Episodic):
            pool, size = class_pool(self.split), training_episode(self.training)
            seeds = (self.training.seed, epoch, _TRAINING_STREAM)
            return [rows.ravel() for rows in draw_episodes(pool, size, settings.episodes, *seeds)]
        order = rng.permutation(len(self.split))
        batches = np.split(order, range(settings.batch_size, len(order), settings.batch_size))
        # Batch norm needs two images in each process.
        batches = [batch for batch in batches if len(batch) >= 2 * self.team.size]
        if not batches:
            raise InputError(f"{self.team.size} processes need a larger batch_size. Raise it.")
        return batches[: settings.batches] if settings.batches else batches

    def _require_finite(self, loss: float, epoch: int) -> None:
        if math.isfinite(loss):
            return
        mend = f"Lower the learning rate (lr is {self.settings.lr})"
        if self.training.episodic:
            mend += ", or raise the temperature"
        raise InputError(f"The loss stopped being finite in epoch {epoch + 1}. {mend}.")

    def _is_validated(self, epoch: int) -> bool:
        settings = self.settings
        age = epoch % settings.epochs
        _, cycle = settings.cycle(age)
        is_due = (age + 1) % settings.val_every == 0
        is_late = 0 < settings.val_all_after <= age
        return is_due or is_late or age == cycle[-1]

    def _is_best(self, row: EpochRow) -> bool:
        if self.validator is None or self.settings.select == "last":
            return True
        if "val_accuracy" not in row:
            return False
        best = self.progress.best_accuracy
        if best is None:
            return True
        # A tie takes the later epoch in FEAT's meta-training, and keeps the earlier in SimpleShot.
        return row["val_accuracy"] >= best if self.training.episodic else row["val_accuracy"] > best
