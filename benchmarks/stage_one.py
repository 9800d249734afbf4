"""Stage one against plain PyTorch, as ratios within one run. Run it on an idle machine.

    python benchmarks/stage_one.py FOLDER [BACKBONE]

FOLDER holds 84 px images as train/<class>/*. It uses a GPU if there is one. Each side runs in a
process of its own, since ours tunes the allocator. Our image cache is filled beforehand.
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.extract import create_backbone, embed
from hubless.extract.backbones import BACKBONES
from hubless.extract.checkpoints import Model
from hubless.extract.devices import pick_device
from hubless.extract.preprocessing import PREPROCESSING
from hubless.extract.settings import Pretraining, Training
from hubless.extract.training.loop import Trainer
from hubless.extract.training.team import Team

BATCH = 128
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
IMAGES = 12_800 if DEVICE == "cuda" else 1024


def network(name):
    torch.manual_seed(0)
    return create_backbone(name)


def best_time(work):
    """The first pass warms up, and its result is returned too."""
    result, times = work(), []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), result


def plain(folder, name):
    model = network(name).to(DEVICE)
    for block in getattr(model, "blocks", []):  # the papers' order: ReLU, then pooling
        block[2], block[3] = nn.ReLU(), nn.MaxPool2d(2)
    usual = PREPROCESSING["feat"]

    def loader(*steps, shuffle):
        steps = [*steps, transforms.ToTensor(), transforms.Normalize(usual.mean, usual.std)]
        images = ImageFolder(folder / "train", transforms.Compose(steps))
        workers = min(8, multiprocessing.cpu_count())
        return DataLoader(
            images, BATCH, shuffle, num_workers=workers, multiprocessing_context="fork"
        )

    @torch.no_grad()
    def embedding():
        batches = loader(transforms.Resize(92), transforms.CenterCrop(84), shuffle=False)
        return torch.cat([model(images.to(DEVICE)).cpu() for images, _ in batches]).numpy()

    def training():
        jitter = transforms.ColorJitter(0.4, 0.4, 0.4)
        steps = transforms.RandomResizedCrop(84), jitter, transforms.RandomHorizontalFlip()
        for images, labels in loader(*steps, shuffle=True):
            loss = nn.functional.cross_entropy(whole(images.to(DEVICE)), labels.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    model.eval()
    embedded = best_time(embedding)
    whole = nn.Sequential(model, nn.Linear(BACKBONES[name].size, 1000)).to(DEVICE).train()
    optimizer = torch.optim.Adam(whole.parameters())
    return embedded, best_time(training)[0]


def ours(folder, name):
    model = network(name)
    embedded = best_time(lambda: embed(model, folder, preprocess="feat")["train"].features)
    times = {}
    for precision in ("float32", "auto"):
        settings = Pretraining(
            batch_size=BATCH, crop="resized", flip=True, jitter=0.4, precision=precision
        )
        trainer = Trainer(
            Training(name, "pretrain", "none", None, 0, settings),
            Model(network(name), name, PREPROCESSING["feat"]),
            open_dataset(DataSpec(str(folder))),
            Team(pick_device(DEVICE)),
            workers=2,
        )
        times[precision] = best_time(lambda t=trainer: t.train_epoch(0))[0]
    return embedded, times


def main(source, name="conv4-64"):
    with tempfile.TemporaryDirectory() as place:
        paths = sorted(Path(source).glob("train/*/*"))
        if not paths:
            sys.exit(f"{source} has no images at train/<class>/*.")
        for path in paths[:: max(1, len(paths) // IMAGES)][:IMAGES]:
            target = Path(place, path.relative_to(source))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        ) as pool:
            (slow, theirs), baseline = pool.submit(plain, Path(place), name).result()
            (fast, mine), times = pool.submit(ours, Path(place), name).result()
    gap = np.abs(theirs - mine).max()
    print(f"{name} on {DEVICE}, {len(mine):,} images")
    print(f"Embedding: {slow:.2f} s ÷ {fast:.2f} s = {slow / fast:.1f}×; gap {gap:.0e}")
    for precision, took in times.items():
        print(f"Training in {precision}: {baseline:.2f} s ÷ {took:.2f} s = {baseline / took:.1f}×")


if __name__ == "__main__":
    main(*sys.argv[1:])
