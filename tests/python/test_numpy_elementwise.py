"""The elementwise functions that are no ufuncs, and those that apply functions, beside NumPy's."""

import pytest
from numpy_lines import check, check_each_dtype, check_gradient, check_laziness, rows

import plait.numpy as np

pytestmark = pytest.mark.usefixtures("device")


@rows("""
    np.clip(x, 1, 5), np.clip(x, y, None), x.clip(max=0.5)
    np.clip(x, single, 2), np.clip(x, y, y[0])
    np.round(x), np.fix(x.real)
    np.round(x, 1), np.around(x * 7, -1)
    np.real(x).copy(), np.imag(x).copy(), np.angle(x), np.angle(x, deg=True)
    np.iscomplex(x), np.isreal(x)
    np.isposinf(x), np.isneginf(x), np.sinc(x)
    np.nan_to_num(x), np.isclose(x, y, 0.5), np.allclose(x, x), np.array_equal(x, y, True)
    np.packbits(x), np.packbits(x, 0, "little")
    np.i0(x)
    np.emath.sqrt(x), np.emath.log(x), np.emath.power(x, 2)
""")
def test_every_dtype(line):
    check_each_dtype(line)


@rows("""
    np.clip(odd, -1, 1), np.clip(v, nan, 1), np.clip(v, 1, -1)
    np.clip(5, 0, 3), np.clip(point, 0, 1), np.clip(mask, None, True)
    np.clip(octets, -1, 300), np.clip(v), np.clip(v, min=0), np.clip(2, ints, 3)
    np.clip(m, 0, 1, m), np.clip(ints, 0, 1, out=single, where=mask), np.clip(ints, 0, 1, dtype="f")
    np.clip(m, -1, 1, out=ints, casting="unsafe")
    np.round([0.5, 1.5, 2.5, -0.5]), np.round(odd, 3), np.round(2.675, 2)
    np.round(point), np.round(7), np.round(z, -1), np.round(none, 2)
    np.round(m, 2, m), ints.round(2), np.round(ints * 55, -2), np.fix(odd), np.fix(m, single)
    np.real(v), np.real(2j), np.imag(3), np.real([1, 2])
    np.angle(-1), np.iscomplex(1j), np.isreal(1)
    np.real_if_close(z), np.real_if_close(v + 1e-15j), np.real_if_close(v + 1e-7j, 1e-6)
    np.isposinf(odd), np.isneginf(odd), np.isposinf(inf), np.isneginf(m, mask)
    np.nan_to_num(odd), np.nan_to_num(odd, True, 1, 2, 3), np.nan_to_num(odd_z), np.nan_to_num(nan)
    np.nan_to_num(odd, nan=np.arange(9)), np.nan_to_num(odd, copy=False), np.nan_to_num(3)
    np.sinc(0), np.sinc([0, 0.5]), np.i0(0)
    np.isclose(odd, odd), np.isclose(odd, odd[:, None], equal_nan=True), np.isclose(1, 1 + 1e-9)
    np.isclose(m, 0, atol=abs(single)), np.isclose(0.1, single, 2), np.isclose(point, 1.5)
    np.allclose(v, v + 1e-9), np.allclose(odd, odd), np.allclose(none, 1), np.allclose([1], [2])
    np.array_equal(m, m), np.array_equal(m, v)
    np.array_equal(odd, odd), np.array_equal(odd, odd, True)
    np.array_equal(m, None), np.array_equal([1, [2]], v), np.array_equal(v[:1], v[0])
    np.array_equiv(m[:1], m[0]), np.array_equiv(m, v), np.array_equiv(m, m[0])
    np.packbits(cube > 0, 1), np.packbits(none > 0, 0), np.packbits(True), np.unpackbits(octets)
    [np.unpackbits(octets, 0, count, "little") for count in (None, 0, 5, 30, -3)]
    [f(v * 2) for f in (np.emath.log2, np.emath.log10, np.emath.arccos, np.emath.arcsin)]
    np.emath.arctanh(v * 2), np.emath.arccos(v / 9), np.emath.sqrt(-4), np.emath.sqrt(4)
    np.emath.logn(2, v), np.emath.logn(-2, 8), np.emath.power([2, 4], -2), np.emath.power(v, 0.5)
""")
def test_elementwise_functions(line):
    check(line)


