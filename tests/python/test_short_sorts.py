"""Many short rows, which the CPU sorts side by side."""

import numpy as np
import pytest
from checks import assert_same

import plait


def rows_of(dtype, shape):
    """They have ties, the dtype's extremes, and neighbours that differ only in their last bits."""
    random = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        close = 1 + np.finfo(dtype).eps * np.arange(9)
        pool = np.array([*close, *-close, 0.0, -0.0, np.inf, -np.inf, np.nan, 7, -1e30], dtype)
    else:
        limits = np.iinfo(dtype)
        pool = np.array([limits.min, limits.max, limits.max - 1, *range(20)], dtype)
    rows = random.choice(pool, shape)
    rows[::3] = random.integers(0, 1000, rows[::3].shape)
    return rows


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64"])
@pytest.mark.parametrize("shape", [(6, 2), (17, 3), (40, 31), (700, 100), (9, 255), (33, 256)])
def test_short_rows_sort_stably(shape, dtype):
    a = rows_of(dtype, shape)
    x = plait.asarray(a, device="cpu")
    assert_same(plait.sort(x), np.sort(a))
    assert_same(plait.sort(x, descending=True), np.sort(a)[:, ::-1])
    assert_same(plait.argsort(x), np.argsort(a, stable=True))
    backwards = shape[1] - 1 - np.argsort(a[:, ::-1], stable=True)[:, ::-1]
    assert_same(plait.argsort(x, descending=True), backwards)
