"""The transductive methods for one episode, in float64, written straight from their formulas.

Each takes supports s (S, D), their one-hot labels y (S, ways) and queries q (M, D). The class
centres are w, and the queries' soft labels u. A classifier returns (M, ways) log probabilities up
to a constant for each query. Adam's gradients come from autograd.
"""

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def squares(a, b):
    return cdist(a, b, "sqeuclidean")


def means(s, y, q=None, u=None):
    """The class means of the supports, and of the softly labelled queries if they are given."""
    if q is not None:
        s, y = np.vstack([s, q]), np.vstack([y, u])
    return y.T @ s / y.sum(0)[:, None]


def distance_factor(s, y, q, least, most):
    """What brings the mean squared distance from the nearest prototype into this range."""
    spread = squares(q, means(s, y)).min(1).mean()
    return np.clip(spread, least, most) / spread


def support_weights(y, balanced):
    return y @ (y.sum(0).mean() / y.sum(0)) if balanced else np.ones(len(y))


def mean_errors(s, y):
    """(ways, D): each mean's expected squared error, less that of a class of the mean size."""
    shots = y.sum(0)
    variance = np.square(s - y @ means(s, y)).sum(0) / max(len(s) - len(shots), 1)
    return np.outer(1 / shots - 1 / shots.mean(), variance)


def soft_kmeans(s, y, q, temperature, steps):
    temperature = temperature or 10 * distance_factor(s, y, q, 0.5, 2)
    w = means(s, y)
    for _ in range(steps):
        logits = -temperature / 2 * squares(q, w)
        w = means(s, y, q, softmax(logits, 1))
    return logits


def rectified(s, y, q, temperature):
    m = means(s, y)
    x = np.vstack([s, q])
    a = softmax(temperature * unit(x) @ unit(m).T, 1)
    for k in np.unique(a.argmax(1)):
        members = a.argmax(1) == k
        m[k] = a[members, k] @ x[members] / members.sum()
    return m


def bdcspn(s, y, q, temperature):
    return -squares(q, rectified(s, y, q + s.mean(0) - q.mean(0), temperature))


def laplacianshot(s, y, q, lam, knn, steps, rectify, balanced):
    unshifted = q
    q = q + s.mean(0) - q.mean(0) if rectify else q
    c = squares(q, rectified(s, y, q, 10) if rectify else means(s, y))
    if balanced and not rectify:
        c -= mean_errors(s, y).sum(1)
    if lam is None:
        lam = 0.7
        c *= distance_factor(s, y, unshifted, 0.5, 2)
    graph = np.zeros((len(q), len(q)))
    np.put_along_axis(graph, squares(q, q).argsort()[:, 1:knn], 1, 1)
    u = softmax(-c, 1)
    energies = []
    for _ in range(steps):
        u = softmax(-c + lam * graph @ u, 1)
        energies.append((u * (np.log(np.maximum(u, 1e-20)) + c - lam * graph @ u)).sum())
        if len(energies) > 2 and abs(energies[-1] - energies[-2]) <= 1e-6 * abs(energies[-2]):
            break
    return np.log(u)


def tim(s, y, q, temperature, alpha, steps, ce, marginal, conditional, balanced):
    temperature = temperature or 15 * distance_factor(s, y, q, 0.1, 2)
    w = means(s, y)
    a = ce / (1 + conditional) * support_weights(y, balanced)  # the weight of each support
    b = len(s) / len(q)  # the weight of a query
    for _ in range(steps):
        ps, pq = (softmax(-temperature / 2 * squares(x, w), 1) for x in (s, q))
        r = pq ** (1 + conditional)
        u = r / r.sum(0) ** (marginal / (1 + marginal))
        u /= u.sum(1, keepdims=True)
        for k in range(len(w)):
            pull = a * (y - ps)[:, k] @ (s - w[k]) + b * (u - pq)[:, k] @ (q - w[k])
            w[k] += alpha * pull / (a @ y[:, k] + b * u[:, k].sum())
    return -temperature / 2 * squares(q, w)


def tim_gd(s, y, q, temperature, lr, steps, balanced, ce=1, marginal=1, conditional=1, alpha=1):
    if temperature is None:
        temperature = 15
        scale = distance_factor(s, y, q, 0.1, 2) ** 0.5
        s, q = scale * s, scale * q
    weighted_labels = torch.tensor(y * support_weights(y, balanced)[:, None])

    def entropy(p):
        return -(p * p.log()).sum(-1) if alpha == 1 else (1 - (p**alpha).sum(-1)) / (alpha - 1)

    def logits(x):
        return -temperature / 2 * (torch.tensor(x)[:, None] - w).square().sum(-1)

    w = torch.tensor(means(s, y), requires_grad=True)
    adam = torch.optim.Adam([w], lr)
    for _ in range(steps):
        p = logits(q).softmax(1)
        cross_entropy = torch.nn.functional.cross_entropy(logits(s), weighted_labels)
        marginal_entropy = entropy(p.mean(0))
        conditional_entropy = entropy(p).mean()
        loss = ce * cross_entropy - marginal * marginal_entropy + conditional * conditional_entropy
        adam.zero_grad()
        loss.backward()
        adam.step()
    return logits(q).detach().numpy()


