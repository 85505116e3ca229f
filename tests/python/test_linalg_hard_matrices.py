"""Factorisations of matrices with equal, zero or very unequal values, and of awkward shapes.

Most have more than 32 rows, which is a block of a GPU's own kernels.
"""

import numpy as np
import pytest
from checks import is_imitated, skip_unless_large
from numpy.testing import assert_allclose, assert_array_equal

import plait
from plait import linalg

N = 42
EPSILON = np.finfo("float32").eps


@pytest.fixture(autouse=True)
def _one_imitated_gpu(device):
    if is_imitated() and device != "vulkan":
        skip_unless_large("too slow to compile")


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, "float32")


def with_values(values):
    turn = np.linalg.qr(normal(N, N).astype("float64")).Q
    return turn * values @ turn.T


def tridiagonal(diagonal, beside):
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)


SYMMETRIC = {
    "zeros": np.zeros((N, N)),
    "ones": np.ones((N, N)),
    "exchange": np.eye(N)[::-1],
    "two values": with_values(np.arange(N) % 2),
    "cluster": with_values(1 + EPSILON * np.arange(N)),
    "decaying": with_values(0.5 ** np.arange(N)),
    "hilbert": 1 / (1 + np.add.outer(range(N), range(N))),
    "graded": with_values(np.arange(1, N + 1)) * np.outer(*[0.4 ** np.arange(N)] * 2),
    "second differences": tridiagonal([2] * N, [-1] * (N - 1)),
    "glued wilkinson": tridiagonal(
        np.tile(abs(np.arange(-10, 11)), 2), [1] * 20 + [1e-6] + [1] * 20
    ),
    "equal blocks": np.kron(np.eye(N // 3), [[2, 1, 0], [1, 2, 1], [0, 1, 2]]),
}
GENERAL = {
    **SYMMETRIC,
    "shift": np.eye(N, k=1),
    "nearly singular triangle": np.eye(N) - np.triu(np.ones((N, N)), 1),
    "zero columns": normal(N + 7, N) * (np.arange(N) % 3 > 0),
    "unequal columns": normal(N + 7, N) * 10.0 ** np.linspace(-18, 18, N),
    "tall of rank three": normal(3 * N, 3) @ normal(3, N),
    "row": normal(1, N),
}


def wide(factors):
    return [np.asarray(x).astype("float64") for x in factors]


def assert_small(error, beside=1.0):
    # cuSOLVER's rotations lose more digits.
    roundings = 2000 if plait.default_device().backend == "cuda" else 60
    assert np.abs(error).max() <= roundings * EPSILON * beside


def assert_orthonormal(columns):
    assert_small(columns.mT @ columns - np.eye(columns.shape[-1]))


def assert_qr_and_svd_hold(a):
    size = np.linalg.norm(a.astype("float64"), 2, (-2, -1)).max()
    q, r = wide(linalg.qr(a))
    assert_small(q @ r - a, size)
    u, s, vh = wide(linalg.svd(a, full_matrices=False))
    assert_small(u * s[..., None, :] @ vh - a, size)
    assert (s >= 0).all() and (np.diff(s) <= 0).all()
    for basis in [q, u, vh.mT]:
        assert_orthonormal(basis)


def assert_eigh_holds(a):
    values, vectors = wide(linalg.eigh(a))
    assert_small(a @ vectors - vectors * values[..., None, :], np.abs(values).max())
    assert_orthonormal(vectors)
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize("name", SYMMETRIC)
def test_eigh(name):
    assert_eigh_holds(SYMMETRIC[name].astype("float32"))


@pytest.mark.parametrize("name", GENERAL)
def test_qr_and_svd(name):
    assert_qr_and_svd_hold(GENERAL[name].astype("float32"))


@pytest.mark.parametrize("shape", [(70_000, 3), (500, 3, 3), (9, 20, 17), (400, 380)], ids=str)
def test_long_columns_crowds_and_large_matrices(shape):
    if is_imitated() and shape != (9, 20, 17):
        skip_unless_large("too slow")
    a = normal(*shape)
    assert_qr_and_svd_hold(a)
    gram = a.mT @ a / shape[-2] + np.eye(shape[-1], dtype="float32")
    assert_eigh_holds(gram)
    assert_allclose(linalg.cholesky(gram), np.linalg.cholesky(gram), atol=1e-5)
    assert_allclose(linalg.inv(gram[..., ::-1]), np.linalg.inv(gram[..., ::-1]), atol=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_qr_has_lapacks_signs_at_any_scale(scale):
    for a in [normal(N + 5, N), normal(5, N), np.triu(normal(N, N))]:
        assert_allclose(wide(linalg.qr(a * scale))[1] / scale, np.linalg.qr(a).R, atol=1e-4)


def test_a_diagonal_keeps_its_least_values(device):
    if device == "cuda":
        pytest.skip("cuSOLVER's iterations are accurate only beside the largest")
    values = np.float32([3, -1e-20, 0, 7e5, 0.1])
    assert_allclose(linalg.svdvals(np.diag(values)), np.sort(abs(values))[::-1], rtol=EPSILON)
    assert_allclose(linalg.eigvalsh(np.diag(values)), np.sort(values), rtol=EPSILON)
    assert_array_equal(linalg.svd(np.eye(N, dtype="float32")).U, np.eye(N))


def test_elimination_takes_the_largest_pivot():
    a, b = normal(3 * N, 3 * N), normal(3 * N, N)
    a[range(3 * N), range(3 * N)] = 1e-12
    [x] = wide([linalg.solve(a, b)])
    assert_small(a @ x - b, np.linalg.norm(a, 2) * abs(x).max())
    assert_allclose(linalg.slogdet(a), np.linalg.slogdet(a), rtol=1e-5)


@pytest.mark.parametrize("n", [1100, 4200])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_elimination_of_more_rows_than_a_block_has_threads(device, n, dtype):
    if dtype not in plait.device_info(device).dtypes:
        pytest.skip("the device lacks the dtype")
    if (is_imitated() or device == "cpu") and (n, dtype) != (1100, "float32"):
        skip_unless_large("too slow")
    a, b = normal(n, n).astype(dtype), normal(n).astype(dtype)
    if dtype == "complex128":
        a += 1j * a[::-1].T
    x = np.asarray(linalg.solve(a, b), "complex128")
    assert abs(a @ x - b).max() < 200 * n * np.finfo(dtype).eps * abs(x).max()


def test_a_fault_past_the_first_block_is_found():
    a = np.stack([np.eye(N, dtype="float32")] * 9)
    a[7, 40, 40] = 0
    with pytest.raises(linalg.LinAlgError, match=r"inv: the matrix at \(7,\) .* singular"):
        linalg.inv(a)
    with pytest.raises(linalg.LinAlgError, match=r"at \(7,\) .* not positive definite"):
        linalg.cholesky(a)
    assert_array_equal(linalg.det(a), np.arange(9) != 7)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_no_other(value):
    a = normal(9, N, N) / 4
    a[4, 35, 3] = value
    is_finite = np.arange(9) != 4
    assert_array_equal(np.isfinite(np.asarray(linalg.det(a))), is_finite)
    for factor in linalg.qr(a):
        assert_array_equal(np.isfinite(np.asarray(factor)).all((1, 2)), is_finite)


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, linalg.eigh, linalg.svd])
def test_only_flags_come_to_the_host(function):
    a = plait.asarray(SYMMETRIC["second differences"], dtype=plait.float32)
    plait.synchronize(a)
    before = plait.stats().host_transfers
    function(a)
    assert plait.stats().host_transfers - before <= 3
