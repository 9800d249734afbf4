"""The transductive classifiers and the normalizations within an episode."""

from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
import plain_transductive as plain
import pytest
from fitted_methods import Fitted
from support import blobs

from hubless.analyze import evaluate, predict
from hubless.analyze.methods.batch import Batch
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.data.features.featureset import FeatureSet, make_split

RULES = [
    "cl2n/soft_kmeans",
    "cl2n/soft_kmeans(steps=1)",
    "none/soft_kmeans(steps=100)",
    "none/soft_kmeans(temperature=10)",
    "cl2n/bdcspn",
    "none/bdcspn(temperature=50)",
    "cl2n/laplacianshot",
    "none/laplacianshot(rectify=True)",
    "l2/laplacianshot(lam=0.3,knn=5,balanced=False)",
    "cl2n/laplacianshot(knn=1)",
    "l2/tim(alpha=0.5,steps=20)",
    "cl2n/tim(temperature=10,steps=20,ce=1,marginal=0.3,conditional=0.5,balanced=False)",
    "none/tim_gd(steps=15,lr=0.003)",
    "l2/tim_gd(temperature=10,steps=15,lr=0.003,balanced=False)",
    "l2/alpha_tim(steps=15,lr=0.003)",
    "cl2n/alpha_tim(alpha=2,steps=15,lr=0.003)",
    "cl2n/alpha_tim(alpha=2.5,steps=15,lr=0.003)",
    "power+l2/ptmap(steps=5)",
    "none/ptmap(lam=5,alpha=0.4,steps=5)",
    "none/paddle",
    "none/paddle(temperature=16,lam=10)",
    "cl2n/plda_em",
    "cl2n/plda_em(balanced=False)",
]
NORMS = [
    "tcpr(k=100)",
    "tcpr(k=1)",
    "nohub(perplexity=8,steps=10)",
    "nohub(perplexity=20,steps=10,dims=5,kappa=100)",
    "nohub_s(perplexity=8,steps=10)",
    "nohub_s(perplexity=8,steps=10,epsilon=400,alpha=0.5)",
]
# In 8 dimensions the points cost less than their Gram matrix, and in 120 they don't.
PROBLEMS = [((1, 1, 1), 120), ((4, 4, 4, 4), 8), ((1, 5, 2), 120)]


def splits(dimensions, scale=1.0):
    """A test and a train split, with one dead coordinate, as features after a ReLU have."""
    alive = np.arange(dimensions) > 0
    found = []
    for seed in (0, 1):
        x, labels = blobs(classes=8, dimensions=dimensions, seed=seed, spread=2 / dimensions**0.4)
        found.append(make_split(np.float32(scale) * x * alive, labels))
    return found


def problem(spelling, shots, dimensions, queries=26, scale=1.0):
    """The fitted pair, and three episodes whose classes have unequal shares of the queries."""
    test, train = splits(dimensions, scale)
    rng = np.random.default_rng(0)
    support, query = [], []
    for _ in range(3):
        rows = [30 * c + rng.permutation(30) for c in rng.permutation(8)[: len(shots)]]
        support.append(np.concatenate([r[:k] for r, k in zip(rows, shots, strict=True)]))
        query.append(rng.permutation(np.ravel([r[10:] for r in rows]))[:queries])
    return Fitted(spelling, test, shots, queries, train=train), np.array(support), np.array(query)


def one_hot(shots):
    return np.eye(len(shots)).repeat(shots, 0)


def relative(scores):
    return scores - scores.max(-1, keepdims=True)


@pytest.fixture(scope="module", params=product(RULES, PROBLEMS), ids=str)
def case(request):
    """A classifier, its episodes, and the scores of its plain form."""
    spelling, (shots, dimensions) = request.param
    fitted, support, query = problem(spelling, shots, dimensions)
    rule = fitted.pipeline.classifier
    batch = Batch(fitted.pipeline.space.take(support), fitted.pipeline.space.take(query), shots)
    learned = {"psi": rule.psi} if rule.name == "plda_em" else {}
    formulas = partial(getattr(plain, rule.name), **rule.settings, **learned)
    episodes = zip(batch.support, batch.query, strict=True)
    return SimpleNamespace(
        fitted=fitted,
        support=support,
        query=query,
        batch=batch,
        expected=relative(np.array([formulas(s, one_hot(shots), q) for s, q in episodes])),
        tolerance=5e-3 if rule.name == "ptmap" else 1e-7,  # its plan is found to five digits
    )


