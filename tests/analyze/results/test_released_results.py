"""Every built-in method of release 0.1 still gives its numbers.

`results.json` ends each line with a hash of one result's numbers. Never rewrite it.
"""

import hashlib
import json
from dataclasses import replace

import numpy as np
from support import FIXTURES

from hubless.analyze import evaluate, hubness
from hubless.data.features.featureset import FeatureSet, Head, make_split

HEADS = [
    Head("protonet", "none", 1, 32.0),
    Head("protonet", "l2", 1, 32.0),
    Head("protonet", "cs_l2", 1, 32.0),
    Head("iept", "zn", 1, 32.0, 4, True, np.arange(1, 13) / 8, np.zeros(12)),
    Head("ring", "none", 1, 32.0),
    Head("imp", "none", 5, 1.0, sigma=4.0, alpha=0.1),
    Head("imp", "zn", 5, 1.0, weight=np.ones(12), bias=np.zeros(12), sigma=0.25, alpha=0.1),
    Head("sen", "none", 1, 1.0, epsilon=1.0),
]


def split(seed, **more):
    """Multiples of 2⁻¹⁰ from raw bits, so that they and their mean are the same everywhere."""
    values = (np.random.PCG64(seed).random_raw((8, 33, 12)) >> 52) / 2**10
    rows = (values[:, 1:] + values[:, :1] / 2).reshape(-1, 12)
    return make_split(rows, np.repeat(list("abcdefgh"), 32), **more)


def stored(out):
    train = replace(split(0), labels=np.repeat(list("ijklmnop"), 32))
    features = FeatureSet({"train": train, "test": split(1)}, train.features.mean(0, float))
    options = {"episodes": 150, "out": out}
    norms = "none,l2,cl2n,cs_l2,zn,whiten"
    evaluate(features, norm=norms, classifier="centroid,cosine", **options)
    evaluate(features, norm="whiten(shrinkage=0.5),Z=zn", ways=3, seed=7, disjoint=True, **options)
    evaluate(features, norm="cl2n,l2", classifier="C=cosine", base=split(2).features, **options)
    hubness(features, norm="none,l2,cl2n,zn,whiten", out=out)
    hubness(features, norm="cl2n", k=3, samples=100, seed=2, out=out)
    fixed = {"test": split(1, support=np.arange(256) % 32 <= np.arange(256) // 64)}
    marked = replace(features, splits=fixed, name="fixed")
    evaluate(marked, norm="none,l2,cl2n,cs_l2,zn", classifier="centroid,cosine", **options)
    for number, head in enumerate(HEADS):
        evaluate(replace(features, head=head, name=f"head{number}"), norm="trained", **options)
    found = []
    for path in sorted(out.glob("records/*.npz")):
        with np.load(path) as file:
            names = {"correct", "disjoint_correct", "confusions", "neighbors"} & set(file)
            numbers = json.dumps([file[name].tolist() for name in sorted(names)]).encode()
        found.append(hashlib.sha256(numbers).hexdigest()[:12])
    return found


def test_the_numbers_are_those_of_the_release(tmp_path):
    released = json.loads((FIXTURES / "release-0.1" / "results.json").read_text())
    assert sorted(stored(tmp_path)) == sorted(line.split()[-1] for line in released.values())
