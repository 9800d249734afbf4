import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from support import blobs, normalized

from hubless.analyze import fit, predict
from hubless.analyze import sklearn as estimators
from hubless.analyze.methods.kinds import SplitNorm
from hubless.analyze.methods.norms import NORMS
from hubless.analyze.sklearn import CL2N, L2N, ZN, FewShotClassifier, Power, Whiten

TRANSFORMERS = [name for name in estimators.__all__ if name != "FewShotClassifier"]


@pytest.mark.parametrize(
    "name", [*TRANSFORMERS, pytest.param("FewShotClassifier", marks=pytest.mark.slow)]
)
def test_scikit_learns_own_checks(name):
    results = check_estimator(getattr(estimators, name)(), on_skip=None)
    assert len(results) > 40


def test_each_whole_split_normalization_has_a_transformer_with_its_defaults():
    theirs = {name for name, kind in NORMS.items() if issubclass(kind, SplitNorm)} - {"none"}
    ours = {e._name: e.get_params() for e in (getattr(estimators, n)() for n in TRANSFORMERS)}
    assert ours == {name: NORMS[name]().settings for name in theirs}


def test_transformers_learn_from_what_they_were_fitted_on():
    (train, _), (test, _) = blobs(seed=1), blobs()
    for kind, norm in ((L2N, "l2"), (ZN, "zn"), (CL2N, "cl2n")):
        expected = normalized(test, norm, train.mean(0, dtype=float))
        np.testing.assert_allclose(kind().fit(train).transform(test), expected, atol=1e-12)


def test_a_row_of_zeros_is_reported(log):
    np.testing.assert_array_equal(L2N().fit_transform([[0, 0], [3, 4]]), [[0, 0], [0.6, 0.8]])
    assert "Rows 0 have no direction" in log.text


def test_the_classifier_answers_as_predict_does():
    x, codes = blobs(classes=4, size=12)
    names, known = np.array([*"dbca"])[codes], np.arange(48) % 12 < 2 + 2 * codes
    model = FewShotClassifier().fit(x[known], names[known])
    table = predict(fit(x[known], names[known]), x[~known])
    assert model.predict(x[~known]).tolist() == table.label.tolist()
    np.testing.assert_allclose(model.predict_proba(x[~known]).max(1), table.probability, atol=1e-4)


def test_in_a_pipeline_under_a_grid_search():
    x, y = blobs(classes=3, size=8, spread=2)
    steps = make_pipeline(Power(), Whiten(), FewShotClassifier(norm="none", classifier="ridge"))
    search = GridSearchCV(steps, {"power__beta": [0.5, 1]}, cv=2, error_score="raise").fit(x, y)
    assert search.best_score_ > 0.8
