"""Whether the review of `fit` holds with bursts, and what `predict --suggest` gains.

    python benchmarks/photo_loop.py bursts FOLDER|FEATURES [--size 112] [--tasks 100]
    python benchmarks/photo_loop.py splits FEATURES… [--tasks 30]

`bursts` makes three frames of each of 24 photos of every class in FOLDER, and draws small tasks
from them. From the val split of FEATURES it makes frames by adding noise, which leaves far more
photos to measure the true accuracy on.

`splits` takes feature files whose train and test splits share their classes.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

from hubless.analyze import fit, predict
from hubless.analyze.classify.examples import Examples
from hubless.analyze.classify.novelty import resemblance_pair
from hubless.analyze.classify.suggesting import suggestions
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.results.intervals import student_interval
from hubless.data import load_features
from hubless.data.features.featureset import Split
from hubless.pipelines.printing import table

PHOTOS_OF_A_CLASS = 24
FRAMES = 3
FRAME_NOISE = 0.45  # as a share of the spread within a class
ROUNDS = 3


def frame(photo, rng):
    """The photo as the next moment might have shown it: shifted, turned and lit otherwise."""
    share = rng.uniform(0.75, 0.95)
    left, top = rng.uniform(0, 1 - share, 2)
    box = np.array([left, top, left + share, top + share]) * np.tile(photo.size, 2)
    turned = photo.convert("RGB").rotate(rng.uniform(-4, 4), Image.Resampling.BICUBIC)
    return ImageEnhance.Brightness(turned.crop(tuple(box.round()))).enhance(rng.uniform(0.85, 1.15))


def embedded_bursts(folder, size):
    """The features (classes, scenes, frames, D)."""
    from hubless.extract import embed

    rng = np.random.default_rng(0)
    classes = [sorted(path.iterdir())[:PHOTOS_OF_A_CLASS] for path in sorted(folder.iterdir())]
    frames = [frame(Image.open(p), rng) for paths in classes for p in paths for _ in range(FRAMES)]
    features = embed("hf:facebook/dinov2-small", frames, size=size)["test"].features
    return features.reshape(len(classes), PHOTOS_OF_A_CLASS, FRAMES, -1)


def noisy_bursts(path):
    """The same from classes of one size. A frame's noise is another photo less its class's mean."""
    split = load_features(path, split="val")["val"]
    photos = split.features[np.argsort(split.codes)].reshape(
        len(split.classes), -1, split.features.shape[1]
    )
    residuals = np.concatenate(photos - photos.mean(1, keepdims=True))
    noise = np.random.default_rng(0).choice(residuals, (*photos.shape[:2], FRAMES))
    return photos[:, :, None] + FRAME_NOISE * noise


def one_task(bursts, rng, ways, scenes, frames, groups):
    """What the review claims, and what is true of other scenes."""
    shuffled = np.stack([rng.permutation(rows) for rows in rng.permutation(bursts)])
    size = bursts.shape[-1]
    examples, own = shuffled[:ways, :scenes, :frames], shuffled[:ways, scenes:, 0]
    model = fit(examples.reshape(-1, size), np.repeat(range(ways), scenes * frames), groups=groups)
    review, ranks = model.method["review"], model.method["stranger_ranks"]
    answers = predict(model, own.reshape(-1, size))
    true = 100 * np.mean(answers.label == np.repeat(range(ways), own.shape[1]))
    claim = review["overall"]
    promised = max(0.05, 1 / (sum(model.method["weights"]) + 1))
    strangers = predict(model, shuffled[ways:, :, 0].reshape(-1, size))
    return {
        "scenes found": review["scenes"],
        "claimed": claim["accuracy"],
        "true": true,
        "interval holds": 100 * (claim["low"] <= true <= claim["high"]),
        "interval too high": 100 * (true < claim["low"]),
        "false alarms promised": 100 * promised,
        "seen": 100 * answers.unknown.mean(),
        "misses promised": 100 * np.mean(np.array(ranks) >= promised),
        "missed": 100 - 100 * strangers.unknown.mean(),
    }


def with_bursts(path, size, tasks):
    bursts = embedded_bursts(path, size) if path.is_dir() else noisy_bursts(path)
    rows = []
    for ways, scenes in ((2, 8), (5, 3), (5, 8)):
        for frames, groups in ((1, None), (FRAMES, None), (FRAMES, "none")):
            rng = np.random.default_rng(0)
            drawn = [one_task(bursts, rng, ways, scenes, frames, groups) for _ in range(tasks)]
            means = pd.DataFrame(drawn).mean()
            rows.append([ways, scenes, frames, groups or "default", *means.round(1)])
    table("Means (%)", ["classes", "scenes", "frames", "--groups", *means.index], rows)


def after_rounds(train, test, rng, choose):
    """The test accuracy from one example a class, after rounds of as many labels as classes."""
    ways = len(train.classes)
    known = np.array([rng.choice(np.flatnonzero(train.codes == code)) for code in range(ways)])
    for _ in range(ROUNDS):
        pool = np.setdiff1d(np.arange(len(train)), known)
        known = np.r_[known, pool[choose(train.subset(known), train.features[pool], ways, rng)]]
    guesses = scores(train.subset(known), test.features).argmax(1)
    return 100 * np.mean(train.classes[guesses] == test.classes[test.codes])


def scores(known, queries):
    """The scores of `predict`, without the review that would take most of the time."""
    return Examples(known, TrainingSet("examples")).scores(resemblance_pair(), Split(queries))


def margins(known, pool):
    ranked = np.sort(scores(known, pool))
    return ranked[:, -1] - ranked[:, -2]


def at_random(known, pool, count, rng):
    return rng.permutation(len(pool))[:count]


def by_margin(known, pool, count, rng):
    return margins(known, pool).argsort()[:count]


def as_suggested(known, pool, count, rng):
    return suggestions(pool, np.arange(len(pool)), known.features, margins(known, pool), count)


def with_splits(paths, tasks):
    reviews, gains = [], []
    for path in paths:
        features = load_features(path)
        train, test = features["train"], features["test"]
        for groups in (None, "none"):
            model = fit(train.features, train.labels, groups=groups)
            review, answers = model.method["review"], predict(model, test.features)
            claim = "{accuracy:.1f} ({low:.1f} to {high:.1f})".format(**review["overall"])
            measured = [np.mean(answers.label == test.labels), answers.unknown.mean()]
            row = [features.name, groups or "default", review["scenes"], claim]
            reviews.append([*row, *(f"{100 * share:.1f}" for share in measured)])
        random, *others = (
            np.array([after_rounds(train, test, np.random.default_rng(n), f) for n in range(tasks)])
            for f in (at_random, by_margin, as_suggested)
        )
        leads = [f"{(x - random).mean():+.1f} ± {student_interval(x - random):.1f}" for x in others]
        gains.append([features.name, f"{random.mean():.1f}", *leads])
    header = ["features", "--groups", "scenes", "claimed", "true", "false alarms"]
    table("The review of the train split, against the test split (%)", header, reviews, left=2)
    header = ["features", "random", "least margin", "--suggest"]
    table(f"Accuracy after {ROUNDS} rounds, and gains on random choice (%)", header, gains)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("study", choices=["bursts", "splits"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=112, help="of the frames, in pixels")
    parser.add_argument("--tasks", type=int)
    options = parser.parse_args()
    logging.getLogger("hubless").setLevel(logging.ERROR)
    if options.study == "bursts":
        with_bursts(options.paths[0], options.size, options.tasks or 100)
    else:
        with_splits(options.paths, options.tasks or 30)


if __name__ == "__main__":
    main()
