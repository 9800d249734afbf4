"""The hubness reductions over the whole matrix, in float64, written straight from their formulas.

Each takes the queries, the gallery and the bank, and returns scores (queries, gallery rows). `ls`
and `mp` return their logarithms, which don't saturate. Where two sets are one array, a row is not
its own neighbour.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, logsumexp

IN_LOGARITHMS = ("ls", "mp")


def distances(a, b):
    d = cdist(a, b)
    if a is b:
        np.fill_diagonal(d, np.inf)
    return d


def cosines(a, b):
    s = 1 - cdist(a, b, "cosine")
    if a is b:
        np.fill_diagonal(s, -np.inf)
    return s


def nearest_distances(a, b, k):
    return np.sort(distances(a, b), 1)[:, :k]


def mean_of_best_cosines(a, b, k):
    return np.sort(cosines(a, b), 1)[:, -k:].mean(1)


def none(queries, gallery, bank):
    return -distances(queries, gallery)


def csls(queries, gallery, bank, k):
    r_q = mean_of_best_cosines(queries, gallery, k)
    r_g = mean_of_best_cosines(gallery, bank, k)
    return 2 * cosines(queries, gallery) - r_q[:, None] - r_g


def nnn(queries, gallery, bank, k, alpha):
    return cosines(queries, gallery) - alpha * mean_of_best_cosines(gallery, bank, k)


def softmax(queries, gallery, bank, beta):
    return beta * cosines(queries, gallery) - logsumexp(beta * cosines(bank, gallery), axis=0)


def qbnorm(queries, gallery, bank, beta, k):
    s = cosines(queries, gallery)
    active = np.argsort(-cosines(bank, gallery), axis=1, kind="stable")[:, :k]
    corrected = np.isin(s.argmax(1), active)
    return np.where(corrected[:, None], softmax(queries, gallery, bank, beta), s)


def ls(queries, gallery, bank, k):
    r_q = nearest_distances(queries, gallery, k)[:, -1]
    r_g = nearest_distances(gallery, gallery, k)[:, -1]
    return -(distances(queries, gallery) ** 2) / np.outer(r_q, r_g)


def nicdm(queries, gallery, bank, k):
    r_q = nearest_distances(queries, gallery, k).mean(1)
    r_g = nearest_distances(gallery, gallery, k).mean(1)
    return -distances(queries, gallery) / np.sqrt(np.outer(r_q, r_g))


def mp(queries, gallery, bank):
    def mean_and_deviation(points):
        # Sorted, so that identical rows have identical sums.
        d = np.ma.masked_invalid(np.sort(distances(points, gallery)))
        return d.mean(1).data, d.std(1).data

    mu_q, sigma_q = mean_and_deviation(queries)
    mu_g, sigma_g = mean_and_deviation(gallery)
    d = distances(queries, gallery)
    return log_ndtr((mu_q[:, None] - d) / sigma_q[:, None]) + log_ndtr((mu_g - d) / sigma_g)


def dissim(queries, gallery, bank, k):
    def square_to_local_centre(points):
        nearest = np.argsort(distances(points, gallery), axis=1, kind="stable")[:, :k]
        return ((points - gallery[nearest].mean(1)) ** 2).sum(1)

    of_queries = square_to_local_centre(queries)[:, None]
    return of_queries + square_to_local_centre(gallery) - distances(queries, gallery) ** 2
