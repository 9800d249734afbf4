"""A small data set as a model with a text tower gives it: splits of the same, named classes."""

import numpy as np

from hubless.data.features.class_text import ClassText
from hubless.data.features.featureset import FeatureSet, make_split

NAMES = np.array(["oak", "elm", "ash", "fir", "yew", "box"])


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def named_classes(train=24, test=(30, 20, 20, 10, 10, 5), val=0, dimensions=32, seed=0):
    """Rows in a narrow cone, whose names get most of them right. Each split has its own order."""
    rng = np.random.default_rng(seed)
    offset = 2 * rng.normal(size=dimensions)
    centres = 0.5 * rng.normal(size=(len(NAMES), dimensions))
    splits = {}
    for name, sizes in {"train": train, "val": val, "test": test}.items():
        codes = rng.permutation(np.repeat(np.arange(len(NAMES)), sizes))
        if len(codes):
            rows = offset + centres[codes] + rng.normal(size=(len(codes), dimensions))
            splits[name] = make_split(rows, NAMES[codes], [f"{name}{i}" for i in range(len(rows))])
    text = centres + 0.3 * rng.normal(size=centres.shape)
    text -= np.outer(text @ unit(offset), unit(offset))
    text += 2 * rng.normal(size=dimensions) + offset / 2
    return FeatureSet(splits, text=ClassText.make(text, NAMES))
