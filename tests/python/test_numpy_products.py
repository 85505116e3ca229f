"""plait.numpy's products, beside NumPy's."""

import numpy
import pytest
from beside_numpy import DTYPES, agree, drawn
from checks import is_imitated

import plait
import plait.numpy as np


@pytest.fixture(autouse=True)
def _wide_device(device):
    if str(device).startswith("webgpu"):
        pytest.skip("WebGPU has no 64-bit dtypes")


HAS_PLANE_CROSS = numpy.lib.NumpyVersion(numpy.__version__) < "2.5.0"
SHAPES = {
    "matmul": [((3,), (3,)), ((2, 3), (3,)), ((3,), (2, 3, 4)), ((2, 1, 2, 3), (4, 3, 1))],
    "vecdot": [((3,), (3,)), ((2, 1, 3), (4, 3))],
    "matvec": [((2, 3), (3,)), ((4, 2, 3), (2, 1, 3))],
    "vecmat": [((3,), (3, 2)), ((2, 1, 3), (4, 3, 2))],
    "dot": [((3,), (3,)), ((2, 2, 3), (4, 3, 2)), ((), (2, 3))],
    "vdot": [((2, 3), (6,))],
    "inner": [((3,), (3,)), ((2, 3), (4, 2, 3)), ((2, 3), ())],
    "outer": [((2, 2), (3,)), ((), (0,))],
    "kron": [((2, 3), (2,)), ((), (2, 2)), ((), ())],
    "tensordot": [((2, 3, 4), (3, 4, 2)), ((2, 2), (2, 2))],
    "cross": [((3,), (3,)), ((2, 1, 3), (4, 3))] + [((2,), (2,)), ((4, 2), (3,))] * HAS_PLANE_CROSS,
}
ODD_SHAPES = [((), ()), ((2,), (4,)), ((2, 0), (0, 3)), ((0,), (0,)), ((2, 3, 3), (4, 3, 3))]
MIXED = [("i1", "u1"), ("?", "f4"), ("i8", "f4"), ("f2", "i2"), ("f8", "c8"), ("u8", "i8")]


@pytest.mark.parametrize("name", SHAPES)
def test_products_of_two_agree(name):
    pairs = [*((dtype, dtype) for dtype in DTYPES), *MIXED]
    cases = [(shapes, pair) for shapes in SHAPES[name] for pair in pairs]
    cases += [(shapes, ("f8", "f8")) for shapes in ODD_SHAPES]
    for (left, right), (first, second) in (
        [(SHAPES[name][0], ("f8", "f8"))] if is_imitated() else cases
    ):
        a, b = drawn(left, first), drawn(right, second, seed=1)
        agree(lambda np, a, b: getattr(np, name)(a, b), a, b)


def in_place(np, a, b):
    a @= b
    return a


def into(name, shape, dtype=float, **keywords):
    def text(np, a, b):
        out = np.zeros(shape, dtype)
        return getattr(np, name)(a, b, out=out, **keywords) is out, out

    return text


