"""The inductive classifiers against scikit-learn and their definitions."""

import numpy as np
import pytest
from fitted_methods import Fitted
from scipy.linalg import eigh
from scipy.stats import norm as gaussian
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from support import blobs

from hubless.analyze import evaluate
from hubless.data.features.featureset import Head, make_split

X, CODES = blobs(classes=4)
SHOTS = (1, 3, 6, 14)
SUPPORT = np.r_[0:1, 30:33, 60:66, 90:104]
QUERY = np.flatnonzero(np.arange(120) % 30 >= 15)


def scores(classifier, features=X, train=None):
    test = make_split(features, CODES, double=True)
    fitted = Fitted(f"none/{classifier}", test, SHOTS, len(QUERY), train=train)
    return fitted.scores(SUPPORT[None], QUERY[None])[0]


@pytest.mark.filterwarnings("ignore:.*[Ll]ine [Ss]earch")
@pytest.mark.parametrize(("c", "scale"), [(1, 1), (0.01, 0.01), (100, 1), (1, 300)])
@pytest.mark.parametrize("balanced", [False, True])
def test_logistic_reaches_the_optimum(c, scale, balanced):
    x = scale * (X - X.mean(0)).astype(float)
    model = LogisticRegression(C=c, solver="newton-cg", tol=1e-12, max_iter=10_000)
    model.set_params(class_weight="balanced" if balanced else None)
    theirs = model.fit(x[SUPPORT], CODES[SUPPORT]).decision_function(x[QUERY])
    ours = scores(f"logistic(c={c},balanced={balanced})", x)
    gaps = (ours - ours.mean(1, keepdims=True)) - (theirs - theirs.mean(1, keepdims=True))
    assert np.abs(gaps).max() < 2e-3 * theirs.std()


@pytest.mark.parametrize("balanced", [False, True])
def test_ridge_is_scikit_learns(balanced):
    model = RidgeClassifier(0.3, class_weight="balanced" if balanced else None)
    theirs = model.fit(X[SUPPORT].astype(float), CODES[SUPPORT]).decision_function(X[QUERY])
    ours = scores(f"ridge(alpha=0.3,balanced={balanced})")
    np.testing.assert_allclose(2 * (ours + 1 / 4) - 1, theirs, atol=1e-8)  # its targets are ±1


@pytest.mark.parametrize("classifier", ["ridge", "logistic"])
@pytest.mark.parametrize("dimensions", [6, 40])
@pytest.mark.parametrize(
    ("extreme", "mild", "tolerance"), [(1e-20, 1e-3, 1), (1e9, 1e3, 2), (1e20, 1e3, 2)]
)
def test_an_extreme_scale_gives_the_limit_of_the_regularization(
    classifier, dimensions, extreme, mild, tolerance
):
    features, labels = blobs(dimensions=dimensions, spread=1.5)

    def accuracy(scale):
        options = {"norm": "none", "classifier": classifier, "shots": 3, "episodes": 20}
        return evaluate(scale * features, labels, **options).accuracy[0]

    assert accuracy(extreme) == pytest.approx(accuracy(mild), abs=tolerance)


@pytest.mark.parametrize("k", [1, 4])
def test_knn_is_scikit_learns(k):
    model = KNeighborsClassifier(k).fit(X[SUPPORT], CODES[SUPPORT])
    votes = k * model.predict_proba(X[QUERY])
    np.testing.assert_allclose(scores(f"knn(k={k},balanced=False)"), votes)
    np.testing.assert_allclose(scores(f"knn(k={k})"), votes * np.mean(SHOTS) / SHOTS)


def test_knn_counts_k_votes_among_equal_supports():
    assert scores("knn(k=3,balanced=False)", np.ones((120, 4))).tolist() == [[1, 2, 0, 0]] * 60


def shrunk(covariance, shrinkage):
    return covariance + shrinkage * covariance.diagonal().mean() * np.eye(len(covariance))


