"""plait.numpy's linalg and fft, beside NumPy's."""

import numpy
import pytest
from beside_numpy import agree, drawn
from checks import is_imitated

import plait
import plait.numpy as np


@pytest.fixture(autouse=True)
def _wide_device(device):
    if str(device).startswith("webgpu"):
        pytest.skip("WebGPU has no 64-bit dtypes")


def sampled(name, cases):
    if is_imitated() and name not in ["inv", "norm", "fft", "irfftn"]:
        pytest.skip("the imitated GPU runs a sample")
    return cases[:1] if is_imitated() else cases


def adjoint(a):
    return a.mT.conj()


def spectrum(np, a):
    """What does not depend on the order of the values, or on the vectors' phases."""
    found, values = np.linalg.eig(a), np.linalg.eigvals(a)
    product = found.eigenvectors * found.eigenvalues[..., None, :] @ np.linalg.inv(found[1])
    return type(found).__name__, found._fields, product, np.sort(abs(values)), values.dtype


def hermitian_spectrum(np, a, side):
    w, v = found = np.linalg.eigh(a, side)
    return found._fields, w, v * w[..., None, :] @ adjoint(v), np.linalg.eigvalsh(a, UPLO=side)


def singular_parts(np, a, **keywords):
    u, s, vh = found = np.linalg.svd(a, **keywords)
    k = s.shape[-1]
    return found._fields, u.shape, vh.shape, s, u[..., :k] * s[..., None, :] @ vh[..., :k, :]


def qr_parts(np, a, mode):
    q, r = found = np.linalg.qr(a, mode)
    return found._fields, q.shape, abs(r), q @ r


def positive(np, a):
    return a @ adjoint(a) + np.eye(a.shape[-2], dtype=a.dtype)


SYSTEMS = {
    "solve": lambda np, a: (np.linalg.solve(a, a[..., :2]), np.linalg.solve(a, np.ones(3, "f4"))),
    "inv": lambda np, a: np.linalg.inv(a),
    "det": lambda np, a: (np.linalg.det(a), np.linalg.slogdet(a)),
    "power": lambda np, a: [np.linalg.matrix_power(a, n) for n in [0, 1, 5]],
    "negative power": lambda np, a: np.linalg.matrix_power(a, -2),
    "cond of sums": lambda np, a: [np.linalg.cond(a, p) for p in [1, -np.inf, "fro"]],
    "norm": lambda np, a: (np.linalg.norm(a), np.linalg.norm(a, keepdims=True)),
    "norm of all": lambda np, a: np.linalg.norm(a, 1),
    "norm of rows": lambda np, a: [np.linalg.norm(a, p, -1) for p in [None, 0, 1, 3, np.inf]],
    "vector_norm": lambda np, a: np.linalg.vector_norm(a, axis=(0, -1), keepdims=True, ord=1.5),
    "matrix_norm": lambda np, a: [np.linalg.matrix_norm(a, ord=p) for p in ["fro", 1, np.inf]],
    "diagonal": lambda np, a: (np.linalg.diagonal(a, offset=1), np.linalg.trace(a, offset=-1)),
    "transpose": lambda np, a: np.linalg.matmul(a, np.linalg.matrix_transpose(a)),
}
FACTORISATIONS = {
    "cholesky": lambda np, a: [np.linalg.cholesky(positive(np, a), upper=u) for u in [False, True]],
    "eig": spectrum,
    "real eig": lambda np, a: spectrum(np, np.triu(a)),
    "eigh": lambda np, a: [hermitian_spectrum(np, a, side) for side in "Lu"],
    "svd": lambda np, a: [singular_parts(np, a, full_matrices=full) for full in [False, True]],
    "hermitian svd": lambda np, a: singular_parts(np, a, hermitian=True),
    "svdvals": lambda np, a: (np.linalg.svdvals(a), np.linalg.svd(a, compute_uv=False)),
    "qr": lambda np, a: [qr_parts(np, a, mode) for mode in ["reduced", "complete"]],
    "r": lambda np, a: abs(np.linalg.qr(a, "r")),
    "pinv": lambda np, a: [np.linalg.pinv(a, **k) for k in [{}, {"rcond": 0.4}, {"rtol": 0.1}]],
    "hermitian pinv": lambda np, a: np.linalg.pinv(a, hermitian=True),
    "rank": lambda np, a: [np.linalg.matrix_rank(a, **k) for k in [{}, {"tol": 1}, {"rtol": 0.4}]],
    "lstsq": lambda np, a: [
        np.linalg.lstsq(a, a[..., -1] ** 2, rcond) for rcond in [None, -1, 0.4]
    ],
    "lstsq of columns": lambda np, a: np.linalg.lstsq(a, a * a),
    "cond": lambda np, a: [np.linalg.cond(a, p) for p in [None, -2]],
    "spectral norm": lambda np, a: [np.linalg.norm(a, p, (-1, 0), True) for p in [2, "nuc"]],
}
MATRICES = [drawn((3, 3), dtype) for dtype in ["f8", "f4", "c16", "c8", "i4"]]
MATRICES += [drawn(shape) for shape in [(2, 3, 3), (4, 3), (3, 4), (0, 3, 3), (3,)]]