TEXTS = [
    lambda np, a, b: (a @ b, a.dot(b), [1, 2, 3] @ b, a @ [1, 2, 3]),
    lambda np, a, b: a @ 2,
    lambda np, a, b: (np.dot(a.astype("f4"), 2.0), np.dot(2, 3), np.kron(2, a.astype("i1"))),
    lambda np, a, b: np.matmul(a, b, dtype="f4"),
    lambda np, a, b: np.matmul(a, b, dtype=int),
    lambda np, a, b: np.matmul(a, b, order="F").flags.f_contiguous,
    lambda np, a, b: np.matmul(a, b, axes=[(2, 0), (1, 0), (0, 2)]),
    lambda np, a, b: np.matmul(a, b, axes=[(1, 2), (0, 1)]),
    lambda np, a, b: np.matmul(a, b, axes=[1, (0, 1), (0, 1)]),
    lambda np, a, b: np.matmul(a, b, axis=0),
    lambda np, a, b: np.matmul(a, b, keepdims=True),
    lambda np, a, b: np.matmul(a, b, where=True, nonsense=1),
    lambda np, a, b: np.matmul.reduce(a),
    lambda np, a, b: (np.matmul.signature, np.vecdot.nin, isinstance(np.matvec, np.ufunc)),
    lambda np, a, b: np.vecdot(a, b, axis=-2),
    lambda np, a, b: np.vecdot(a, a, axis=1, keepdims=True),
    lambda np, a, b: np.vecdot(a, b, keepdims=True),
    lambda np, a, b: np.vecdot(a, b, axes=[(1,), 0]),
    lambda np, a, b: np.vecdot(a, b, axis=5),
    lambda np, a, b: np.vecdot(b[0], b[1], out=...),
    lambda np, a, b: np.matvec(a, b, axes=[(0, 1), 0, 0]),
    lambda np, a, b: np.vecmat(b[0], a, axes=[0, (2, 0), 1]),
    in_place,
    lambda np, a, b: in_place(np, a, b[0]),
    lambda np, a, b: in_place(np, a, b[:, :2]),
    lambda np, a, b: in_place(np, a.astype(int), b),
    into("matmul", (2, 3, 3), complex),
    into("matmul", (4, 2, 3, 3)),
    into("matmul", (2, 3, 3), int),
    into("matmul", (2, 3, 3), int, casting="unsafe"),
    into("matmul", (3, 3, 2), axes=[(1, 2), (0, 1), (0, 1)]),
    into("matmul", (2, 3, 4)),
    into("dot", (2, 3, 3)),
    into("dot", (2, 3, 3), complex),
    into("outer", (18, 9)),
    lambda np, a, b: [np.tensordot(a, b, axes) for axes in [0, 1, (1, 0), ([2, 1], [0, -1])]],
    lambda np, a, b: np.tensordot(a, b, ([0], [0])),
    lambda np, a, b: np.tensordot(a, b, ([1, 1], [0, 1])),
    lambda np, a, b: (np.cross(a, b, axisa=1, axisc=0), np.cross(a, a[::-1], axis=1)),
    lambda np, a, b: np.cross(a, b, axisb=2),
    lambda np, a, b: (np.trace(b), a.trace(1, 2, 1), np.trace(a > 0), np.trace(b, 5, dtype="f4")),
    lambda np, a, b: np.trace(a, out=b[0]),
    lambda np, a, b: np.trace(b[0]),
    lambda np, a, b: (np.einsum("bij,jk", a, b), np.einsum(a, [..., 1], b, [1, 0], [0, ...])),
    lambda np, a, b: [np.einsum(text, b) for text in ["ii->i", "ji", "ij", "ii", "ij->j", b"ij->"]],
    lambda np, a, b: (np.einsum("i,", [1, 2], 3), np.einsum("ij,", b.astype("f4"), 2.0)),
    lambda np, a, b: [np.einsum("ij,jk", b.astype(t), b.astype(t)) for t in ["?", "i1"]],
    lambda np, a, b: (np.einsum("ij->i", b > 0), np.einsum("ij->", (9 * b).astype("i1") * 14)),
    lambda np, a, b: np.einsum("ij,jk", b, b, dtype="f4"),
    lambda np, a, b: np.einsum("ij,jk", b, b, dtype="f4", casting="same_kind"),
    lambda np, a, b: np.einsum("ij,jk", b, b, order="F").flags.f_contiguous,
    lambda np, a, b: np.einsum("ij,jk", b, b, out=a[0]),
    lambda np, a, b: np.einsum("ij,jk", b, b, out=np.zeros((3, 3), int)),
    lambda np, a, b: np.einsum("ii->i", b).__setitem__(..., 7),
    lambda np, a, b: np.einsum("ij,jk", a, b),
    lambda np, a, b: np.einsum("ij"),
    lambda np, a, b: np.einsum("ij,jk", b, b, optimize=3),
    lambda np, a, b: np.einsum_path("bij,jk,kl", a, b, b, optimize="optimal"),
    lambda np, a, b: np.einsum("bij,jk,kl", a, b, b, optimize=["einsum_path", (1, 2), (0, 1)]),
    lambda np, a, b: np.einsum("bij,jk,kl", a, b, b, optimize=["einsum_path", (0, 1, 2)]),
]


@pytest.mark.parametrize("number", range(len(TEXTS)))
def test_keywords_and_errors_agree(number):
    if is_imitated() and number % 16:
        pytest.skip("the imitated GPU runs a sample")
    agree(TEXTS[number], drawn((2, 3, 3)), drawn((3, 3), seed=1))


def test_products_have_gradients_and_stay_on_the_device():
    a, v = np.array(drawn((3, 3))), np.array(drawn(3))

    def total(v):
        return np.sum(np.matvec(a, v) + np.einsum("ij,i", a, v), keepdims=True)[0] + np.vdot(v, v)

    before = plait.stats().host_transfers
    gradient = plait.grad(total)(v)
    assert plait.stats().host_transfers == before
    numpy.testing.assert_allclose(numpy.asarray(gradient), numpy.asarray((a + a.T).sum(0) + 2 * v))