@pytest.mark.parametrize("dimensions", [12, 60])  # in 60, the covariance B is used in low rank
@pytest.mark.parametrize("balanced", [False, True])
def test_plda_is_the_predictive_density(balanced, dimensions):
    x, _ = blobs(classes=4, dimensions=dimensions)
    z, classes = blobs(classes=7, dimensions=dimensions, seed=3)
    z, classes = z[:-11].astype(float), classes[:-11]  # so that the last class is smaller
    means = np.array([z[classes == c].mean(0) for c in range(7)])
    within = (z - means[classes]).T @ (z - means[classes]) / len(z)
    between = (means - z.mean(0)).T @ (means - z.mean(0)) / 7
    psi, basis = eigh(shrunk(between, 0.5), shrunk(within, 2))
    u = (x - z.mean(0)) @ basis * np.sqrt(dimensions / np.trace(basis.T @ within @ basis))
    by_way = [u[SUPPORT[CODES[SUPPORT] == way]] for way in range(4)]
    pooled_variance = sum(len(rows) * rows.var(0) for rows in by_way) / (len(SUPPORT) - 4)
    expected = []
    for supports in by_way:
        count = np.mean(SHOTS) if balanced else len(supports)
        uncertainty = psi / (count * psi + 1)
        centre = count * uncertainty * supports.mean(0)
        noise = (count * uncertainty) ** 2 * pooled_variance * (1 / len(supports) - 1 / count)
        density = gaussian.logpdf(u[QUERY], centre, np.sqrt(1 + uncertainty))
        expected.append((density + noise / (1 + uncertainty) / 2).sum(1))
    spelling = f"plda(within=2,between=0.5,balanced={balanced})"
    ours = scores(spelling, x, train=make_split(z, classes, double=True))
    gaps = ours - np.transpose(expected)
    assert np.ptp(gaps, axis=1).max() < 1e-9


@pytest.mark.parametrize(
    ("base", "message"),
    [
        (X, "labels"),
        ((X, np.zeros(120)), "two training classes"),
        ((X, np.arange(120)), "several samples"),
    ],
)
def test_plda_refuses_what_it_cannot_learn_from(base, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*blobs(), norm="l2", classifier="plda", base=base, episodes=2)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize(
    ("spelling", "head"),
    [
        ("none/cosine", None),
        ("cs_l2/cosine", None),
        ("none/plda", None),
        ("trained/centroid", Head("sen", "none", 1, 1.0, epsilon=1.0)),
        ("trained/centroid", Head("imp", "none", 1, 1.0, sigma=0.05, alpha=0.1)),
        ("trained/centroid", Head("imp", "none", 1, 1.0, sigma=20.0, alpha=0.1)),
    ],
)
@pytest.mark.parametrize("dimensions", [40, 80])
def test_fast_paths_give_the_float64_answers(spelling, head, scale, dimensions):
    features, labels = blobs(dimensions=dimensions)
    features[labels == 1] = features[labels == 0] * np.float32(1 + 2**-22)  # for close calls
    train_features, train_labels = blobs(classes=9, dimensions=dimensions, seed=1)
    train = make_split(scale * train_features, train_labels)
    test = make_split(scale * features, labels)
    fitted = Fitted(spelling, test, (4,) * 8, 40, train=train, head=head)
    if scale == 1:
        assert fitted.has_estimate()
    support, query, _ = fitted.episodes(60)
    assert (fitted.quick_predictions(60) == fitted.scores(support, query).argmax(-1)).all()


@pytest.mark.parametrize("score", [np.inf, -np.inf, np.nan])
def test_scores_that_pick_no_class_are_refused(score):
    def broken(support, query):
        scores = np.zeros((*query.shape[:2], 5))
        scores[:, 3] = score
        return scores

    with pytest.raises(ValueError, match="classifier broken gave"):
        evaluate(*blobs(), classifier=broken, episodes=2)
