"""Norms, determinants and least squares on numbers that are very large, small or unequal."""

import math
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait
from plait import linalg

pytestmark = pytest.mark.usefixtures("device")

YEARS = np.arange(1950, 2021)


def slope(function, x):
    return np.asarray(plait.grad(lambda t: function(t).sum())(plait.asarray(x)))


@pytest.mark.parametrize("order", [2, 3, 200, 0.5, -0.25, -1, -2])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_a_norm_and_its_gradient_at_any_scale(dtype, order):
    unit = np.array([3, -4j, 1 + 2j] if "complex" in dtype else [3, -4, 2])
    scales = float(np.finfo(dtype).max) ** np.array([[-0.9], [-0.55], [0], [0.55], [0.9]])
    x = (unit * scales).astype(dtype)
    norm = np.linalg.norm(unit / 4, order) * 4
    gradient = np.sign(unit) * (abs(unit) / norm) ** (order - 1)

    def function(t):
        return linalg.vector_norm(t, axis=1, ord=order)

    assert_allclose(function(x), norm * scales[:, 0], rtol=1e-5)
    assert_allclose(slope(function, x), [gradient] * 5, rtol=1e-4, atol=1e-12)


def test_norms_at_the_ends_of_the_range():
    assert linalg.vector_norm(np.array([5.0, 12.0])) == 13
    assert linalg.matrix_norm(plait.full((2, 2), 2.0**100, dtype="bfloat16")) == 2.0**101
    wide = np.float32([1e30, 1e-30])
    assert_allclose(linalg.vector_norm(wide, ord=0.05), 1e30 * 1.001**20, rtol=1e-4)
    special = np.array([[np.inf, 1], [np.nan, 1], [0, 0], [0, 2]])
    for order in [2, 3, 0.5]:
        assert_allclose(linalg.norm(special, order, 1), [np.inf, np.nan, 0, 2])
    assert_allclose(linalg.norm(special, -2, 1), [1, np.nan, 0, 0])
    # The norm itself overflows.
    assert_allclose(slope(linalg.vector_norm, np.float32([3e38] * 4)), [0.5] * 4, rtol=1e-6)


@pytest.mark.parametrize("order", [2, 3, 0.5])
def test_zeros_and_unused_rows_give_a_norm_no_gradient(order):
    x = np.float32([[0, 0], [0, 2], [np.inf, 1], [np.nan, 1]])
    found = slope(lambda t: linalg.vector_norm(t, axis=1, ord=order)[:2], x)
    assert_allclose(found, [[0, 0], [0, 1], [0, 0], [0, 0]], atol=1e-6)


@pytest.mark.parametrize("scale", [1, 1e25, 1e-25])
def test_the_second_derivative_of_a_norm(scale):
    found = slope(lambda t: plait.grad(linalg.vector_norm)(t)[0], np.float32([3, 4]) * scale)
    assert_allclose(found * scale, [16 / 125, -12 / 125], rtol=1e-5)


@pytest.mark.parametrize(("dtype", "far"), [("float32", 1e30), ("float64", 1e290)])
def test_a_determinant_and_its_gradient_at_any_scale(dtype, far):
    a = np.array([[2.0, 1, 0, 1], [1, 3, 1, 0], [1, 1, 4, 1], [0, 1, 2, 5]])
    scales = np.array([far, far, 1 / far, 1 / far])
    for factors in [scales, scales[::-1], scales[:, None], scales[::-1, None]]:
        x = (a * factors).astype(dtype)
        assert_allclose(linalg.det(x), np.linalg.det(a), rtol=1e-5)
        assert_allclose(linalg.slogdet(x).logabsdet, np.log(np.linalg.det(a)), rtol=1e-5)
        inverse = np.linalg.inv(a).T
        assert_allclose(slope(linalg.det, x) * factors, np.linalg.det(a) * inverse, atol=1e-3)
        assert_allclose(slope(lambda t: linalg.slogdet(t)[1], x) * factors, inverse, atol=1e-5)


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_cofactors_fit_where_the_determinant_does_not(size):
    x = np.float32([[2, 1], [1, 3]]) * size
    assert linalg.det(x) == (math.inf if size > 1 else 0)
    assert_allclose(slope(linalg.det, x), np.array([[3, -1], [-1, 2]]) * size, rtol=1e-5)


