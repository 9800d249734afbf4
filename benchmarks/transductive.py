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

# Each method, with the number of episodes that it is timed on.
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
# For each of easyfsl's methods, ours with as many steps. Its TIM uses Adam, as tim_gd does.
PAIRS = {
    "TIM": {"l2/tim_gd(steps=50)": 1000, "l2/tim(steps=50)": 4000},
    "PTMAP": {"power+l2/ptmap(steps=10)": 4000},
    "LaplacianShot": {"l2/laplacianshot(steps=20)": 4000},
    "BDCSPN": {"l2/bdcspn": 10_000},
}


def features(size):
    """As many rows as miniImageNet has: non-negative, and varying most in a few directions."""
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((48, size), np.float32) / 7

    def split(classes):
        labels = np.arange(classes).repeat(600)
        hidden = rng.standard_normal((classes + len(labels), 48), np.float32)
        centres, offsets = hidden[:classes], hidden[classes:]
        x = (0.6 * centres[labels] + offsets) @ mixing
        noise = 0.3 * rng.standard_normal(x.shape, np.float32)
        return make_split(np.maximum(0, 0.5 + x + noise), labels)

    train = split(64)
    return FeatureSet({"train": train, "test": split(20)}, train.features.mean(0, float))


class Timings:
    """Seconds for 1,000 episodes, under the command line's options."""

    def __init__(self, options):
        self.features = features(options.size)
        self.shots = options.shots
        self.scale = options.scale
        self.clock = time.process_time if options.cpu_time else time.perf_counter

    def ours(self, spelling, episodes):
        count = self.scaled(episodes)
        return self.per_thousand(
            lambda: evaluate(self.features, classifier=spelling, shots=self.shots, episodes=count),
            count,
        )

    def easyfsl(self, name):
        """The time of its `evaluate` with its sampler, and that of its classifier alone."""
        import torch
        from easyfsl import methods, utils

        count = self.scaled(100)
        # Its PTMAP takes the root last, and Sinkhorn is far slower on rows that aren't unit
        # vectors. So it is given the roots, and told to take none.
        power = 0.5 if name == "PTMAP" else 1
        settings = {"power_factor": 1} if name == "PTMAP" else {}
        loader = self._easyfsl_loader(power, count)
        model = getattr(methods, name)(feature_normalization=2, **settings)
        episodes = list(loader)

        def classify(some_episodes):
            with torch.no_grad():
                for support, labels, query, *_ in some_episodes:
                    model.process_support_set(support, labels)
                    model(query)

        classify(episodes[:2])  # torch loads parts of itself on first use
        whole = self.per_thousand(
            lambda: utils.evaluate(model, loader, "cpu", use_tqdm=False), count
        )
        return whole, self.per_thousand(lambda: classify(episodes), count)

    def _easyfsl_loader(self, power, episodes):
        import torch
        from easyfsl.datasets import FeaturesDataset
        from easyfsl.samplers import TaskSampler

        # Its sampler passes an argument that torch has since removed.
        torch.utils.data.Sampler.__init__ = lambda *_, **__: None
        test = self.features["test"]
        rows = torch.tensor(test.features) ** power
        dataset = FeaturesDataset(test.codes.tolist(), rows, list(test.classes))
        sampler = TaskSampler(dataset, n_way=5, n_shot=self.shots, n_query=15, n_tasks=episodes)
        return torch.utils.data.DataLoader(
            dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn
        )

    def scaled(self, episodes):
        return max(2, round(self.scale * episodes))

    def per_thousand(self, work, episodes):
        time.sleep(0.2)  # idle threads of the last library spin for a moment
        start = self.clock()
        work()
        return 1000 * (self.clock() - start) / episodes


def compare_with_easyfsl(timings):
    print(f"\n{'':28} {'ours':>9} {'easyfsl':>33} {'its classifier alone':>20}")
    for name, spellings in PAIRS.items():
        baselines = timings.easyfsl(name)
        for spelling, episodes in spellings.items():
            seconds = timings.ours(spelling, episodes)
            ratios = " ".join(f"{theirs:10.3f} s {theirs / seconds:6.1f}×" for theirs in baselines)
            print(f"{spelling:28} {seconds:7.3f} s {name:>13}{ratios}", flush=True)


def parse_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", type=int, default=512, help="the features' dimensions")
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of episodes")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    return parser.parse_args()


def main():
    timings = Timings(parse_options(__doc__))
    timings.ours("l2/bdcspn", 2)  # so that no import is timed
    for spelling, episodes in OURS.items():
        print(f"{spelling:28} {timings.ours(spelling, episodes):7.3f} s", flush=True)
    if importlib.util.find_spec("easyfsl"):
        compare_with_easyfsl(timings)


if __name__ == "__main__":
    main()
