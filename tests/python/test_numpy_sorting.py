"""Sorting, searching and sets, beside NumPy's."""

import pytest
from numpy_lines import check, check_each_dtype, check_gradient, check_laziness, rows

pytestmark = pytest.mark.usefixtures("device")


@rows("""
    np.sort(x), np.argsort(x, 0, stable=True), np.lexsort([x, y]), np.sort_complex(x)
    np.searchsorted(np.sort(x, None), y), np.searchsorted(np.sort(x[0]), x, "right")
    np.digitize(x, np.sort(y[0])), np.partition(x, 2)[:, 2]
    np.unique(x), np.unique_all(x), np.unique(np.concatenate([x, y, x]), True, True, True, 0)
    np.isin(x, y[0]), np.intersect1d(x, x[1:], return_indices=True), np.union1d(x, y)
    np.setdiff1d(x, x[0]), np.setxor1d(x[:2], x[1:])
""")
def test_every_dtype(line):
    check_each_dtype(line)


@rows("""
    np.sort(cube, 1), np.sort(m, None), np.sort(odd), np.sort(none), np.sort([2, 1], kind="heap")
    np.argsort(odd, kind="stable"), np.argsort(m, None), np.argsort(point), m.T.argsort(0)
    s = np.sort(odd_z); s.real.copy(), s.imag.copy(), np.argsort(odd_z, stable=True)
    m.sort(0); cube.T.sort(); v[::-1].sort()
    np.lexsort(ints // 4), np.lexsort((ints, mask), 0), np.lexsort(v), np.lexsort([odd])
    np.partition(v, [1, -2])[[1, -2]], np.partition(m, 5, None)[5], np.partition(none, 1)
    np.argpartition(m, 1, 0)[1], m.partition(range(4)), v.argpartition(3)[3]
    np.searchsorted(np.sort(odd), odd), np.sort(odd).searchsorted(odd, "right")
    [np.searchsorted(np.sort(odd_z), odd_z, side) for side in ("left", "right")]
    np.searchsorted(v, m, sorter=np.argsort(v))
    np.searchsorted([1, 2], 1.5), np.searchsorted([], v), np.sort(v).searchsorted(0.1)
    np.searchsorted(np.sort(v), v[2]), np.arange(5).searchsorted(3), np.arange(5).searchsorted(2.5)
    np.argsort([0.0, -0.0, 0.0], stable=True), np.lexsort([[2, 1, 0], [-0.0, 0.0, -0.0]])
    np.digitize(ints, [-3, 0, 0, 4], True), np.digitize(ints, [4, 0, -3]), np.digitize(1, [0, 2])
    np.digitize(ints, [4, 0, -3], True), np.digitize(odd, [0, 1]), np.digitize(v, [])
""")
def test_sorting(line):
    check(line)


@rows("""
    np.unique(ints, True), np.unique(ints, False, True), np.unique(ints, return_counts=True)
    np.unique(odd, True, True, True), np.unique(odd, equal_nan=False), np.unique(odd)
    np.unique(odd_z, True, True, True), np.unique(odd_z, True, True, True, equal_nan=False)
    np.unique(none, True, True, True), np.unique(point, True, True), np.unique(odd, axis=0)
    np.unique(cube > 1, True, True, True, -1), np.unique(mask, axis=1)
    np.unique(ints[:, :1], axis=0), np.unique(none, axis=0), np.unique(none, True, True, True, 1)
    np.unique([[nan, 2], [nan, 1], [0, nan], [nan, 1], [0, 0]], True, True, True, 0)
    np.unique_counts(odd), np.unique_inverse(odd), np.sort(np.unique_values(odd))
    np.sort(np.unique(ints, sorted=False))
    np.isin(ints, small, invert=True), np.isin(odd, odd), np.isin(1, [1]), np.isin(m, [])
    np.isin(ints, 3, kind="table"), np.isin(ints, [1.0, 2.5], kind="sort"), np.isin(mask, [2, 1])
    np.intersect1d(ints, small), np.intersect1d(odd, odd), np.intersect1d(v, v[2:], True, True)
    np.union1d(odd, ints), np.setdiff1d(v, v[:2], True)
    np.setxor1d(odd, [1, 7]), np.setxor1d([], [])
""")
def test_sets(line):
    check(line)


@rows("""
    np.sort(point)
    np.sort(m, 2)
    np.sort(v, kind="other")
    np.sort(v, kind="stable", stable=True)
    np.argsort(v, order="field")
    np.lexsort([])
    np.lexsort([v, picks])
    np.partition(v, 7)
    np.partition(v, 1.0)
    np.argpartition(v, 1, kind="other")
    np.searchsorted(m, 1)
    np.searchsorted(v, 1, "middle")
    np.searchsorted(v, 1, sorter=picks)
    np.searchsorted(v, 1, sorter=v)
    np.digitize(v, [0, 2, 1])
    np.digitize(z, [0])
    np.unique(m, axis=2)
    np.isin(v, v, kind="table")
""")
def test_errors_are_numpys(line):
    check(line, fails=True)


@rows("""
    np.sort(v) * np.arange(7) + np.unique(v)
""")
def test_gradients(line):
    check_gradient(line)


@rows("""
    np.sort(m), np.argsort(z), np.lexsort(m), np.partition(v, 2)
    np.searchsorted(v, m), np.isin(m, v)
""")
def test_nothing_is_read(line):
    check_laziness(line)
