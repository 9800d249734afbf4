"""The tuner alone, on candidates that are names with made-up marks."""

import numpy as np
import pytest

from hubless.analyze.methods.base import Unsuitable
from hubless.analyze.tuning import Tuner
from hubless.common.errors import InputError


def tuner_of(marks, **options):
    def score(name):
        if isinstance(marks[name], Exception):
            raise marks[name]
        return np.array(marks[name])

    return Tuner(score, key=str.lower, **options)


def test_the_highest_marks_win_and_the_first_wins_a_tie():
    tuner = tuner_of({"a": [1, 0, 0], "b": [0, 1, 1], "c": [1, 1, 0]})
    assert tuner.best("abc") == tuner.winner == "b"


def test_the_best_of_some_need_not_be_the_winner():
    tuner = tuner_of({"a": [3], "b": [1], "c": [2]})
    tuner.enter("a")
    assert (tuner.best("bc"), tuner.winner) == ("c", "a")


def test_a_candidate_is_scored_once_however_it_is_written():
    tuner = tuner_of({"a": [1], "A": RuntimeError("scored again")})
    tuner.best("aAa")
    assert tuner.tried == 1


@pytest.mark.parametrize(("rival", "expected"), [([0.1, 0, 0], "first"), ([0.1, 0.1, 0], "rival")])
def test_a_cautious_choice_needs_a_lead_of_over_a_standard_error(rival, expected):
    marks = {"first": [0, 0, 0], "rival": rival}
    assert tuner_of(marks).best(marks, cautious=True) == expected


def test_only_a_hopeless_candidate_is_dropped_early():
    marks = {"good": [5] * 10, "hopeless": [1, 2] * 5, "close": [3, 6] * 5}
    parts_scored = []

    def score(name):
        for _ in range(3):
            parts_scored.append(name)
            yield np.array(marks[name])

    assert Tuner(score, key=str).best(marks) == "good"
    assert [parts_scored.count(name) for name in marks] == [3, 1, 3]


def test_an_unsuitable_candidate_is_passed_over():
    tuner = tuner_of({"a": Unsuitable("no"), "b": [0]})
    assert (tuner.best("ab"), tuner.tried) == ("b", 1)


def test_the_first_refusal_is_raised_if_nothing_can_be_run():
    with pytest.raises(Unsuitable, match="first"):
        tuner_of({"a": Unsuitable("first"), "b": Unsuitable("second")}).best("ab")


def test_other_mistakes_stop_the_choice_unless_they_are_passed_over():
    marks = {"a": InputError("bad row"), "b": [0]}
    with pytest.raises(InputError, match="bad row"):
        tuner_of(marks).best("ab")
    assert tuner_of(marks, passed_over=InputError).best("ab") == "b"


def test_a_lead_is_measured_in_standard_errors():
    marks = {"first": [0, 0, 0, 1], "rival": [1, 1, 1, 1]}  # a lead of √3 of them
    tuner = tuner_of(marks)
    tuner.best(marks)
    assert tuner.clearly_leads("rival", "first")
    assert not tuner.clearly_leads("rival", "first", errors=2)
