"""plait.numpy's calculus, signals and polynomials, beside NumPy's."""

import numpy
import pytest
from beside_numpy import DTYPES, agree, drawn

import plait
import plait.numpy as np

PLACES = numpy.array([0, 1, 1.5, 3.5, 4])

pytestmark = pytest.mark.usefixtures("sampled_device")


@pytest.mark.parametrize(
    "text",
    [
        lambda np, x: [np.diff(x, n, axis) for n in (0, 1, 2, 9) for axis in (0, -1)],
        lambda np, x: np.diff(x, prepend=0, append=x[:, :2]),
        lambda np, x: np.diff(x, -1),
        lambda np, x: np.diff(x[0, 0]),
        lambda np, x: np.diff(x, axis=2),
        lambda np, x: (np.ediff1d(x), np.ediff1d(x[:0], x[0], x[1, 1])),
        lambda np, x: np.ediff1d(x, to_begin=0.5),
        lambda np, x: (np.gradient(x), np.gradient(x, 0.1, axis=1, edge_order=2)),
        lambda np, x: np.gradient(x, 2, PLACES, edge_order=2),
        lambda np, x: np.gradient(x, PLACES),
        lambda np, x: np.gradient(x, PLACES, axis=0),
        lambda np, x: np.gradient(x[:1]),
        lambda np, x: np.gradient(x, edge_order=3),
        lambda np, x: (
            np.trapezoid(x),
            np.trapezoid(x[0], dx=0.5),
            np.trapezoid(x.T, PLACES, 1, 0),
        ),
        lambda np, x: np.trapezoid(x, x[::-1], axis=0),
        lambda np, x: (np.interp([[-1, 1.2, 4, 9]], PLACES, x[0]), np.interp(2, PLACES, x[0])),
        lambda np, x: np.interp([-1, 0, np.nan, 4, 9], PLACES, x[0], x[1, 0], 7),
        lambda np, x: np.interp([-7, 0.2, 3.1, 11], PLACES, x[0], period=-3.2),
        lambda np, x: np.interp(x, PLACES, PLACES),
        lambda np, x: np.interp([-9, 2], [-np.inf, 0, 1, np.inf], x[0, :4]),
        lambda np, x: np.interp(1, PLACES, x[0], period=0),
        lambda np, x: np.interp(1, PLACES, x),
        lambda np, x: np.interp(1, [], []),
        lambda np, x: [np.unwrap(x.real * 3, axis=0), np.unwrap(x.real * 3, 5)],
        lambda np, x: [np.unwrap(x.real * 1, period=period) for period in (4, 5, 1.5)],
    ],
)
def test_calculus(text):
    for dtype in "lbfdD":
        agree(text, drawn((3, 5), dtype))


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_convolution(name):
    def text(np, *arguments):
        return getattr(np, name)(*arguments)

    for dtype in DTYPES:
        agree(text, drawn(6, dtype), drawn(3, dtype, 1))
    for mode in ("full", "same", "valid", 1, "other"):
        for n, m in [(7, 4), (4, 7), (3, 8), (4, 4), (1, 1), (0, 2), ((2, 2), 2), (3, ())]:
            agree(text, drawn(n, "b"), drawn(m, "D"), mode)
    agree(text, [1], [2], None)


@pytest.mark.parametrize("count", [-1, 0, 1, 2, 7, 10, 4.0])
def test_windows(count):
    for name in ("bartlett", "blackman", "hamming", "hanning"):
        agree(lambda np, name: getattr(np, name)(count) + 1, name)
    agree(lambda np: np.kaiser(count, 8.6))


@pytest.mark.parametrize(
    "text",
    [
        lambda np, p, q: (np.poly(p), np.poly([]), np.poly([1j, 2, -1j]), np.poly(np.diag(q))),
        lambda np, p, q: np.poly(p[None]),
        lambda np, p, q: [np.sort(np.roots(c)) for c in (q, [0, 1, -3, 2, 0], [0, 0], [5], [])],
        lambda np, p, q: np.roots(p[None]),
        lambda np, p, q: (np.polyval(p, q[:, None]), np.polyval(p, 2), np.polyval([], q)),
        lambda np, p, q: (np.polyadd(p, q), np.polysub(q, p), np.polyadd(p, 1)),
        lambda np, p, q: (np.polymul(p, q), np.polymul([0, 0, 2], q)),
        lambda np, p, q: (np.polydiv(p, q), np.polydiv(q, p), np.polydiv([1, 0, -1], [1, 1])),
        lambda np, p, q: [np.polyder(p, m) for m in (0, 1, 2, 7)],
        lambda np, p, q: (
            np.polyint(p),
            np.polyint(p, 2, q),
            np.polyint(p, 3, 1),
            np.polyint(p, 0),
        ),
        lambda np, p, q: np.polyint(p, 4, q),
        lambda np, p, q: np.polyder(p, -1),
        lambda np, p, q: (np.polyfit(PLACES, p, 2), np.polyfit(PLACES, p, 1, cov="unscaled")),
        lambda np, p, q: np.polyfit(PLACES, np.outer(p, PLACES), 2, w=PLACES + 1, cov=True),
        lambda np, p, q: np.polyfit(PLACES, p, 2, full=True),
        lambda np, p, q: np.polyfit(PLACES, p, 4, cov=True),
        lambda np, p, q: np.polyfit(PLACES, q, 1),
    ],
)
def test_polynomials(text):
    for dtype in "lfD":
        agree(text, drawn(5, dtype), drawn(3, dtype, 1), ulps=1024)


def test_poly1d():
    def text(np, c):
        p, q = np.poly1d(c, variable="z"), np.poly1d([1, 2], r=True)
        made = [
            p + q,
            1 - p,
            p - q,
            p * q,
            2 * p,
            p / 2,
            *(p / q),
            -p,
            +p,
            p**2,
            p(q),
            np.poly1d(0),
        ]
        made += [p.deriv(), p.integ(2, [1, 2]), np.polyadd(c, q), np.poly1d(p)]
        facts = [p(0.5), p(c), p[1], p[9], len(p), p.o, p == q, p != q, str(p), repr(p), list(p)]
        q[4] = 3
        return [r.coeffs.copy() for r in [*made, q]], facts, np.sort(q.r.real), np.asarray(p).copy()

    agree(text, numpy.array([0, 2.0, -3, 0, 1]))
    agree(lambda np: np.poly1d([1, 2]) ** -1)
    agree(lambda np: np.poly1d([[1, 2]]))


def test_a_fit_of_too_high_a_degree_warns():
    with pytest.warns(np.exceptions.RankWarning):
        np.polyfit([0, 1], [1, 2], 3)


def test_gradients():
    def slopes(text):
        return plait.grad(lambda x: np.sum(text(x)))(np.array([1.0, 3.0, 2.0])).tolist()

    assert slopes(lambda x: np.convolve(x, [1, 10], "same")) == [11, 11, 1]
    assert slopes(np.trapezoid) == [0.5, 1, 0.5]
    assert slopes(lambda x: np.interp(0.25, [0, 1, 2], x)) == [0.75, 0.25, 0]
    assert slopes(lambda x: np.polyval(x, 2)) == [4, 2, 1]


def test_a_fit_has_a_gradient():
    slopes = plait.grad(lambda y: np.polyfit([0, 1, 2], y, 1)[0])(np.array([1.0, 3.0, 2.0]))
    assert slopes.tolist() == pytest.approx([-0.5, 0, 0.5])