alpha_tim = tim_gd


def ptmap(s, y, q, lam, alpha, steps):
    s, q = unit(s - s.mean(0)), unit(q - q.mean(0))
    w = means(s, y)
    for _ in range(steps + 1):
        u = np.exp(-lam * squares(q, w))
        while np.abs(u.sum(1) - 1).max() > 1e-7:
            u /= u.sum(1, keepdims=True)
            u *= len(q) / len(w) / u.sum(0)
        w += alpha * (means(s, y, q, u) - w)
    return np.log(u)


def paddle(s, y, q, lam, temperature, steps):
    if temperature is None:
        temperature = 60 * distance_factor(s, y, q, 1, 1)
    else:
        ranges = np.where(np.ptp(q, 0), np.ptp(q, 0), 1)
        s, q = ((x - q.min(0)) / ranges for x in (s, q))
    w = means(s, y)
    v = 0
    for _ in range(steps):
        logits = -temperature / 2 * squares(q, w) + lam / len(q) * v
        u = softmax(logits, 1)
        w = means(s, y, q, u)
        v = 1 + np.log(1e-6 + u.mean(0))
    return logits


def plda_em(s, y, q, psi, weight, sharpness, steps, balanced, **_):
    """On rows that are already in PLDA's basis."""
    shots = support_weights(y, balanced) @ y
    errors = mean_errors(s, y) if balanced else 0
    r = np.zeros((len(q), y.shape[1]))
    v = 1 + psi / (shots.mean() * psi + 1)
    for _ in range(steps + 1):
        u = psi / ((shots + r.sum(0))[:, None] * psi + 1)
        c = (shots[:, None] * means(s, y) + r.T @ q) * u
        scores = -(((q[:, None] - c) ** 2 - (shots[:, None] * u) ** 2 * errors) / v).sum(-1) / 2
        r = weight * softmax(sharpness * scores, 1)
    return scores


def tcpr(s, y, q, base, k):
    x = unit(np.vstack([s, q]))
    base = unit(base)
    cosines = base @ unit(unit(s).mean(0))
    nearest = np.argsort(-cosines)[:k]
    e = unit(np.sqrt(cosines[nearest].clip(0)) @ base[nearest])
    return unit(x - np.outer(x @ e, e))


def row_of_perplexity(dissimilarities, perplexity):
    """softmax(−β·dissimilarities), with β from the search in noHub's code."""
    goal = np.log(perplexity)
    beta = 1
    low = high = None
    for _ in range(20):
        p = softmax(-beta * dissimilarities)
        entropy = -p @ np.log(p + 1e-300)
        if entropy > 1.01 * goal:
            low = beta
            beta = (beta + high) / 2 if high else beta * 2
        elif entropy < 0.99 * goal:
            high = beta
            beta = (beta + low) / 2 if low else beta / 2
    return softmax(-beta * dissimilarities)


def nohub(s, y, q, base, dims, kappa, perplexity, alpha, lr, steps, epsilon=None):
    """With an `epsilon`, this is noHub-S."""
    x = np.vstack([s, q])
    d = -unit(x) @ unit(x).T
    factors = np.ones_like(d)
    counted = np.ones_like(d, bool)
    if epsilon:
        same_class = y @ y.T > 0
        supports = np.s_[: len(s), : len(s)]
        d[supports] = np.where(same_class, -1, 1)
        factors[supports] = epsilon
        counted[supports] = ~same_class
    np.fill_diagonal(d, 1)
    rows = np.array([row_of_perplexity(row, perplexity) for row in d])
    p = torch.tensor(np.maximum((rows + rows.T) / (2 * len(x)), 1e-12))

    _, deviations, axes = np.linalg.svd(base - base.mean(0), full_matrices=False)
    axes = axes[deviations > 1e-6 * deviations[0]][:dims]
    z = torch.tensor(unit(x @ axes.T), requires_grad=True)
    adam = torch.optim.Adam([z], lr, eps=5e-6)
    for _ in range(steps):
        cosines = kappa * z @ z.T
        local_similarity = (p * cosines).sum()
        uniformity = (torch.tensor(factors) * cosines)[torch.tensor(counted)].logsumexp(0)
        adam.zero_grad()
        (-alpha * local_similarity + (1 - alpha) * uniformity).backward()
        adam.step()
        z.data /= z.data.norm(dim=1, keepdim=True)
    return z.detach().numpy()


nohub_s = nohub
