"""The methods of plait.numpy's ufuncs, beside NumPy's."""

import numpy
import pytest
from beside_numpy import DTYPES, agree, drawn

import plait
import plait.numpy as np

BINARY = sorted(
    {
        each.__name__
        for each in vars(np).values()
        if isinstance(each, np.ufunc) and (each.nin, each.nout, each.signature) == (2, 1, None)
    }
)
MASK = drawn((3, 5), bool, 1)

pytestmark = pytest.mark.usefixtures("sampled_device")


def operand(name, shape, dtype):
    """Positive where a negative number would make a power or a shift senseless."""
    x = drawn(shape, dtype)
    return abs(x) % 3 + 1 if ("power" in name or "shift" in name) and x.dtype.kind in "if" else x


@pytest.mark.parametrize("name", BINARY)
def test_every_binary_ufunc_folds(name):
    # With AVX-512, NumPy's own runs of these two lose all terms but the first and the last.
    starts = [0, 2, 4, 3] if name in ("arctan2", "power") else [0, 3, 2]

    def folds(np, x):
        f = getattr(np, name)
        return f.reduce(x), f.accumulate(x, 1), f.reduceat(x, starts, -1), f.reduce(x[:1, 0])

    def at(np, x):
        getattr(np, name).at(x, [2, 0, -1, 2], x[[0, 1, 1, 0]])

    for dtype in "?bdD":
        x = operand(name, (3, 5), dtype)
        agree(folds, x, ulps=1024)
        agree(at, x % 2 if (name, dtype) == ("ldexp", "b") else x, ulps=1024)
        agree(lambda np, x: getattr(np, name).outer(x[0], x[:2, :2]), x)


@pytest.mark.parametrize("name", ["add", "maximum", "fmin", "hypot", "subtract", "divide", "gcd"])
def test_the_keywords_of_reduce(name):
    x = drawn((3, 5), "l" if name == "gcd" else "d")
    for keywords in [
        *({"axis": axis} for axis in [None, (), (1,), (0, -1), (0, 0), 2, 1.0, [0]]),
        {"axis": 1, "keepdims": True, "initial": 2},
        {"initial": None},
        {"dtype": "f"},
        {"out": ...},
        {"where": MASK},
        {"where": MASK, "initial": 3, "axis": -1},
        {"where": MASK[0], "initial": 3, "axis": None},
        {"where": False, "initial": 3},
        {"where": MASK.astype(int), "initial": 3},
        {"where": MASK.T, "initial": 3},
    ]:
        for part in (x, x[:0], x[0, 0, ...]):
            agree(lambda np, x, given: getattr(np, name).reduce(x, **given), part, keywords)
    for out in (numpy.zeros(5), numpy.zeros(5, "f"), numpy.zeros(4)):
        agree(lambda np, x, out: getattr(np, name).reduce(x, out=(out,)), x, out)


@pytest.mark.parametrize("length", [0, 1, 2, 7, 16, 37])
def test_scans_and_segments_of_any_length(length):
    x = drawn((length, 2), "i")
    for name in ("maximum", "bitwise_xor", "subtract", "add"):
        agree(lambda np, x, name: getattr(np, name).accumulate(x), x, name)
        for starts in ([], [0], [1, 1, 6, 0, length // 2], [-1], [length]):
            agree(lambda np, x, name, at: getattr(np, name).reduceat(x, at), x, name, starts)


@pytest.mark.parametrize(
    "text",
    [
        lambda np, x: np.add.at(x, (np.array([0, 0, 2]), np.array([1, 1, -1])), 2),
        lambda np, x: np.add.at(x, (slice(None), [1, 1]), x[:, :2]),
        lambda np, x: np.add.at(x.T, (1, 2), 5),
        lambda np, x: np.add.at(x[0], np.array([[0, 1], [1, -4]]), np.array([1.5, 2.5])),
        lambda np, x: np.add.at(x, [], 1),
        lambda np, x: np.add.at(x, [3], 1),
        lambda np, x: np.minimum.at(x, [-4], 1),
        lambda np, x: np.add.at(x, [0.5], 1),
        lambda np, x: np.add.at(x, [0, 1], [1, 2, 3]),
        lambda np, x: np.add.at(x, [0]),
        lambda np, x: np.subtract.at(x, x > 0, 1),
        lambda np, x: np.maximum.at(x, ([0, 0, 0, 1], [1, 1, 1, 1]), [3, 9, 4, 2]),
        lambda np, x: np.multiply.at(x, ..., 2),
        lambda np, x: np.add.at(x[0, 0, ...], (), 2),
        lambda np, x: np.negative.at(x, [0, 0, 1]),
        lambda np, x: np.negative.at(x, [0], 1),
        lambda np, x: (np.add.at(big := np.zeros(500, x.dtype), [7, -493, 9], x[0, :3]), big),
        lambda np, x: np.add.accumulate(x, None),
        lambda np, x: np.add.accumulate(x[0, 0]),
        lambda np, x: np.add.accumulate(x, 1, out=x),
        lambda np, x: np.add.reduceat(x, [[0]]),
        lambda np, x: np.add.reduceat(x, [0, 2], 1, "d"),
        lambda np, x: np.negative.reduce(x),
        lambda np, x: np.multiply.outer(2, x, dtype="D"),
        lambda np, x: np.divmod.outer(x[0], [2, 3]),
    ],
)
def test_subscripts_and_mistakes(text):
    for dtype in "Bf":
        agree(text, drawn((3, 5), dtype))


def test_accumulate_widens_as_reduce_does():
    for dtype in DTYPES:
        agree(lambda np, x: [f.accumulate(x) for f in (np.add, np.fmax)], drawn(6, dtype))


def test_gradients_pass_through_folds():
    def slopes(text):
        return plait.grad(lambda x: text(x).sum())(np.array([1.0, 3.0, 2.0, 4.0, 0.0])).tolist()

    def scattered(x):
        totals = np.zeros(2)
        np.add.at(totals, [0, 1, 1, 0, 1], x)
        return totals * np.array([2, 3])

    assert slopes(np.maximum.accumulate) == [1, 2, 0, 2, 0]
    assert slopes(lambda x: np.minimum.reduceat(x, [1, 3])) == [0, 0, 1, 0, 1]
    assert slopes(np.subtract.reduce) == [1, -1, -1, -1, -1]
    assert slopes(scattered) == [2, 3, 3, 2, 3]