@pytest.mark.parametrize("name", SYSTEMS)
def test_systems_and_norms_agree(name):
    for a in sampled(name, MATRICES):
        agree(SYSTEMS[name], a, ulps=1024)


@pytest.mark.usefixtures("sampled_device")
@pytest.mark.parametrize("name", FACTORISATIONS)
def test_factorisations_agree(name):
    for a in MATRICES[: -1 if name == "cholesky" else None]:
        agree(FACTORISATIONS[name], a, ulps=1024)


SINGULAR = [[1, 2], [2, 4]]
TEXTS = [
    lambda np, a: np.linalg.inv(SINGULAR),
    lambda np, a: np.linalg.inv(a.astype("f2")),
    lambda np, a: np.linalg.inv(a[:0, :0]),
    lambda np, a: np.linalg.inv(np.stack([a, a * np.nan])),
    lambda np, a: np.linalg.solve(np.stack([a * np.nan, a]), a[0]),
    lambda np, a: np.linalg.solve(a, a[:2]),
    lambda np, a: np.linalg.cholesky(-a @ a.T),
    lambda np, a: np.linalg.eig(a * np.inf),
    lambda np, a: np.linalg.eigh(a, "X"),
    lambda np, a: np.linalg.qr(a, "some"),
    lambda np, a: np.linalg.cond([SINGULAR, [[0, 0], [0, 0]], [[1, 0], [0, 2]]], 1),
    lambda np, a: (np.linalg.cond(0 * a), np.linalg.cond(0 * a, -2), np.linalg.slogdet(0 * a)),
    lambda np, a: np.linalg.cond(a[:0]),
    lambda np, a: np.linalg.lstsq([*SINGULAR, [3, 6]], [1, 2, 4])[:3],
    lambda np, a: np.linalg.lstsq(a[:, :0], a),
    lambda np, a: np.linalg.pinv(np.stack([a, a]), [0.1, 0.5]),
    lambda np, a: np.linalg.pinv(np.diag([1, 1e-8]).astype("f4"), rtol=None),
    lambda np, a: np.linalg.pinv(a, 0.1, rtol=0.1),
    lambda np, a: np.linalg.matrix_rank(np.outer(a, a).astype("f4"), hermitian=True),
    lambda np, a: np.linalg.matrix_rank(a, 0.1, rtol=0.1),
    lambda np, a: np.linalg.matrix_power(a, 2.0),
    lambda np, a: np.linalg.matrix_power(a > 0, 2**64 + 1),
    lambda np, a: (np.linalg.norm(-3), np.linalg.norm([3, 4]), np.linalg.norm(a.astype("f2"))),
    lambda np, a: (np.linalg.norm(a[:0], np.inf), np.linalg.norm(a[0, :0], np.inf)),
    lambda np, a: np.linalg.norm(a[0], "fro"),
    lambda np, a: np.linalg.norm(a, 3),
    lambda np, a: np.linalg.norm(a, axis=2),
    lambda np, a: np.linalg.norm(a, axis=[0, 1]),
    lambda np, a: np.linalg.tensorinv(np.kron(a, a).reshape(3, 3, 9)),
    lambda np, a: np.linalg.tensorinv(a, 0),
    lambda np, a: np.linalg.tensorsolve(np.kron(a, a).reshape(9, 3, 3), a, axes=(0,)),
    lambda np, a: np.linalg.tensorsolve(a[:2], a[0, :2]),
    lambda np, a: (np.linalg.multi_dot([a[0], a, a, a[1]]), np.linalg.multi_dot([a[:2], a])),
    lambda np, a: np.linalg.multi_dot([a[:2], a, a], out=np.zeros((2, 3))),
    lambda np, a: np.linalg.multi_dot([a, a[:1], a]),
    lambda np, a: (np.linalg.outer(a[0], a[1]), np.linalg.cross(a, a.T, axis=0)),
    lambda np, a: (np.linalg.vecdot(a, a, axis=0), np.linalg.tensordot(a, a, axes=1)),
    lambda np, a: np.linalg.outer(a, a),
    lambda np, a: np.linalg.cross(a[:, :2], a[:, :2]),
]


