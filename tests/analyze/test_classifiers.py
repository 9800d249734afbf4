"""The inductive classifiers against scikit-learn and their definitions."""

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.stats import norm as gaussian
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.evaluation.scoring import predictions
from hubless.analyze.methods.parsing import parse_classifiers
from hubless.analyze.methods.pipeline import Fitter, shots_of
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.tasks.sampling import ClassPool, Protocol, sample_episodes
from hubless.data.features.featureset import FeatureSet, Head, make_split

X, CODES = blobs(classes=4)
SUPPORT = np.r_[0:1, 30:33, 60:66, 90:104]
QUERY = np.flatnonzero(np.arange(120) % 30 >= 15)


def pipeline(text, features, shots, train=None, head=None):
    [choice] = parse_classifiers(text)
    mean = None if train is None else train.features.mean(0, float)
    fitter = Fitter(features, TrainingSet("base", mean, lambda: train, head))
    return fitter.pipeline(choice.norm, choice, shots, 60)


def scores(text, features=X, train=None):
    found = pipeline(f"none/{text}", features, shots_of(CODES[SUPPORT]), train)
    return found.problem_scores(SUPPORT, CODES[SUPPORT], QUERY)


@pytest.mark.filterwarnings("ignore:.*[Ll]ine [Ss]earch")
@pytest.mark.parametrize(("c", "scale"), [(1, 1), (0.01, 0.01), (100, 1), (1, 300)])
def test_logistic_reaches_the_optimum(c, scale):
    x = scale * (X - X.mean(0)).astype(float)
    model = LogisticRegression(C=c, solver="newton-cg", tol=1e-12, max_iter=10_000)
    theirs = model.fit(x[SUPPORT], CODES[SUPPORT]).decision_function(x[QUERY])
    ours = scores(f"logistic(c={c})", x)
    gaps = (ours - ours.mean(1, keepdims=True)) - (theirs - theirs.mean(1, keepdims=True))
    assert np.abs(gaps).max() < 2e-3 * theirs.std()


@pytest.mark.parametrize("balanced", [False, True])
def test_ridge(balanced):
    model = RidgeClassifier(0.3, class_weight="balanced" if balanced else None)
    theirs = model.fit(X[SUPPORT].astype(float), CODES[SUPPORT]).decision_function(X[QUERY])
    ours = scores(f"ridge(alpha=0.3,balanced={balanced})")
    np.testing.assert_allclose(2 * (ours + 1 / 4) - 1, theirs, atol=1e-8)  # its targets are ±1


@pytest.mark.parametrize("k", [1, 4])
def test_knn(k):
    model = KNeighborsClassifier(k).fit(X[SUPPORT], CODES[SUPPORT])
    np.testing.assert_allclose(scores(f"knn(k={k})"), k * model.predict_proba(X[QUERY]))


def test_knn_counts_k_votes_among_equal_supports():
    assert scores("knn(k=3)", np.ones((120, 4))).tolist() == [[1, 2, 0, 0]] * 60


def test_plda_is_the_predictive_density():
    z, classes = blobs(classes=7, seed=3)
    z, classes = z[:-11].astype(float), classes[:-11]
    means = np.array([z[classes == c].mean(0) for c in range(7)])
    within = (z - means[classes]).T @ (z - means[classes]) / len(z)
    between = (means - z.mean(0)).T @ (means - z.mean(0)) / 7
    psi, v = eigh(
        *(m + s * np.trace(m) / 12 * np.eye(12) for m, s in ((between, 0.5), (within, 2)))
    )
    u = (X - z.mean(0)) @ v * np.sqrt(12 / np.trace(v.T @ within @ v))
    expected = []
    for way in range(4):
        own = u[SUPPORT[CODES[SUPPORT] == way]]
        doubt = psi / (len(own) * psi + 1)
        expected.append(gaussian.logpdf(u[QUERY], own.sum(0) * doubt, np.sqrt(1 + doubt)).sum(1))
    ours = scores("plda(within=2,between=0.5)", train=make_split(z, classes, double=True))
    np.testing.assert_allclose(ours - 6 * np.log(2 * np.pi), np.transpose(expected))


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
    ("text", "head"),
    [
        ("none/cosine", None),
        ("cs_l2/cosine", None),
        ("none/plda", None),
        ("trained/centroid", Head("sen", "none", 1, 1.0, epsilon=1.0)),
        ("trained/centroid", Head("imp", "none", 1, 1.0, sigma=0.05, alpha=0.1)),
        ("trained/centroid", Head("imp", "none", 1, 1.0, sigma=20.0, alpha=0.1)),
    ],
)
def test_fast_paths_give_the_float64_answers(text, head, scale):
    features, labels = blobs(dimensions=40)
    features[labels == 1] = features[labels == 0] * np.float32(1 + 2**-22)  # for close calls
    split, train = (make_split(scale * x, y) for x, y in ((features, labels), blobs(9, 30, 40, 1)))
    found = pipeline(text, split.features, (4,) * 8, train, head)
    episodes = sample_episodes(ClassPool(split.classes, split.codes), Protocol(8, 4, 5), 60, 0)
    support, query, _ = episodes.part()
    if scale == 1:
        assert found.estimate(support, query) is not None
    exact = found.scores(support.reshape(60, -1), query, (4,) * 8).argmax(-1)
    assert (np.concatenate([ways for _, ways in predictions(found, episodes)]) == exact).all()


@pytest.mark.parametrize("score", [np.inf, -np.inf, np.nan])
def test_scores_that_pick_no_class_are_refused(score):
    def broken(support, query):
        scores = np.zeros((*query.shape[:2], 5))
        scores[:, 3] = score
        return scores

    with pytest.raises(ValueError, match="classifier broken gave"):
        evaluate(*blobs(), classifier=broken, episodes=2)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (Head("matching", "none", 1, 1.0), "method 'matching'"),
        (Head("protonet", "layer", 1, 1.0), "normalization 'layer'"),
        (Head("imp", "none", 1, 1.0), "lacks sigma, alpha"),
    ],
)
def test_a_head_that_cannot_be_scored_is_refused(head, message):
    features = FeatureSet({"test": make_split(*blobs())}, head=head)
    with pytest.raises(ValueError, match=message):
        evaluate(features, norm="trained", episodes=2)
    assert len(evaluate(features, norm="l2", episodes=2)) == 2


@pytest.mark.parametrize("classifier", ["ridge", "logistic"])
@pytest.mark.parametrize("dimensions", [6, 40])
def test_extreme_scales_give_the_limits_of_the_regularization(classifier, dimensions):
    def accuracy(scale):
        features, labels = blobs(dimensions=dimensions, spread=1.5)
        options = {"norm": "none", "classifier": classifier, "shots": 3, "episodes": 20}
        return evaluate(scale * features, labels, **options).accuracy[0]

    assert accuracy(1e-20) == pytest.approx(accuracy(1e-3), abs=1)
    assert [accuracy(1e9), accuracy(1e20)] == pytest.approx([accuracy(1e3)] * 2, abs=2)
