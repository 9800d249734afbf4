"""Stage one against plain PyTorch, as ratios within one run. Run it on an idle machine.

    python benchmarks/stage_one.py [FOLDER] [--backbone NAME] [--images N]

FOLDER holds 84 px images as train/<class>/*; without it, images are made up. It uses a GPU if there
is one. Each side runs in a process of its own, since ours tunes the allocator as the commands do.
The first embedding starts with an empty image cache, and the other rows with a filled one.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from hubless.common.resources import free_cores, keep_freed_memory
from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.extract import create_backbone, embed
from hubless.extract.backbones import BACKBONES
from hubless.extract.devices import pick_device, training_state, uses_bfloat16
from hubless.extract.model import ImageModel
from hubless.extract.preprocessing import PREPROCESSING
from hubless.extract.settings import Pretraining, Training
from hubless.extract.training.loop import Trainer
from hubless.extract.training.team import Team

BATCH = 128
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def network(name):
    torch.manual_seed(0)
    return create_backbone(name)


def best_time(work):
    """The time of the faster of two passes, and the result of an earlier one that warms up."""
    result = work()
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), result


def plain(folder, name):
    """Time the usual PyTorch code: the embedding with its features, and then an epoch."""
    model = network(name).to(DEVICE)
    for block in getattr(model, "blocks", []):  # the papers' order: ReLU, then pooling
        block[2], block[3] = nn.ReLU(), nn.MaxPool2d(2)
    usual = PREPROCESSING["feat"]

    def loader(*steps, shuffle):
        steps = [*steps, transforms.ToTensor(), transforms.Normalize(usual.mean, usual.std)]
        images = ImageFolder(folder / "train", transforms.Compose(steps))
        workers = min(8, free_cores())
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
    """Time hubless: a first embedding, a later one with its features, and an epoch by precision."""
    keep_freed_memory()
    model, device = network(name), pick_device(DEVICE)

    def embedding():
        return embed(model, folder, preprocess="feat")["train"].features

    def first_embedding():
        shutil.rmtree(os.environ["HUBLESS_CACHE"], ignore_errors=True)
        return embedding()

    first_time = best_time(first_embedding)[0]
    embedded = best_time(embedding)
    times = {}
    precisions = ["float32", "bfloat16"] if uses_bfloat16("auto", device) else ["float32"]
    for precision in precisions:
        settings = Pretraining(
            batch_size=BATCH, crop="resized", flip=True, jitter=0.4, precision=precision
        )
        trainer = Trainer(
            Training(name, "pretrain", "none", shots=None, seed=0, settings=settings),
            ImageModel(network(name), name, PREPROCESSING["feat"]),
            open_dataset(DataSpec(str(folder))),
            Team(device),
            workers=min(8, free_cores()),
        )
        with training_state(device, deterministic=False):
            times[precision] = best_time(partial(trainer.train_epoch, 0))[0]
    return first_time, embedded, times


def copy_images(source, place, count):
    paths = sorted(source.glob("train/*/*"))
    if not paths:
        sys.exit(f"{source} has no images at train/<class>/*.")
    for path in paths[:: max(1, len(paths) // count)][:count]:
        target = place / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


def make_images(place, count):
    """JPEGs of blurred noise, which take about a photo's work to decode."""
    rng = np.random.default_rng(0)
    for number in range(count):
        target = place / "train" / f"class{number % 16}" / f"{number}.jpg"
        target.parent.mkdir(parents=True, exist_ok=True)
        noise = Image.fromarray(rng.integers(256, size=(21, 21, 3), dtype=np.uint8))
        noise.resize((84, 84)).save(target)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--backbone", default="conv4-64", choices=BACKBONES)
    parser.add_argument("--images", type=int, default=12_800 if DEVICE == "cuda" else 1024)
    options = parser.parse_args()
    name = options.backbone
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HUBLESS_CACHE"] = str(Path(scratch, "cache"))
        place = Path(scratch, "images")
        if options.folder:
            copy_images(options.folder, place, options.images)
        else:
            make_images(place, options.images)
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
            (plain_embedding, expected), plain_epoch = pool.submit(plain, place, name).result()
            our_first, (our_embedding, features), our_epochs = pool.submit(
                ours, place, name
            ).result()
    gap = np.abs(expected - features).max() / np.abs(expected).max()
    rows = {
        "first embedding": (plain_embedding, our_first),
        f"embedding (relative gap {gap:.0e})": (plain_embedding, our_embedding),
    }
    for precision, our_epoch in our_epochs.items():
        rows[f"training in {precision}"] = (plain_epoch, our_epoch)
    for work, (plain_time, our_time) in rows.items():
        print(
            f"{name} on {DEVICE}, {len(features):,} images, {work:36} "
            f"{plain_time:7.3f} s ÷ {our_time:6.3f} s = {plain_time / our_time:5.1f}×"
        )


if __name__ == "__main__":
    main()
