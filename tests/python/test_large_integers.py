"""Integers are compared and subtracted before they are rounded."""

import itertools
import operator

import numpy as np
import pytest
from checks import assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")

STEPS = np.array([0, 3, 10, 11, 40, 47])
OTHER = np.array([1, 0.5, 4, 2, 8, 3], np.float32)
STARTS = [
    ("int32", 1_700_000_000),
    ("int32", -(2**31)),
    ("uint32", 2**32 - 50),
    ("int64", 1_700_000_000),
    ("int64", 1_700_000_000_000_000_001),
    ("uint64", 2**64 - 50),
]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize(("dtype", "start"), STARTS)
@pytest.mark.parametrize(
    "expression",
    [
        "xp.std(t), xp.var(t, ddof=1), xp.nanstd(t), xp.nanvar(t.reshape(2, 3), 1)",
        "xp.gradient(t), xp.gradient(t[::-1], edge_order=2), xp.gradient(y, t[::-1])",
        "xp.cov(t), xp.cov(t, y), xp.corrcoef(t.reshape(2, 3)), xp.corrcoef(y, t)",
        "xp.interp(t, t[::2], y[::2]), xp.interp(start + 5, t, y)",
    ],
)
def test_an_offset_changes_nothing(expression, dtype, start):
    expected = eval(expression, {"xp": np, "t": STEPS, "y": OTHER.astype(float), "start": 0})
    t = plait.asarray([start + step for step in STEPS.tolist()], dtype)
    found = eval(expression, {"xp": plait, "t": t, "y": plait.asarray(OTHER), "start": start})
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dtype == plait.float32
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=2e-6, atol=1e-7)


@pytest.mark.parametrize(
    "expression",
    [
        "xp.mean(s), xp.nanmean(s), xp.median(s), xp.quantile(s, 0.5, method='midpoint')",
        "xp.std(ends), xp.gradient(ends), xp.median(ends), xp.interp(0, ends, [0, 1])",
        "xp.diff(t, prepend=np.nan), xp.diff(t, 2, append=1700000050.5)",
        "xp.interp([1700000005.5], t, y), xp.interp(0.5, [0, 1], s)",
        "xp.gradient(y, [1.7e9 + i for i in range(6)])",
    ],
)
def test_only_the_result_is_rounded(expression):
    data = {
        "s": np.array([-(2**30), 2**30 + 3]),
        "t": 1_700_000_000 + STEPS,
        "y": OTHER,
        "ends": np.array([-3 * 2**61, 2**63 - 1]),
    }
    expected = eval(expression, {"xp": np, "np": np} | {k: v * 1.0 for k, v in data.items()})
    tensors = {name: plait.asarray(array) for name, array in data.items()}
    found = eval(expression, {"xp": plait, "np": np} | tensors)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dtype == plait.float32
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=3e-7)


def near_the_limits(dtype):
    info = np.iinfo(dtype)
    marks = [0, 2049, 2**24, 2**31, 2**53, 2**63, -(2**24), info.min, info.max]
    return sorted({n + i for n in marks for i in (-1, 0, 1) if info.min <= n + i <= info.max})


REALS = [-np.inf, -(2.0**63), -(2.0**24), -0.5, 0.0, 2048.0, 2.0**24, 2.0**24 + 0.5, 2.0**31]
REALS += [2.0**32, 2.0**53, 2.0**63, 2.0**64, np.inf, np.nan]


