"""argsort of keys that agree in most of their bits."""

import numpy as np
import pytest
from checks import assert_same

import plait


def clusters(length):
    random = np.random.default_rng(0)
    small = random.integers(0, 1000, length)
    ends = np.iinfo("int64")
    yield np.where(np.arange(length) == 5, ends.min, small)
    yield np.where(small % 2 == 0, ends.min + small, ends.max - small)
    yield random.integers(-1, 2, length) << 62 | small % 3 << 30 | small
    yield (small - 500).astype("uint64")
    yield np.where(small == 0, -np.inf, 1 + small * 2.0**-52)
    yield random.choice([np.nan, np.inf, 0.0, -0.0, 5e-324, -5e-324, -1e308], length)
    yield np.full(length, 0.1)


@pytest.mark.parametrize("length", [300, 5000, 140_000])
def test_keys_that_nearly_tie_are_sorted_stably(length):
    for a in clusters(length):
        x = plait.asarray(a, device="cpu")
        expected = np.argsort(a, stable=True)
        assert_same(plait.argsort(x), expected)
        backwards = length - 1 - np.argsort(a[::-1], stable=True)[::-1]
        assert_same(plait.argsort(x, descending=True), backwards)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "float16", "uint32", "float32", "float64"]
)
@pytest.mark.parametrize("length", [2, 10, 11, 12, 13, 40, 41, 200, 201, 32768, 32769])
def test_the_cpus_ways_agree_on_both_sides_of_their_limits(dtype, length):
    random = np.random.default_rng(length)
    x = random.integers(-3000, 3000, (max(2, 700 // length), length)).astype(dtype)
    if x.dtype.kind == "f":
        x[0] = random.choice([np.nan, -np.inf, -0.0, 0.0, 1e-7, np.inf], length)
    ours = plait.asarray(x, device="cpu")
    np.testing.assert_array_equal(plait.argsort(ours), np.argsort(x, stable=True))
    np.testing.assert_array_equal(plait.sort(ours), np.sort(x, stable=True))
    np.testing.assert_array_equal(
        plait.sort(ours, descending=True), np.sort(x, stable=True)[:, ::-1]
    )
