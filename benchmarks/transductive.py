"""The transductive methods' speed, and easyfsl's with as many steps. Run it on an idle machine.

    python benchmarks/transductive.py [--size 512] [--shots 5] [--scale 1] [--cpu-time]

Times are seconds for 1,000 five-way episodes of 75 queries. Ours are of `evaluate`, with its
sampling, normalizing and fitting. easyfsl is timed twice: by its own `evaluate` and sampler, and
for its classifier alone, on episodes that are ready.
"""

import argparse
import importlib.util
import time

import numpy as np

from hubless.analyze import evaluate
from hubless.data.features.featureset import FeatureSet, make_split

# Each with the episodes that it is timed on.
OURS = {
    "cl2n/soft_kmeans": 4000,
    "cl2n/bdcspn": 4000,
    "cl2n/laplacianshot": 4000,
    "l2/tim": 2000,
    "l2/tim_gd": 72,
    "l2/alpha_tim": 72,
    "power+l2/ptmap": 4000,
    "none/paddle": 4000,
    "cl2n/plda_em": 4000,
    "tcpr/centroid": 2000,
    "nohub/centroid": 300,
    "nohub_s/centroid": 144,
}
# Ours at easyfsl's default steps. Its TIM uses Adam, as tim_gd does.
PAIRS = {
    "TIM": {"l2/tim_gd(steps=50)": 1000, "l2/tim(steps=50)": 4000},
    "PTMAP": {"power+l2/ptmap(steps=10)": 4000},
    "LaplacianShot": {"l2/laplacianshot(steps=20)": 4000},
    "BDCSPN": {"l2/bdcspn": 10_000},
}


def features(size):
    """As many as miniImageNet's: non-negative, and varying most in a few directions."""
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((48, size), np.float32) / 7

    def split(classes):
        labels = np.arange(classes).repeat(600)
        hidden = rng.standard_normal((classes + len(labels), 48), np.float32)
        x = (0.6 * hidden[labels] + hidden[classes:]) @ mixing
        return make_split(np.maximum(0, 0.5 + x + 0.3 * rng.standard_normal(x.shape, "f")), labels)

    train = split(64)
    return FeatureSet({"train": train, "test": split(20)}, train.features.mean(0, float))


def per_thousand(work, episodes):
    time.sleep(0.2)  # idle threads of the last library spin for a moment
    start = clock()
    work(episodes)
    return 1000 * (clock() - start) / episodes


def ours(spelling, episodes):
    def work(count):
        evaluate(found, classifier=spelling, shots=options.shots, episodes=count)

    return per_thousand(work, max(2, round(options.scale * episodes)))


def theirs(name):
    """With its sampler, and without."""
    import torch
    from easyfsl import methods, utils
    from easyfsl.datasets import FeaturesDataset
    from easyfsl.samplers import TaskSampler

    torch.utils.data.Sampler.__init__ = lambda *_, **__: None  # it passes an argument since removed
    test, count = found["test"], max(2, round(options.scale * 100))
    # Its PTMAP takes the root last, and Sinkhorn is far slower on rows that aren't of unit length.
    root, settings = (0.5, {"power_factor": 1}) if name == "PTMAP" else (1, {})
    rows = torch.tensor(test.features) ** root
    dataset = FeaturesDataset(test.codes.tolist(), rows, list(test.classes))
    sampler = TaskSampler(dataset, 5, options.shots, 15, count)
    loader = torch.utils.data.DataLoader(
        dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn
    )
    model, ready = getattr(methods, name)(feature_normalization=2, **settings), list(loader)

    def alone(episodes):
        with torch.no_grad():
            for support, labels, query, *_ in ready[:episodes]:
                model.process_support_set(support, labels)
                model(query)

    alone(2)  # torch loads parts of itself on first use
    whole = per_thousand(lambda _: utils.evaluate(model, loader, "cpu", use_tqdm=False), count)
    return whole, per_thousand(alone, count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="the features' dimensions")
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="of the numbers of episodes")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    found = features(options.size)
    ours("l2/bdcspn", 0)  # so that no import is timed
    for spelling, episodes in OURS.items():
        print(f"{spelling:28} {ours(spelling, episodes):7.3f} s", flush=True)
    if importlib.util.find_spec("easyfsl"):
        print(f"\n{'':28} {'ours':>9} {'easyfsl':>33} {'its classifier alone':>20}")
        for name, spellings in PAIRS.items():
            baselines = theirs(name)
            for spelling, episodes in spellings.items():
                seconds = ours(spelling, episodes)
                ratios = " ".join(f"{b:10.3f} s {b / seconds:6.1f}×" for b in baselines)
                print(f"{spelling:28} {seconds:7.3f} s {name:>13}{ratios}", flush=True)