@pytest.mark.parametrize("dtype", ["int16", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("real", ["float16", "float32", "float64"])
def test_integers_and_floats_compare_as_in_python(dtype, real):
    whole = near_the_limits(dtype)
    x, y = plait.asarray(whole, dtype)[:, None], plait.asarray(REALS, real)
    floats = y.tolist()
    for compare in COMPARISONS:
        assert compare(x, y).tolist() == [[compare(i, f) for f in floats] for i in whole]
        assert compare(y, x).tolist() == [[compare(f, i) for f in floats] for i in whole]
    assert plait.isin(x[:, 0], y).tolist() == [i in floats for i in whole]
    assert plait.isin(y, x).tolist() == [f in whole for f in floats]
    assert plait.searchsorted(y, x[:, 0]).tolist() == [sum(f < i for f in floats) for i in whole]
    after = [sum(not i > f for i in whole) for f in floats]
    assert plait.searchsorted(x[:, 0], y, "right").tolist() == after


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "uint64"])
def test_integers_and_numbers_compare_as_in_python(dtype):
    whole = near_the_limits(dtype)
    x = plait.asarray(whole, dtype)
    numbers = [*REALS, 2**64, -(2**63) - 1]
    for compare, number in itertools.product(COMPARISONS, numbers):
        assert compare(x, number).tolist() == [compare(i, number) for i in whole]
    for number in numbers:
        assert plait.less(number, x).tolist() == [number < i for i in whole]
    assert (x == 2**24 + 0j).tolist() == [i == 2**24 for i in whole]
    assert (x != plait.asarray(2**24 + 0j)).tolist() == [i != 2**24 for i in whole]


def test_signed_and_unsigned_integers_are_searched_exactly():
    signed, natural = near_the_limits("int64"), near_the_limits("uint64")
    pairs = [(signed, plait.asarray(signed)), (natural, plait.asarray(natural))]
    for (table, x), (keys, y) in itertools.permutations(pairs):
        assert plait.searchsorted(x, y).tolist() == [sum(i < k for i in table) for k in keys]
        assert plait.isin(y, x).tolist() == [k in table for k in keys]


def test_closeness_sees_every_digit():
    t = plait.asarray([2**60, 2**60 + 1, 2**60 + 3])
    for other in [2**60, 2.0**60, plait.asarray(2.0**60), plait.asarray(2**60, "uint64")]:
        assert plait.isclose(t, other, rtol=0, atol=1).tolist() == [True, True, False]
        assert plait.isclose(other, t, rtol=0, atol=0).tolist() == [True, False, False]


@pytest.mark.parametrize("bins", [4, [1.7e9 + 0.5, 1.7e9 + 10.5, 1.7e9 + 47]])
def test_timestamps_fall_in_numpys_bins(bins):
    t = 1_700_000_000 + STEPS
    for weights in [None, OTHER]:
        found = plait.histogram(plait.asarray(t), bins, weights=weights)
        for ours, theirs in zip(found, np.histogram(t, bins, weights=weights), strict=True):
            assert_same(ours, theirs)


def test_a_histogram_counts_integers_beyond_its_rounded_edges():
    t = plait.asarray([2**60 - 1, 2**61 + 1])
    assert plait.histogram(t, 2)[0].tolist() == [1, 1]
    assert plait.histogram(t, 2, weights=[3, 4])[0].tolist() == [3, 4]


@pytest.mark.parametrize("formula", ["t - 1.7e9", "-1.7e9 + t", "t % 60.0", "t // 1e3 - 1.7e6"])
def test_integers_beside_a_float_are_rounded_only_in_the_result(formula):
    times = 1_700_000_000 + np.arange(995, 1005)
    found = eval(formula, {"t": plait.asarray(times)})
    assert found.dtype == plait.float32
    assert found.tolist() == eval(formula, {"t": times}).tolist()


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_wide_integers_are_divided_by_one_number_exactly(dtype):
    limits = np.iinfo(dtype)
    drawn = np.random.default_rng(0).integers(limits.min, limits.max, 200, dtype)
    for divisor in [1, 2, 3, 7, 100, 2**32, 2**32 + 1, 2**62 + 1, limits.max - 1, limits.max]:
        whole = drawn // divisor * divisor
        a = np.concat([drawn, whole, whole - 1, np.array([limits.min, limits.max, 0], dtype)])
        assert (plait.asarray(a, device="cpu") // divisor).tolist() == (a // divisor).tolist()