def test_a_classifier_is_its_formulas(case):
    scores = case.fitted.pipeline.classifier.scores(case.batch)
    assert relative(scores) == pytest.approx(case.expected, abs=case.tolerance)


def test_a_classifier_is_its_formulas_once_the_pipeline_has_sorted_the_rows(case):
    scores = case.fitted.scores(case.support, case.query)
    assert relative(scores) == pytest.approx(case.expected, abs=case.tolerance)


def test_a_classifier_is_near_its_formulas_in_float32(case):
    scores = case.fitted.scores(case.support, case.query, in_float32=True)
    assert scores.dtype == np.float32
    assert relative(scores) == pytest.approx(case.expected, abs=0.01, rel=1e-3)


@pytest.mark.parametrize(("in_float32", "tolerance"), [(False, 1e-5), (True, 1e-2)])
@pytest.mark.parametrize(("shots", "dimensions"), PROBLEMS)
@pytest.mark.parametrize("spelling", NORMS)
def test_a_normalization_is_its_formulas(spelling, shots, dimensions, in_float32, tolerance):
    fitted, support, query = problem(f"{spelling}/ridge", shots, dimensions)
    [norm] = fitted.pipeline.norms
    take = fitted.pipeline.space.take
    base = splits(dimensions)[1].features.astype(float)
    formulas = getattr(plain, norm.name)
    z = formulas(take(support[1]), one_hot(shots), take(query[1]), base, **norm.settings)
    batch = fitted.batch(support, query, in_float32)
    found = np.vstack([batch.support[1], batch.query[1]])
    assert found @ found.T == pytest.approx(z @ z.T, abs=tolerance)  # an axis may be flipped


@pytest.mark.parametrize(
    ("shots", "dimensions"), [((2, 2, 2), 120), ((1, 3, 1), 120), ((2, 2, 2), 8)]
)
@pytest.mark.parametrize(
    "spelling", ["l2/tim", "none/paddle", "l2/ptmap", "nohub_s(perplexity=8,steps=30)/centroid"]
)
class TestNotEvenRounding:
    def test_depends_on_the_order(self, spelling, shots, dimensions):
        fitted, support, query = problem(spelling, shots, dimensions)
        scores = fitted.scores(support, query, in_float32=True)
        turned = fitted.scores(support[:, ::-1], query[:, ::-1], shots[::-1], in_float32=True)
        assert (turned[:, ::-1, ::-1] == scores).all()

    def test_depends_on_the_batch(self, spelling, shots, dimensions):
        fitted, support, query = problem(spelling, shots, dimensions)
        scores = fitted.scores(support, query, in_float32=True)
        assert (fitted.scores(support[1:2], query[1:2], in_float32=True) == scores[1:2]).all()


@pytest.mark.parametrize("scale", [1e-3, 300.0])
@pytest.mark.parametrize(
    "name", [name for name, kind in CLASSIFIERS.items() if kind.transductive and name != "auto"]
)
def test_float32_serves_raw_features_of_any_scale(name, scale):
    steps = "(steps=10)" if "steps" in CLASSIFIERS[name].parameters() else ""
    dimensions = 40 if name == "plda_em" else 1600
    fitted, support, query = problem(f"none/{name}{steps}", (2, 2, 2), dimensions, scale=scale)
    single = fitted.scores(support, query, in_float32=True)
    double = fitted.scores(support, query)
    assert np.isfinite(single).all()
    assert (single.argmax(-1) == double.argmax(-1)).mean() > 0.95


@pytest.mark.parametrize("lam", [1, 20, 200])
def test_ptmap_gives_each_class_as_many_queries_however_sharp(lam):
    fitted, support, query = problem(f"l2/ptmap(lam={lam})", (2, 2, 2), 120)
    plan = plain.softmax(fitted.scores(support, query, in_float32=True), -1)
    assert plan.sum(1) == pytest.approx(26 / 3, rel=1e-3)


