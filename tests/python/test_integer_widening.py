"""A narrow integer keeps its sign when its cast to 64 bits is fused with what follows."""

import numpy as np
import pytest
from checks import assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")

FORMULAS = [
    lambda xp, x, y: abs(x),
    lambda xp, x, y: abs(-x) + abs(x * 3),
    lambda xp, x, y: xp.where(x < 0, x + 2**40, x),
    lambda xp, x, y: xp.where(x >= 0, y, x),
    lambda xp, x, y: xp.maximum(x, y) - xp.minimum(x, 0),
    lambda xp, x, y: xp.sign(x) * (x >> 40),
    lambda xp, x, y: x // y + x % y,
    lambda xp, x, y: y // x + y % x,
    lambda xp, x, y: abs(x).max() + x.min() + x.sum(),
    lambda xp, x, y: x.astype(xp.uint64) >> 1,
    lambda xp, x, y: abs(x).astype(xp.float32),
]


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_widened_integers_keep_their_signs(dtype):
    x = np.array([-1, 6, -100, np.iinfo(dtype).min, np.iinfo(dtype).max, 5, -7], dtype)
    y = np.array([3, -2, 7, -5, 2**40, -(2**35), 2])
    for formula in FORMULAS:
        found = formula(plait, plait.asarray(x).astype(plait.int64), plait.asarray(y))
        assert_same(found, formula(np, x.astype(np.int64), y))


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_narrow_negative_indices_count_from_the_end(dtype):
    picks = plait.asarray(np.array([-1, 1, -3], dtype))
    x = plait.arange(5)
    assert_same(x[picks], [4, 1, 2])
    assert_same(plait.take_along_axis(x, picks, axis=0), [4, 1, 2])
    x[picks] = 9
    assert_same(x, [0, 9, 9, 3, 9])
