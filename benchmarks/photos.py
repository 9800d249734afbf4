"""How well `fit` and `predict` do on simulated tasks with classes of uneven size.

    python benchmarks/photos.py dino.h5 resnet18.h5 [--tasks 200] [--calibrated 30] [--split val]

Each task draws its classes and examples from one split of a feature file, and then as many
queries of each class, so its accuracy is a mean over classes.
"""

import argparse
import logging
from typing import NamedTuple

import numpy as np

from hubless.analyze import fit, predict
from hubless.analyze.classify.examples import Examples
from hubless.analyze.methods.method_pair import MethodPair
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.results.intervals import student_interval
from hubless.data import load_features
from hubless.pipelines.printing import table

METHODS = {
    "zn/centroid": "zn/centroid",
    "cl2n/centroid": "cl2n/centroid",
    "cosine": "l2+cs_l2/cosine",
    "ridge": "l2+cs_l2/ridge(balanced=True)",
    "default": "none/whitened_cosine",
}
SIZES = {
    "2 to 20": lambda rng: [2, 2, 3, 5, 8, 12, 16, 20],
    "random": lambda rng: np.exp(rng.uniform(*np.log([2, 20]), rng.integers(2, 11))).round(),
}
QUERIES = 20  # of each class
FEWEST_QUERIES = 4


class Rows(NamedTuple):
    examples: np.ndarray
    queries: np.ndarray
    strangers: np.ndarray  # of classes that the task lacks


def tasks(split, sizes, count):
    rng = np.random.default_rng(0)
    held = np.bincount(split.codes).min()
    for _ in range(count):
        shots = np.minimum(sizes(rng), held - FEWEST_QUERIES).astype(int)
        classes = rng.permutation(len(split.classes))
        each = min(QUERIES, held - shots.max())
        members = [rng.permutation(np.flatnonzero(split.codes == c)) for c in classes[: len(shots)]]
        yield Rows(
            np.concatenate([rows[:k] for rows, k in zip(members, shots, strict=True)]),
            np.concatenate([rows[-each:] for rows in members]),
            rng.permutation(np.flatnonzero(np.isin(split.codes, classes[len(shots) :])))[:100],
        )


def accuracies(features, split, drawn):
    training = TrainingSet(features.name, features.train_mean)
    found = {}
    for name, spelling in METHODS.items():
        pair = MethodPair.parse(spelling)
        if pair.norm.kind == "cl2n" and features.train_mean is None:
            continue
        found[name] = []
        for rows in drawn:
            examples = split.subset(rows.examples)
            guesses = Examples(examples, training).scores(pair, split.subset(rows.queries))
            truth = split.classes[split.codes[rows.queries]]
            found[name].append(100 * np.mean(examples.classes[guesses.argmax(1)] == truth))
    gains = np.subtract(found["default"], found["zn/centroid"])
    means = [f"{np.mean(found[name]):.1f}" if name in found else "" for name in METHODS]
    return [*means, f"{gains.mean():+.1f} ± {student_interval(gains):.1f}"]


def calibration_error(probability, right):
    """Expected calibration error, over ten bins of equal width."""
    bins = np.minimum(probability * 10, 9).astype(int)
    return np.abs(np.bincount(bins, probability - right)).sum() / len(right)


def trust(split, drawn):
    """How far the review, the probabilities and `unknown` hold on new rows."""
    x, labels = split.features, split.codes
    rng = np.random.default_rng(0)
    measures, answers = [], []
    for rows in drawn:
        model = fit(x[rows.examples], labels[rows.examples])
        own, other = (predict(model, x[some]) for some in (rows.queries, rows.strangers))
        answers.append((own.probability.to_numpy(), own.label.to_numpy() == labels[rows.queries]))
        wrong = labels[rows.examples].copy()  # one of the largest class goes to the next largest
        second, largest = np.argsort(np.bincount(wrong), kind="stable")[-2:]
        planted = rng.choice(np.flatnonzero(wrong == largest))
        wrong[planted] = second
        blamed = [f["row"] for f in fit(x[rows.examples], wrong).method["review"]["mislabelled"]]
        review = model.method["review"]
        measures.append(
            [
                review["class_mean"]["accuracy"] / 100 - answers[-1][1].mean(),
                calibration_error(*answers[-1]),
                own.unknown.mean(),
                other.unknown.mean(),
                planted in blamed,
                len(review["mislabelled"]) / len(wrong),
                len(review["duplicated"]) / len(wrong),
            ]
        )
    bias, error, *rest = np.mean(measures, 0)
    pooled = calibration_error(*map(np.concatenate, zip(*answers, strict=True)))
    return [f"{100 * value:.1f}" for value in (bias, pooled, error, *rest)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--split", default="val")
    parser.add_argument("--tasks", type=int, default=200, help="for accuracy")
    parser.add_argument("--calibrated", type=int, default=30, help="tasks for the rest")
    options = parser.parse_args()
    logging.getLogger("hubless").setLevel(logging.ERROR)
    compared, trusted = [], []
    for path in options.files:
        features = load_features(path, split=options.split)
        split = features[options.split]
        for name, sizes in SIZES.items():
            drawn = list(tasks(split, sizes, options.tasks))
            compared.append([features.name, name, *accuracies(features, split, drawn)])
        if drawn := list(tasks(split, SIZES["2 to 20"], options.calibrated)):
            trusted.append([features.name, *trust(split, drawn)])
    table("Accuracy (%)", ["features", "sizes", *METHODS, "gain on zn"], compared, left=2)
    header = [
        "leave-one-out bias",
        "ECE pooled",
        "ECE per task",
        "false alarms",
        "strangers marked",
        "planted label found",
        "clean ones blamed",
        "called duplicates",
    ]
    if trusted:
        table("With classes of 2 to 20 examples (%)", ["features", *header], trusted)


if __name__ == "__main__":
    main()
