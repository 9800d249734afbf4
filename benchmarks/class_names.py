"""The accuracy of the classifiers that read class names, by the labels that tuning may use.

    python benchmarks/class_names.py FEATURES… [--draws 20] [--logit-scale 112.67] [--out DIR]

Each feature set needs train and test splits of the same classes, and `text`. A cell is the mean
over 1, 2, 4 and 8 shots under train-test. Every cell of a data set has the same draws.
"""

import argparse
from dataclasses import replace

import pandas as pd

from hubless.analyze import evaluate
from hubless.data import load_features

SHOTS = (1, 2, 4, 8)
TUNABLE = "tip_adapter,gda,proker,lp_plus_plus,text_prior"
FIXED = "zero_shot,l2+cs_l2/centroid,whitened_cosine"


def ways_to_choose(shots):
    """Each column's title, with its options of `evaluate`."""
    return {
        "all labels": {"classifier": TUNABLE, "tune": True, "val_shots": "all"},
        "min(K, 4)": {"classifier": TUNABLE, "tune": True, "val_shots": min(shots, 4)},
        "none, cross-validated": {"classifier": TUNABLE, "tune": True},
        "none, defaults": {"classifier": f"{FIXED},{TUNABLE}"},
    }


def results(features, draws, out):
    tables = []
    for shots in SHOTS:
        for title, options in ways_to_choose(shots).items():
            # A folder holds one answer to each question, so each column has its own.
            folder = out and f"{out}/{features.name}/{title}"
            table = evaluate(
                features, protocol="train-test", shots=shots, episodes=draws, out=folder, **options
            )
            tables.append(table.assign(column=title))
    return pd.concat(tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("features", nargs="+")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--logit-scale", type=float, help="for files that don't record the model's")
    parser.add_argument("--out", help="keeps the results, so that a second run resumes")
    arguments = parser.parse_args()
    for path in arguments.features:
        found = load_features(path)
        if arguments.logit_scale:
            found = replace(found, text=replace(found.text, scale=arguments.logit_scale))
        table = results(found, arguments.draws, arguments.out)
        for columns in ("column", ["column", "shots"]):
            means = table.pivot_table("accuracy", "classifier", columns, sort=False)
            print(f"\n{found.name}\n{means.round(2).to_string(na_rep='')}", flush=True)
