"""Gradients of factorisations at equal or zero values are right, or are NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plait
from plait import linalg

WEIGHTS = np.array([[1.0, 2, 3], [2, 5, 7], [3, 7, 4]])
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q

pytestmark = pytest.mark.usefixtures("sampled_device")


def slope(function, x):
    return np.asarray(plait.grad(lambda t: plait.real(function(t)).sum())(plait.asarray(x)))


def assert_like_differences(function, x, hermitian=False):
    expected = np.zeros_like(x)
    for place in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[place] = 1e-6
        step = (step + step.T) / 2 if hermitian else step
        after, before = (function(plait.asarray(y)) for y in (x + step, x - step))
        expected[place] = float(plait.real(after - before).sum()) / 2e-6
    assert_allclose(slope(function, x), expected, atol=1e-5, equal_nan=False)


def turned(*values):
    return TURN * values @ TURN.T


def through_svd(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u * s @ vh


def through_eigh(a):
    values, vectors = linalg.eigh(a)
    return vectors * values @ plait.conj(vectors).mT


def through_eig(a):
    values, vectors = linalg.eig(a)
    return vectors * values @ linalg.inv(vectors)


def through_qr(a):
    return plait.matmul(*linalg.qr(a))


@pytest.mark.parametrize("rebuilt", [through_svd, through_eigh, through_eig, through_qr])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("values", [(2, 2, 5), (0, 0, 5), (0, 1, 5), (1, 1, 1), (0, 0, 0)])
def test_a_rebuilt_matrix_has_no_wrong_gradient(rebuilt, dtype, values):
    for a in [np.diag(values), turned(*values)]:
        found = slope(lambda t: rebuilt(t) * WEIGHTS.astype(dtype), a.astype(dtype))
        assert_allclose(np.where(np.isnan(found), WEIGHTS, found), WEIGHTS, atol=1e-3)


def test_what_has_no_known_gradient_gives_nan():
    def logarithm(a):
        values, vectors = linalg.eigh(a)
        return vectors * plait.log(values) @ vectors.mT

    assert np.isnan(slope(logarithm, np.eye(3))).all()
    assert np.isnan(slope(lambda a: linalg.eigh(a)[1][:, 0], turned(2, 2, 5))).all()
    assert np.isnan(slope(through_svd, np.array([[1.0, 0], [0, 0], [0, 0]]))).any()
    assert np.isnan(slope(lambda a: linalg.eigvals(a) ** 2, np.array([[1.0, 1], [0, 1]]))).all()
    # This depends on the vector's phase.
    assert np.isnan(slope(lambda a: linalg.eigh(a)[1], np.array([[1, 1j], [-1j, 3]]))).all()


@pytest.mark.parametrize("values", [(2, 2, 5), (0, 0, 5)])
@pytest.mark.parametrize("is_turned", [False, True])
def test_equal_values_do_not_spoil_what_leaves_them_out(values, is_turned):
    a = turned(*values) if is_turned else np.diag(values).astype(float)

    def of_eigh(t):
        found, vectors = linalg.eigh(t)
        return found[2] * plait.outer(vectors[:, 2], vectors[:, 2]) * WEIGHTS

    def of_svd(t):
        u, s, vh = linalg.svd(t)
        return s[0] * plait.outer(u[:3, 0], vh[0]) * WEIGHTS

    def of_eig(t):
        found, vectors = linalg.eig(t)
        return abs(vectors[:, plait.argmax(abs(found))]) ** 2 * WEIGHTS[0]

    assert_like_differences(of_eigh, a, hermitian=True)
    assert_like_differences(of_svd, a)
    assert_like_differences(of_svd, np.r_[a, a])
    assert_like_differences(of_eig, a)
    assert_like_differences(lambda t: plait.exp(linalg.eigvalsh(t)), a, hermitian=True)
    assert_like_differences(lambda t: linalg.eigvals(t) ** 2, a)
    assert_like_differences(lambda t: linalg.svdvals(t) ** 2, a)
    assert_like_differences(lambda t: linalg.matrix_norm(t, ord=2), a)


def test_projectors_and_polar_factors_have_gradients_at_equal_values():
    def projector(t):
        vectors = linalg.eigh(t).eigenvectors[:, :2]
        return vectors @ vectors.mT * WEIGHTS

    def polar(t):
        u, _, vh = linalg.svd(t)
        return u @ vh * np.triu(WEIGHTS)

    assert_like_differences(projector, turned(2, 2, 5), hermitian=True)
    assert_like_differences(polar, TURN)


def test_an_unused_matrix_of_a_batch_gets_no_gradient():
    batch = np.stack([turned(1, 2, 5), np.zeros((3, 3))])
    for function in [linalg.svd, linalg.eigh, linalg.eig, linalg.qr]:
        found = slope(lambda t, f=function: sum((abs(x[0]) ** 3).sum() for x in f(t)), batch)
        assert np.isfinite(found).all() and found[0].any() and not found[1].any()


def test_ties_share_a_gradient_and_zeros_get_none():
    assert_allclose(slope(lambda t: linalg.eigvalsh(t)[-1], np.eye(2)), np.eye(2) / 2, atol=1e-15)
    assert_allclose(slope(lambda t: linalg.norm(t, 2), np.eye(2)), np.eye(2) / 2, atol=1e-15)
    assert_allclose(
        slope(lambda t: linalg.norm(t, "nuc"), np.diag([3.0, 0])), np.diag([1, 0]), atol=1e-15
    )
    assert not slope(lambda t: linalg.norm(t, 2), np.zeros((2, 3))).any()


def test_qr_has_a_gradient_before_its_first_dependent_column():
    def leading(t):
        q, r = linalg.qr(t)
        return q[:, 0] * WEIGHTS[0] + r[0] * WEIGHTS[1]

    assert_like_differences(leading, np.array([[1.0, 2, 1], [2, 4, 0], [2, 4, 5]]))
    assert_like_differences(leading, np.array([[1.0, 0, 1], [2, 0, 0], [2, 0, 5]]))


def test_pinv_and_lstsq_have_gradients_at_equal_and_left_out_values():
    assert_like_differences(lambda t: linalg.pinv(t) * WEIGHTS, TURN)
    assert_like_differences(lambda t: linalg.lstsq(t, WEIGHTS[0]).solution, np.eye(3)[:, :2].copy())
    assert_like_differences(lambda t: linalg.pinv(t, rtol=0.3) * WEIGHTS, turned(1, 4, 5))


def rebuilt_by_svd(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return (u * s) @ vh


def logarithm_by(factorise):
    def logarithm(a):
        w, v = factorise(a)
        return (v * plait.log(w)) @ v.T

    return logarithm


@pytest.mark.parametrize(
    ("function", "matrix", "element"),
    [
        (logarithm_by(linalg.eigh), np.eye(3), (0, 1)),
        (logarithm_by(linalg.eigh), np.diag([1.0, 1, 5]), (1, 0)),
        (logarithm_by(linalg.eig), np.eye(3), (0, 1)),
        (rebuilt_by_svd, np.zeros((3, 3)), (0, 1)),
        (rebuilt_by_svd, np.eye(3, 2) * [2, 0], (2, 1)),
        (rebuilt_by_svd, np.eye(2, 3) * [2, 0, 0], (1, 2)),
    ],
)
def test_equal_values_in_use_do_not_pass_for_unused(function, matrix, element):
    assert np.isnan(slope(lambda a: function(a)[element], matrix)).any()


@pytest.mark.parametrize("full", [False, True])
def test_vectors_that_are_chosen_for_a_gradient_still_factorise(full):
    a = np.eye(5, 4) * [2, 2, 0, 0]
    u, s, vh = (
        np.asarray(x.detach())
        for x in linalg.svd(plait.asarray(a, requires_grad=True), full_matrices=full)
    )
    assert_allclose(u[:, :4] * s @ vh, a, atol=1e-14)
    assert_allclose(u.T @ u, np.eye(u.shape[1]), atol=1e-14)
