"""`alpha_tim` and `nohub` against autograd, as ratios within one run. Run it on an idle machine.

    python benchmarks/adam_methods.py [--size 512] [--shots 5] [--scale 1] [--cpu-time]

The baselines work as the authors' code does: a batch of episodes in float32, the loss in torch, and
`torch.optim.Adam`. Only their steps are timed, on episodes that are ready. Ours are timed with
all of `evaluate`. Times are seconds for 1,000 five-way episodes of 75 queries.
"""

import torch
from torch.nn.functional import normalize
from transductive import Timings, parse_options

BATCH = 100  # episodes
TIM_STEPS = 200  # of the usual 1,000, which all cost the same


def unit_episodes(timings, count):
    """(count, 5, shots + 15, D): unit vectors of five classes, supports first."""
    by_class = torch.tensor(timings.features["test"].features).unflatten(0, (20, 600))
    classes = torch.rand(count, 20).argsort()[:, :5, None]
    rows = torch.rand(count, 5, 600).argsort()[..., : timings.shots + 15]
    return normalize(by_class[classes, rows], dim=-1)


def alpha_tim(episodes, shots, steps=TIM_STEPS, alpha=7.0):
    """Take its steps, with the temperature and learning rate at their defaults."""
    support = episodes[:, :, :shots].flatten(1, 2)
    query = episodes[:, :, shots:].flatten(1, 2)
    labels = torch.eye(5).repeat_interleave(shots, 0)
    centres = episodes[:, :, :shots].mean(2).requires_grad_()
    adam = torch.optim.Adam([centres], 1e-4)

    def probabilities(x):
        squares = centres.square().sum(-1)[:, None] + x.square().sum(-1, keepdim=True)
        return (15 * (x @ centres.mT - squares / 2)).softmax(-1)

    def entropy(p):
        return (1 - (p + 1e-12).pow(alpha).sum(-1)) / (alpha - 1)

    for _ in range(steps):
        cross_entropy = -(labels * (probabilities(support) + 1e-12).log()).sum(-1).mean(-1)
        p = probabilities(query)
        loss = cross_entropy - entropy(p.mean(1)) + entropy(p).mean(1)
        adam.zero_grad()
        loss.sum().backward()
        adam.step()


def nohub(episodes, steps=50):
    """Take its steps from stand-ins for the similarities and the embedding, which cost the same."""
    x = episodes.flatten(1, 2)
    similarities = (x @ x.mT).flatten(1).softmax(-1)
    z = normalize(x[..., :400], dim=-1).requires_grad_()
    adam = torch.optim.Adam([z], 0.1)
    for _ in range(steps):
        exponents = 0.5 * (z @ z.mT).flatten(1)
        loss = -0.2 * (similarities * exponents).sum(-1) + 0.8 * exponents.logsumexp(-1)
        adam.zero_grad()
        loss.mean().backward()
        adam.step()
        z.data = normalize(z.data, dim=-1)


def main():
    torch.manual_seed(0)
    timings = Timings(parse_options(__doc__))
    episodes = unit_episodes(timings, timings.scaled(BATCH))
    nohub(episodes[:2], steps=2)  # so that no import is timed
    timings.ours("l2/bdcspn", 2)
    baselines = {
        f"l2/alpha_tim(alpha=7,steps={TIM_STEPS})": lambda: alpha_tim(episodes, timings.shots),
        "nohub/centroid": lambda: nohub(episodes),
    }
    for spelling, baseline in baselines.items():
        theirs = timings.per_thousand(baseline, len(episodes))
        ours = timings.ours(spelling, 600)
        print(f"{spelling:36} {theirs:7.2f} s ÷ {ours:6.2f} s = {theirs / ours:4.1f}×", flush=True)


if __name__ == "__main__":
    main()