@pytest.mark.usefixtures("sampled_device")
@pytest.mark.parametrize("number", range(len(TEXTS)))
def test_special_cases_and_errors_agree(number):
    agree(TEXTS[number], drawn((3, 3)), ulps=4096)


@pytest.mark.usefixtures("sampled_device")
def test_single_precision_is_computed_in_double():
    hilbert = (1 / (1 + numpy.add.outer(range(6), range(6)))).astype("f4")
    agree(
        lambda np, a: (np.linalg.inv(a), np.linalg.det(a), np.linalg.cholesky(a)), hilbert, ulps=2
    )


def test_householder_reflectors_are_refused():
    with pytest.raises(TypeError, match="has no mode 'raw'; use"):
        np.linalg.qr([[1.0]], "raw")


def test_a_determinant_has_its_gradient():
    a = drawn((3, 3))
    gradient = plait.grad(lambda a: np.linalg.slogdet(a).logabsdet)(np.array(a))
    numpy.testing.assert_allclose(numpy.asarray(gradient), numpy.linalg.inv(a).T)


ALONG_ONE = [{}, {"n": 7, "axis": 0, "norm": "ortho"}, {"n": 2, "norm": "forward"}]
ALONG_ONE += [{"n": 0}, {"n": 2.0}, {"axis": 3}, {"norm": "other"}]
ALONG_SEVERAL = [{}, {"s": (3, -1), "axes": (2, 0), "norm": "ortho"}, {"s": (5, 2)}, {"axes": (1,)}]
ALONG_SEVERAL += [{"axes": (0, 1, 0)}, {"axes": ()}, {"s": (2,), "axes": (0, 1)}, {"axes": (3,)}]


@pytest.mark.parametrize("name", [name for name in numpy.fft.__all__ if "fft" in name[-4:]])
def test_transforms_agree(name):
    keywords = ALONG_ONE if name.endswith("fft") else ALONG_SEVERAL
    cases = [("f8", given) for given in keywords]
    cases += [(dtype, {}) for dtype in ["?", "i2", "f2", "f4", "c8", "c16"]]
    for dtype, given in sampled(name, cases):
        x = drawn((4, 3, 6), dtype)
        # For float16, NumPy rounds the scale to that.
        ulps = 2**13 if dtype == "f2" and name.startswith("i") and name != "irfft" else 64
        agree(lambda np, x, given: getattr(np.fft, name)(x, **given), x, given, ulps=ulps)


@pytest.mark.parametrize(
    "text",
    [
        lambda np, x: np.fft.fft(x, out=np.zeros((3, 4), complex)),
        lambda np, x: np.fft.fft2(x, out=x),
        lambda np, x: [f(n, 0.3) for f in [np.fft.fftfreq, np.fft.rfftfreq] for n in [1, 4, 5]],
        lambda np, x: np.fft.fftfreq(4.0),
        lambda np, x: np.fft.fftfreq(4, x[0, 0]),
        lambda np, x: [np.fft.fftshift(x, axes) for axes in [None, 0, (-1, 0)]],
        lambda np, x: [np.fft.ifftshift(x, axes) for axes in [None, 0, (-1, 0)]],
    ],
)
def test_frequencies_shifts_and_out_agree(text):
    agree(text, drawn((3, 4)))


def test_norms_and_transforms_stay_on_the_device():
    x = np.array(drawn((2, 8)))
    before = plait.stats().host_transfers
    plait.eval(np.linalg.norm(np.fft.fftshift(np.fft.rfft(x)), axis=1))
    assert plait.stats().host_transfers == before


@pytest.mark.parametrize("module", ["linalg", "fft"])
def test_no_name_is_missing(module):
    assert sorted(getattr(np, module).__all__) == sorted(getattr(numpy, module).__all__)
