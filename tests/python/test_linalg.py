import pickle

import numpy as np
import pytest
from checks import assert_close, is_imitated, skip_unless_large

import plait
from plait import linalg

pytestmark = pytest.mark.usefixtures("device")

SQUARE = [(1, 1), (5, 5), (2, 4, 3, 3), (150, 150), (0, 0), (0, 3, 3)]
OBLONG = [(3, 6, 2), (2, 2, 5), (200, 130), (3, 0), (0, 3)]


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request, device):
    if is_imitated() and (device != "vulkan" or request.param != "complex64"):
        skip_unless_large("each dtype has kernels of its own to compile")
    if getattr(plait, request.param) not in plait.device_info(device).dtypes:
        pytest.skip("the device lacks the dtype")
    return request.param


def drawn(shape, dtype):
    if is_imitated() and max(shape) > 7:
        skip_unless_large("too slow")
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape)
    return (x + 1j * rng.standard_normal(shape) if "complex" in dtype else x).astype(dtype)


def assert_near(tensor, expected):
    """In shape and dtype; and in value, beside the largest element."""
    found, expected = np.asarray(tensor), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    tolerance = 2000 * np.finfo(found.dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def adjoint(x):
    return np.asarray(x).conj().mT


def assert_orthonormal(columns):
    gram = adjoint(columns) @ np.asarray(columns)
    assert_near(gram, np.broadcast_to(np.eye(gram.shape[-1], dtype=gram.dtype), gram.shape))


def assert_systems_agree(shape, dtype):
    n = shape[-1]
    a = np.flip(drawn(shape, dtype) / max(n, 4) + np.eye(n, dtype=dtype), -2)
    for b in [drawn((n,), dtype), drawn((3, 1, 1, n, 2), dtype), drawn((n, 0), dtype)]:
        assert_near(linalg.solve(a, b), np.linalg.solve(a, b))
    assert_near(linalg.inv(a), np.linalg.inv(a))
    assert_near(linalg.det(a), np.linalg.det(a))
    assert_near(linalg.matrix_power(a, -3), np.linalg.matrix_power(a, -3))
    for found, expected in zip(linalg.slogdet(a * 2), np.linalg.slogdet(a * 2), strict=True):
        assert_near(found, expected)


@pytest.mark.parametrize("shape", SQUARE)
def test_systems(dtype, shape):
    assert_systems_agree(shape, dtype)


def test_many_small_systems():
    assert_systems_agree((40, 6, 6), "float32")


@pytest.mark.parametrize("shape", SQUARE)
def test_hermitian_factorisations_read_one_triangle(dtype, shape):
    x = drawn(shape, dtype)
    a = x @ adjoint(x) + shape[-1] * np.eye(shape[-1], dtype=dtype)
    assert_near(linalg.cholesky(np.tril(a)), np.linalg.cholesky(a))
    assert_near(linalg.cholesky(np.triu(a), upper=True), np.linalg.cholesky(a, upper=True))
    assert_near(linalg.eigvalsh(np.tril(a)), np.linalg.eigvalsh(a))
    values, vectors = map(np.asarray, linalg.eigh(np.triu(a), UPLO="U"))
    assert_near(values, np.linalg.eigvalsh(a))
    assert_near(vectors * values[..., None, :] @ adjoint(vectors), a)


@pytest.mark.parametrize("shape", SQUARE)
def test_eig(dtype, shape):
    a = drawn(shape, dtype)
    values, vectors = map(np.asarray, linalg.eig(a))
    assert_near(vectors * values[..., None, :], a @ vectors)
    assert_near(np.linalg.norm(vectors, axis=-2), np.ones_like(values.real))
    assert_near(np.sort(abs(np.asarray(linalg.eigvals(a)))), np.sort(abs(np.linalg.eigvals(a))))


@pytest.mark.parametrize("shape", SQUARE + OBLONG)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_and_svd(dtype, shape, mode):
    a = drawn(shape, dtype)
    q, r = map(np.asarray, linalg.qr(a, mode=mode))
    assert r.shape == np.linalg.qr(a, mode).R.shape and not np.tril(r, -1).any()
    assert_near(q @ r, a)

    u, s, vh = map(np.asarray, linalg.svd(a, full_matrices=mode == "complete"))
    expected = np.linalg.svd(a, mode == "complete")
    assert (u.shape, vh.shape) == (expected.U.shape, expected.Vh.shape)
    assert_near(s, expected.S)
    assert_near(linalg.svdvals(a), expected.S)
    k = s.shape[-1]
    assert_near(u[..., :k] * s[..., None, :] @ vh[..., :k, :], a)
    for basis in [q, u, adjoint(vh)]:
        assert_orthonormal(basis)


@pytest.mark.parametrize("power", [-0.9, 0, 0.9])
def test_eigh_of_a_large_batch_at_any_scale(dtype, power):
    scale = np.finfo(dtype).max ** power
    x = drawn((2, 257, 257), dtype)
    a = x + adjoint(x)
    values, vectors = map(np.asarray, linalg.eigh(a * scale))
    assert_near(vectors * (values / scale)[..., None, :] @ adjoint(vectors), a)
    assert_orthonormal(vectors)
    assert (np.diff(values) >= 0).all()


@pytest.mark.usefixtures("sampled_device")
@pytest.mark.parametrize("n", [4, 40, 140])
@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_svd_of_low_rank_at_any_scale(dtype, n, scale):
    a = drawn((n + 1, 2), dtype) @ drawn((2, n), dtype) * scale
    u, s, vh = map(np.asarray, linalg.svd(a, full_matrices=False))
    assert_near(u * s @ vh, a)
    assert_orthonormal(u)
    assert linalg.matrix_rank(a) == (2 if scale else 0)


@pytest.mark.usefixtures("sampled_device")
@pytest.mark.parametrize("shape", [(7, 3), (3, 7)])
def test_least_squares(dtype, shape):
    a, b = drawn(shape, dtype), drawn((shape[0], 2), dtype)[::-1]
    for sides in [b, b[:, 0]]:
        found, expected = linalg.lstsq(a, sides), np.linalg.lstsq(a, sides)
        assert_near(found.solution, expected[0])
        assert_near(found.singular_values, expected[3])
        assert found.rank == 3
        if shape[0] > 3:
            assert_near(found.residuals, expected[1])
    batch, rtol = np.stack([a, a]), np.array([1e-3, 0.9], a.real.dtype)
    assert_near(linalg.pinv(batch, rtol=rtol), np.linalg.pinv(batch, rtol=rtol))
    for order in ["nuc", 2, -2]:
        assert_near(linalg.matrix_norm(batch, ord=order), np.linalg.matrix_norm(batch, ord=order))


@pytest.mark.usefixtures("sampled_device")
def test_a_negative_tolerance_still_leaves_out_zeros(dtype):
    assert_close(linalg.lstsq(np.diag([2, 0]).astype(dtype), [4, 1], rcond=-1).solution, [2, 0])


def test_norms_and_products():
    x = drawn((2, 3, 4), "float32")
    for order in [None, 0, 1, 3, -1, np.inf, -np.inf]:
        assert_near(linalg.norm(x, order, 1), np.linalg.norm(x, order, 1))
    for order in ["fro", 1, -1, np.inf]:
        assert_near(linalg.norm(x, order, (2, 0), True), np.linalg.norm(x, order, (2, 0), True))
    assert_near(linalg.cross(x, x[0, ::-1], axis=-2), np.linalg.cross(x, x[0, ::-1], axis=-2))
    assert_near(linalg.trace(x, offset=1), np.linalg.trace(x, offset=1))
    assert_near(linalg.diagonal(x, offset=-1), np.linalg.diagonal(x, offset=-1))


def test_integers_and_halves():
    fibonacci = plait.asarray([[1, 1], [1, 0]])
    assert linalg.matrix_power(fibonacci, 50)[0, 1] == 12_586_269_025
    assert linalg.inv(fibonacci).dtype == plait.float32
    inverse = linalg.inv(fibonacci.astype(plait.float16))
    assert inverse.dtype == plait.float16
    assert_close(inverse, [[0, 1], [1, -1]])


def test_the_error_is_a_value_error_that_pickles():
    with pytest.raises(ValueError, match="inv: the matrix is singular") as caught:
        linalg.inv(plait.ones((2, 2)))
    assert type(pickle.loads(pickle.dumps(caught.value))) is linalg.LinAlgError
