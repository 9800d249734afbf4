import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hubless.analyze.tasks.folds import Folds
from hubless.data.features.featureset import Split


@given(st.lists(st.integers(1, 7), min_size=2, max_size=5), st.sampled_from([None, 2, 5]))
def test_each_example_is_left_out_once_with_its_group_and_no_class_goes_missing(sizes, count):
    rng = np.random.default_rng(0)
    examples = Split(
        np.zeros((sum(sizes), 1)), rng.permutation(np.repeat(range(len(sizes)), sizes))
    )
    groups = np.arange(len(examples))
    groups[examples.codes == 0] //= 4  # the first class has copies
    groups[examples.codes != 0] += len(examples)
    folds = Folds(examples, groups, count)
    left_out = []
    for shape, numbers in folds.groups():
        task = folds.tasks(numbers)
        assert task.shape == shape
        assert (
            examples.codes[task.support[0]].tolist()
            == np.repeat(range(len(sizes)), task.shots).tolist()
        )
        assert not set(groups[task.support[0]]) & set(groups[task.query[0]])
        left_out += task.query[0].tolist()
    testable = [len(set(groups[examples.codes == code])) > 1 for code in examples.codes]
    assert sorted(left_out) == np.flatnonzero(testable).tolist()