@rows("""
    np.apply_along_axis(np.sum, 1, cube), np.apply_along_axis(np.sort, 0, m)
    np.apply_along_axis(len, 0, v), np.apply_along_axis(np.argmax, -1, m)
    np.apply_along_axis(lambda a, k: np.outer(a, a[:k]), 1, cube, k=2)
    np.apply_along_axis(lambda a: [a[0], 1], -1, ints), np.apply_along_axis(lambda a: a, 0, m)
    np.apply_over_axes(np.sum, cube, [0, -1]), np.apply_over_axes(np.cumsum, m, 1)
    np.piecewise(v, [v < 0, v > 0.5], [lambda a: -a, 7, np.exp])
    np.piecewise(ints, [mask], [2.5])
    np.piecewise(point, [False, True], [1, 2]), np.piecewise(v, v > 0, [np.add], 3)
    np.vectorize(lambda a, b: a if a > b else b)(m, picks), np.vectorize(abs)(small)
    np.vectorize(abs)(-2), np.vectorize(lambda a: a + a)(single)
    np.vectorize(divmod)(ints, 3), np.vectorize(abs, "f")(ints), np.vectorize(abs, [int])(none)
    np.vectorize(lambda a, p: p[0] * a, excluded=["p"])(a=v, p=[2]), np.vectorize(lambda: 1)()
    np.vectorize(otypes=[bool], doc="Text.")(abs)(ints), np.vectorize(abs, doc="Text.").__doc__
    np.vectorize(np.dot, signature="(n),(n)->()")(cube, m)
    np.vectorize(lambda a: (a[:2], a.sum()), signature="(n)->(k),()")(m)
    np.vectorize(np.sort, "d", signature="(n)->(n)")(none)
""")
def test_functions_of_functions(line):
    check(line)


@rows("""
    np.clip(v, 1)
    np.clip(v, 0, 1, min=0)
    np.clip(m, 0, 1, ints)
    np.clip(m, v, 1)
    np.clip(octets, 300, None)
    np.round(v, 1.0)
    np.round(m, 1, ints)
    np.isposinf(z)
    np.isclose(m, v)
    np.i0(z)
    np.packbits(v)
    np.packbits(mask, bitorder="middle")
    np.unpackbits(ints)
    np.unpackbits(octets, count=-97)
    np.apply_along_axis(np.sum, 1, none)
    np.apply_along_axis(np.sum, 2, m)
    np.apply_over_axes(lambda a, axis: a.sum(), m, 0)
    np.piecewise(v, [v > 0], [1, 2, 3])
    np.vectorize(abs)(none)
    np.vectorize(abs, signature="n->n")
    np.vectorize(np.dot, signature="(n),(n)->()")(m, v)
    np.vectorize(abs, signature="(n)->()")(m)
""")
def test_errors_are_numpys(line):
    check(line, fails=True)


@rows("""
    np.clip(v, -0.3, v[2] / 2) + np.nan_to_num(v) + np.sinc(v - v[0]) + np.angle(v + 1j) + np.i0(v)
    np.piecewise(v, [v > 0], [np.sqrt, np.square]) + np.vectorize(lambda a: max(a, 2 * a))(v)
    np.apply_along_axis(lambda a: a * a[0], 0, v)
""")
def test_gradients(line):
    check_gradient(line)


@rows("""
    np.clip(m, 0, ints), np.round(m, 2), np.nan_to_num(z), np.isclose(m, 1), np.sinc(v), np.angle(z)
    np.unpackbits(np.packbits(mask)), np.apply_along_axis(np.sort, 0, m)
""")
def test_nothing_is_read(line):
    check_laziness(line)


def test_frompyfunc_is_refused():
    with pytest.raises(TypeError, match="use vectorize"):
        np.frompyfunc(abs, 1, 1)
