"""`where` of a comparison has the same values whether or not the comparison is stored."""

import operator

import numpy as np
import pytest

import plait

pytestmark = pytest.mark.usefixtures("device")

VALUES = [np.nan, -np.inf, -1.5, -0.0, 0.0, 1.5, np.inf]


@pytest.mark.parametrize("compare", [operator.eq, operator.ne, operator.lt, operator.ge])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_one_comparison_makes_choices_on_both_sides_of_a_sum(compare, dtype):
    random = np.random.default_rng(0)
    a, b = random.choice(VALUES, (2, 37, 45)).astype(dtype)
    c = random.integers(-4, 5, (37, 45)).astype(dtype)

    def formula(xp, a, b, c):
        holds = compare(a, b)
        total = xp.sum(xp.where(holds, c, 1), axis=1, keepdims=True)
        return xp.where(holds, total, b), xp.where(compare(a, total), -0.0, c)

    results = formula(plait, *map(plait.asarray, (a, b, c)))
    plait.eval(*results)
    for found, expected in zip(map(np.asarray, results), formula(np, a, b, c), strict=True):
        np.testing.assert_array_equal(found, expected)
        np.testing.assert_array_equal(np.signbit(found), np.signbit(expected))
