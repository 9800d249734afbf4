"""The transductive classifiers and the normalizations within an episode."""

import numpy as np
import plain_transductive as plain
import pytest
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.methods.batch import Batch
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.parsing import parse_classifiers
from hubless.analyze.methods.pipeline import Fitter
from hubless.analyze.methods.training_set import TrainingSet
from hubless.data.features.featureset import FeatureSet, make_split

RULES = [
    "cl2n/soft_kmeans",
    "cl2n/soft_kmeans(steps=1)",
    "none/soft_kmeans(steps=100)",
    "cl2n/bdcspn",
    "none/bdcspn(temperature=50)",
    "cl2n/laplacianshot",
    "l2/laplacianshot(lam=0.3,knn=5,rectify=False)",
    "cl2n/laplacianshot(knn=1)",
    "l2/tim(alpha=0.5,steps=20)",
    "cl2n/tim(temperature=10,steps=20,ce=1,marginal=0.3,conditional=0.5)",
    "l2/tim_gd(steps=15,lr=0.003)",
    "l2/alpha_tim(steps=15,lr=0.003)",
    "cl2n/alpha_tim(alpha=2,steps=15,lr=0.003)",
    "cl2n/alpha_tim(alpha=2.5,steps=15,lr=0.003)",
    "power+l2/ptmap(steps=5)",
    "none/ptmap(lam=5,alpha=0.4,steps=5)",
    "none/paddle",
    "none/paddle(temperature=16,lam=10)",
    "cl2n/plda_em",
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


def splits(size, scale=1.0):
    """With one dead coordinate, as features after a ReLU have."""
    found = [blobs(classes=8, dimensions=size, seed=seed, spread=2 / size**0.4) for seed in (0, 1)]
    return [make_split(np.float32(scale) * x * (np.arange(size) > 0), y) for x, y in found]


def problem(text, shots, size, asked=26, scale=1.0):
    """The pipeline, and three episodes whose classes have unequal shares of the queries."""
    test, train = splits(size, scale)
    [choice] = parse_classifiers(text)
    training = TrainingSet("base", train.features.mean(0, float), lambda: train)
    pipeline = Fitter(test.features, training).pipeline(choice.norm, choice, shots, asked)
    rng, support, query = np.random.default_rng(0), [], []
    for _ in range(3):
        rows = [30 * c + rng.permutation(30) for c in rng.permutation(8)[: len(shots)]]
        support.append(np.concatenate([r[:k] for r, k in zip(rows, shots, strict=True)]))
        query.append(rng.permutation(np.ravel([r[10:] for r in rows]))[:asked])
    return pipeline, np.array(support), np.array(query)


def relative(scores):
    return scores - scores.max(-1, keepdims=True)


@pytest.mark.parametrize(("shots", "size"), PROBLEMS)
@pytest.mark.parametrize("text", RULES)
def test_a_classifier_is_its_formulas(text, shots, size):
    pipeline, support, query = problem(text, shots, size)
    rule, take, labels = (
        pipeline.classifier,
        pipeline.space.take,
        np.eye(len(shots)).repeat(shots, 0),
    )
    settings = rule.settings | ({"psi": rule.psi} if rule.name == "plda_em" else {})
    formulas = getattr(plain, rule.name)
    expected = [
        formulas(take(s), labels, take(q), **settings) for s, q in zip(support, query, strict=True)
    ]
    expected = relative(np.array(expected))
    tolerance = 5e-3 if rule.name == "ptmap" else 1e-7  # its plan is found to five digits
    # The method by itself, and in the order that the pipeline gives the rows.
    for found in (
        rule.scores(Batch(take(support), take(query), shots)),
        pipeline.scores(support, query, shots),
    ):
        assert relative(found) == pytest.approx(expected, abs=tolerance)
    single = pipeline.scores(support, query, shots, in_float32=True)
    assert single.dtype == np.float32
    assert relative(single) == pytest.approx(expected, abs=0.01, rel=1e-3)


@pytest.mark.parametrize(("shots", "size"), PROBLEMS)
@pytest.mark.parametrize("text", NORMS)
def test_a_normalization_is_its_formulas(text, shots, size):
    pipeline, support, query = problem(f"{text}/ridge", shots, size)
    [norm], take, labels = pipeline.norms, pipeline.space.take, np.eye(len(shots)).repeat(shots, 0)
    base = splits(size)[1].features.astype(float)
    z = getattr(plain, norm.name)(take(support[1]), labels, take(query[1]), base, **norm.settings)
    for single, tolerance in ((False, 1e-5), (True, 1e-2)):
        batch = pipeline.batch(support, query, shots, single)
        found = np.vstack([batch.support[1], batch.query[1]])
        assert found @ found.T == pytest.approx(z @ z.T, abs=tolerance)  # an axis may be flipped


@pytest.mark.parametrize(("shots", "size"), [((2, 2, 2), 120), ((1, 3, 1), 120), ((2, 2, 2), 8)])
@pytest.mark.parametrize(
    "text", ["l2/tim", "none/paddle", "l2/ptmap", "nohub_s(perplexity=8,steps=30)/centroid"]
)
def test_not_even_rounding_depends_on_the_order_or_the_batch(text, shots, size):
    pipeline, support, query = problem(text, shots, size)
    whole = pipeline.scores(support, query, shots, in_float32=True)
    turned = pipeline.scores(support[:, ::-1], query[:, ::-1], shots[::-1], in_float32=True)
    assert (turned[:, ::-1, ::-1] == whole).all()
    assert (pipeline.scores(support[1:2], query[1:2], shots, in_float32=True) == whole[1:2]).all()


@pytest.mark.parametrize("scale", [1e-3, 300.0])
@pytest.mark.parametrize(
    "name", [name for name, kind in CLASSIFIERS.items() if kind.transductive and name != "auto"]
)
def test_raw_features_of_any_scale(name, scale):
    steps = "(steps=10)" * ("steps" in CLASSIFIERS[name].parameters())
    pipeline, support, query = problem(
        f"none/{name}{steps}", (2, 2, 2), 1600 if name != "plda_em" else 40, scale=scale
    )
    single, double = (pipeline.scores(support, query, (2, 2, 2), s) for s in (True, False))
    assert np.isfinite(single).all()
    assert (single.argmax(-1) == double.argmax(-1)).mean() > 0.95


@pytest.mark.parametrize("lam", [1, 20, 200])
def test_ptmap_gives_each_class_as_many_queries_however_sharp(lam):
    pipeline, support, query = problem(f"l2/ptmap(lam={lam})", (2, 2, 2), 120)
    plan = plain.softmax(pipeline.scores(support, query, (2, 2, 2), in_float32=True), -1)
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
    ("text", "shots", "alpha"),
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
def test_alpha_goes_by_the_shots(text, shots, alpha):
    assert problem(text, (shots,) * 3, 8)[0].steps[0].alpha == alpha


def test_tcpr_takes_a_tenth_of_few_training_rows():
    assert problem("tcpr/centroid", (1, 1), 8)[0].norms[0].k == 24


@pytest.mark.parametrize(
    ("text", "asked", "message"),
    [
        ("l2/ptmap", 1, "single one"),
        ("l2/laplacianshot", 2, "Lower knn"),
        ("nohub/centroid", 43, "only 45 supports and queries"),
        ("nohub_s/centroid", 20_000, "at most 10,000"),
        ("tcpr(k=15000)/centroid", 10, "240 training rows"),
        ("tcpr/plda_em", 10, "can't follow"),
    ],
)
def test_refusals(text, asked, message):
    with pytest.raises(ValueError, match=message):
        problem(text, (1, 1), 8, asked)


def features(size=16):
    test, train = splits(size)
    return FeatureSet({"test": test, "train": train}, train.features.mean(0, float))


@pytest.mark.parametrize("norm", ["tcpr", "nohub(steps=2)"])
def test_a_row_of_zeros_is_named_alone(norm):
    found = features()
    found["test"].features[7] = 0
    with pytest.raises(ValueError, match="can't normalize row 7:"):
        evaluate(found, norm=norm, shots=5, episodes=20)


def test_a_collapse_is_noted(log):
    options = {"norm": "none", "shots": 1, "episodes": 20}
    evaluate(features(), classifier="paddle(temperature=64)", **options)
    assert "one class" not in log.text
    evaluate(features(), classifier="paddle(temperature=0.1,lam=200)", **options)
    assert "one class in 100% of the 5-way 1-shot episodes. Raise its `temperature`" in log.text
    log.clear()
    pipeline, support, query = problem("none/paddle(temperature=0.1,lam=200)", (1, 1), 8)
    pipeline.problem_scores(support[0], np.arange(2), query[0])
    assert "all the queries in one class. Raise" in log.text
