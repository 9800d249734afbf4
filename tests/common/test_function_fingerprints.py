"""The fingerprint of a user's function."""

import functools

import numpy as np

from hubless.common.usercode import function_fingerprint


def test_a_functions_fingerprint_follows_what_it_computes():
    def scaled(factor, notes):
        def function(x):
            notes.append(x)
            return x * factor

        return function

    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        def __call__(self, x):
            return x * self.factor

    makers = [lambda n: scaled(n, []), lambda n: functools.partial(np.multiply, n), Scaler]
    makers += [lambda n: scaled(np.full(2, n), []), lambda n: Scaler(n).__call__]
    makers += [lambda n: scaled([1, n], []), lambda n: scaled({"k": n}, [])]
    for make in makers:
        a, again, b = (function_fingerprint(make(n)) for n in (2, 2, 3))
        assert a == again != b
    assert function_fingerprint(scaled(2, [np.ones(1)])) == function_fingerprint(scaled(2, []))
