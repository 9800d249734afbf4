"""The inductive classifiers and `auto`, as ratios within one run. Run it on an idle machine.

python benchmarks/classifiers.py [centroid] [sklearn] [auto] [wide]
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from stage_two import compare, features, process, seconds
from threadpoolctl import threadpool_limits

from hubless.analyze import evaluate
from hubless.data import save_features
from hubless.data.features.featureset import FeatureSet, Head, make_split

SPLITS = {
    "train": features(38_400, 512, 64, seed=1),
    "val": features(9_600, 512, 16, seed=2),
    "test": features(12_000, 512),
}
FEATURES = FeatureSet(
    {name: make_split(*split) for name, split in SPLITS.items()}, SPLITS["train"][0].mean(0, float)
)
HEADS = {
    "SEN head": Head("sen", "none", 5, 1.0, epsilon=1.0),
    "IMP head": Head("imp", "none", 5, 1.0, sigma=5.0, alpha=0.1),  # each support opens a cluster
}


def ours(method, shots, head=None, **options):
    """The seconds that `evaluate` takes for its 10,000 episodes."""
    source = replace(FEATURES, head=head)
    return seconds(lambda: evaluate(source, classifier=method, shots=shots, **options))


def centroid():
    """The classifiers that have a fast path, against the nearest centroid."""
    # On a handful of rows and one episode, nearly all of PLDA's time is its fitting.
    few = replace(FEATURES, splits=FEATURES.splits | {"test": make_split(*features(400, 512))})
    fitting = seconds(lambda: evaluate(few, classifier="none/plda", shots=1, episodes=1))
    print(f"Fitting PLDA takes {fitting:.2f} s.")
    for shots in (1, 5):
        times = {"cosine": ours("none/cosine", shots)}
        times["plda, once fitted"] = ours("none/plda", shots) - fitting
        times |= {name: ours("trained/centroid", shots, head) for name, head in HEADS.items()}
        plain = ours("none/centroid", shots)
        for name, taken in times.items():
            compare(f"{shots}-shot {name}, over centroid", taken, plain)


def sklearn(episodes=200):
    """Our classifiers against a loop over episodes with scikit-learn's."""
    from sklearn.linear_model import LogisticRegression, RidgeClassifier
    from sklearn.neighbors import KNeighborsClassifier

    x, labels = SPLITS["test"]
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    by_class = [unit[labels == label] for label in range(20)]

    def loop(model, shots):
        for _ in range(episodes):
            classes = rng.choice(20, 5, replace=False)
            drawn = np.stack([by_class[c][rng.choice(600, shots + 15, False)] for c in classes])
            model.fit(drawn[:, :shots].reshape(-1, 512), np.repeat(range(5), shots))
            model.predict(drawn[:, shots:].reshape(-1, 512))

    for shots in (1, 5):
        models = {
            "logistic": LogisticRegression(max_iter=1000),
            "ridge": RidgeClassifier(),
            f"knn(k={shots})": KNeighborsClassifier(shots),
        }
        for name, model in models.items():
            # Its time is the better of one thread's and all threads', as its problems are tiny.
            theirs = []
            for threads in (1, None):
                with threadpool_limits(threads):
                    theirs.append(seconds(partial(loop, model, shots), repeats=2))
            taken = ours(f"l2/{name}", shots)
            compare(f"{shots}-shot {name}, scikit-learn", min(theirs) * 10_000 / episodes, taken)


def compare_auto(splits, repeats):
    """`--classifier auto` against the default `evaluate`, as whole processes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "features.h5")
        save_features(path, splits)
        command = ["-m", "hubless.pipelines", "evaluate", path]
        plain = seconds(lambda: process(*command), repeats)
        tuned = seconds(lambda: process(*command, "--classifier", "auto"), repeats)
    dimensions = splits["test"][0].shape[1]
    compare(f"auto at {dimensions:,} dimensions, over the defaults", tuned, plain)


def auto():
    compare_auto(SPLITS, repeats=2)


def wide():
    """`auto` at a ResNet-50's 2,048 dimensions, with 19,200 training rows.

    The rows vary most in a few directions, and differ in length, so that the methods differ.
    """
    rng = np.random.default_rng(0)
    strengths = np.arange(1, 257, dtype=np.float32) ** -0.5 / 2.5
    mixing = rng.standard_normal((256, 2048), np.float32) * strengths[:, None]
    class_shares = rng.uniform(0.1, 0.8, 256).astype(np.float32)

    def split(classes):
        labels = np.arange(classes).repeat(300)
        hidden = rng.standard_normal((classes + len(labels), 256), np.float32)
        centres, offsets = hidden[:classes], hidden[classes:]
        x = (class_shares * centres[labels] + offsets) @ mixing
        noise = 0.5 * rng.standard_normal(x.shape, np.float32)
        lengths = np.exp(0.2 * rng.standard_normal((len(labels), 1), np.float32))
        return np.maximum(0, 0.3 + x + noise) * lengths, labels

    compare_auto({"train": split(64), "val": split(16), "test": split(20)}, repeats=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (centroid, sklearn, auto, wide)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