def test_determinants_whose_pivots_are_large():
    x = np.random.default_rng(5).normal(size=(30, 30)).astype("float32") * 1e4
    x[:, -1] = 0
    assert linalg.det(x) == 0
    assert_allclose(linalg.slogdet(np.float32([[1, 1], [-1, 1]]) * 3e38)[1], 177.88, rtol=1e-4)
    assert linalg.det(np.diag(np.complex64([2**30 * 1j] * 6 + [2**-30] * 6))) == -1
    assert linalg.det(plait.asarray([[1, 2], [2, 7]])) == 3


@pytest.mark.usefixtures("sampled_device")
def test_a_determinant_of_many_pivots():
    pivots = np.float32([1.4] * 400 + [0.72] * 400)
    expected = math.prod(Decimal(float(x)) for x in pivots)
    assert_allclose(linalg.det(np.diag(pivots)), float(expected), rtol=1e-4)
    singular = np.diag(np.float32([1e9] * 5 + [1e-9] * 4 + [0]))
    assert_allclose(slope(linalg.det, singular), np.diag([0] * 9 + [1e9]), rtol=1e-5)


def test_an_unused_matrix_does_not_spoil_the_gradient_of_a_determinant():
    x = np.float32([[[2, 0], [0, 4]], [[np.nan, 0], [0, 1]], [[1, 1], [1, 1]]])
    assert_array_equal(slope(lambda t: linalg.det(t)[0], x[:2]), [[[4, 0], [0, 2]], 0 * x[2]])
    found = slope(lambda t: linalg.slogdet(t).logabsdet[0], x)
    assert_array_equal(found, [[[0.5, 0], [0, 0.25]], 0 * x[2], 0 * x[2]])


@pytest.mark.usefixtures("sampled_device")
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "complex64"])
@pytest.mark.parametrize("years", [YEARS, YEARS[-4:], np.tile(YEARS, 300)], ids=len)
def test_a_line_through_years_keeps_its_intercept(dtype, years):
    design = np.vander(years, 2).astype(dtype)
    fit = linalg.lstsq(design, (3 * years - 5000).astype(dtype))
    assert_allclose(fit.solution, [3, -5000], rtol=1e-6)
    assert fit.solution.dtype == (plait.complex64 if "complex" in dtype else plait.float32)
    assert fit.rank == linalg.matrix_rank(design) == linalg.matrix_rank(design.T) == 2
    expected = np.linalg.pinv(design.astype("complex128"))
    assert_allclose(linalg.pinv(design), expected, rtol=1e-5, atol=1e-9)


@pytest.mark.usefixtures("sampled_device")
def test_a_parabola_and_unix_times_keep_every_term():
    fit = linalg.lstsq(np.vander(YEARS, 3).astype("float32"), np.float32((YEARS - 2000) ** 2))
    assert_allclose(fit.solution, [1, -4000, 4e6], rtol=1e-5)
    times = 1_700_000_001 + 86_400 * np.arange(30)
    assert_allclose(linalg.lstsq(np.vander(times, 2), 2 * times - 7000)[0], [2, -7000], rtol=1e-3)


@pytest.mark.usefixtures("sampled_device")
def test_columns_that_differ_only_by_rounding_are_dependent():
    design = np.c_[np.ones(71), YEARS, YEARS / 10].astype("float32")
    fit = linalg.lstsq(design, np.float32(1.01 * YEARS + 5))
    assert fit.rank == linalg.matrix_rank(design) == 2
    assert_allclose(fit.solution, [5, 1, 0.1], rtol=1e-3)
    left, right = np.random.default_rng(0).normal(size=(2, 200, 6, 3)).astype("float32")
    assert_array_equal(linalg.matrix_rank(left @ right.mT), [3] * 200)