def test_laplacianshot_finds_neighbours_in_blocks():
    x = np.random.default_rng(0).normal(size=(2102, 3))
    rule = CLASSIFIERS["laplacianshot"](steps=2)
    found = rule.scores(Batch(x[None, :2], x[None, 2:], (1, 1)))[0]
    expected = plain.laplacianshot(x[:2], np.eye(2), x[2:], **rule.settings)
    assert relative(found) == pytest.approx(relative(expected))


def test_bdcspn_keeps_the_mean_of_a_class_that_nothing_joins():
    support = np.array([[1, 0.1], [1, 0], [1, 0.2], [0.2, 1], [0, 1], [0.1, 1]])
    query = np.array([[1.0, 0], [0, 1]])
    found = CLASSIFIERS["bdcspn"]().scores(Batch(support[None], query[None], (2, 2, 2)))[0]
    assert found[:, 1] == pytest.approx(1 - plain.squares(query, [[0.6, 0.6]])[:, 0])


@pytest.mark.parametrize(
    ("spelling", "shots", "alpha"),
    [
        ("l2/alpha_tim", 1, 2),
        ("l2/alpha_tim", 4, 5),
        ("l2/alpha_tim", 5, 7),
        ("l2/alpha_tim(alpha=3)", 5, 3),
        ("nohub_s(perplexity=8)/centroid", 1, 0.3),
        ("nohub_s(perplexity=8)/centroid", 2, 0.2),
        ("nohub_s(perplexity=8,alpha=0)/centroid", 1, 0),
    ],
)
def test_alpha_goes_by_the_shots(spelling, shots, alpha):
    fitted, _, _ = problem(spelling, (shots,) * 3, 8)
    assert fitted.pipeline.steps[0].alpha == alpha


def test_tcpr_takes_a_tenth_of_few_training_rows():
    fitted, _, _ = problem("tcpr/centroid", (1, 1), 8)
    assert fitted.pipeline.norms[0].k == 24


@pytest.mark.parametrize(
    ("spelling", "queries", "message"),
    [
        ("l2/ptmap", 1, "single one"),
        ("l2/laplacianshot", 2, "Lower knn"),
        ("nohub/centroid", 43, "only 45 supports and queries"),
        ("nohub_s/centroid", 20_000, "at most 10,000"),
        ("tcpr(k=15000)/centroid", 10, "240 training rows"),
        ("tcpr/plda_em", 10, "can't follow"),
    ],
)
def test_a_protocol_that_does_not_suit_is_refused(spelling, queries, message):
    with pytest.raises(ValueError, match=message):
        problem(spelling, (1, 1), 8, queries)


def features(dimensions=16):
    test, train = splits(dimensions)
    return FeatureSet({"test": test, "train": train}, train.features.mean(0, float))


@pytest.mark.parametrize("norm", ["tcpr", "nohub(steps=2)"])
def test_a_row_of_zeros_is_named_alone(norm):
    found = features()
    found["test"].features[7] = 0
    with pytest.raises(ValueError, match="can't normalize row 7:"):
        evaluate(found, norm=norm, shots=5, episodes=20)


COLLAPSING = "paddle(temperature=0.1,lam=200)"


def test_a_collapse_in_episodes_is_noted(log):
    evaluate(features(), norm="none", classifier=COLLAPSING, shots=1, episodes=20)
    assert "one class in 100% of the 5-way 1-shot episodes. Raise its `temperature`" in log.text


def test_a_collapse_in_predict_is_noted(log):
    x = features()["test"].features
    predict(x[[0, 30]], x[np.r_[1:14, 31:44]], ["a", "b"], norm="none", classifier=COLLAPSING)
    assert "all the queries in one class" in log.text


def test_no_collapse_is_noted_where_there_is_none(log):
    evaluate(features(), norm="none", classifier="paddle(temperature=64)", shots=1, episodes=20)
    assert "one class" not in log.text


def test_laplacianshot_assumes_balance_only_if_it_rectifies():
    kind = CLASSIFIERS["laplacianshot"]
    assert kind(rectify=True).assumes_balance
    assert not kind().assumes_balance


@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.parametrize("name", ["paddle", "tim", "laplacianshot"])
def test_an_episode_without_any_spread_has_finite_scores(name, value):
    points = np.full((1, 4, 3), value)
    assert np.isfinite(CLASSIFIERS[name]().scores(Batch(points, points, (2, 2)))).all()
