"""Every elementwise ufunc of plait.numpy, and the operators, beside NumPy's."""

import itertools
import operator
import warnings

import numpy
import pytest
from beside_numpy import DTYPES, agree, assert_alike, drawn
from checks import is_imitated, keeps_subnormals, skip_unless_large

import plait
import plait.numpy as np

NAMES = sorted(
    name
    for name, each in vars(numpy).items()
    if isinstance(each, numpy.ufunc) and each.__name__ == name and each.signature is None
    if name != "isnat"
)
OPERATORS = [
    *["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"],
    *["and_", "or_", "xor", "lshift", "rshift"],
]
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]
NUMBERS = [True, 3, 2.5, 1 + 2j, numpy.int8(2), numpy.uint64(3), numpy.float32(1.5)]


@pytest.fixture(autouse=True)
def on_each_device(device):
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("it lacks float64")


def some(cases, count=1):
    """All of them, unless each would take long to compile."""
    cases = list(cases)
    return cases[:: -max(len(cases) // count, 1)][:count] if is_imitated() else cases


def operands(name, dtypes):
    arrays = [drawn((3, 5)[i:], dtype, i) for i, dtype in enumerate(dtypes)]
    if name in ("reciprocal", "float_power", "power"):  # Not defined for zero, in some dtypes.
        arrays[0][arrays[0] == 0] = 1
    return arrays


@pytest.mark.parametrize("name", NAMES)
def test_a_ufunc_in_every_dtype(name):
    if is_imitated() and NAMES.index(name) % 5:
        pytest.skip("too slow to compile")
    own = getattr(np, name)
    assert (own.nin, own.identity) == (getattr(numpy, name).nin, getattr(numpy, name).identity)
    mixed = [("i4", "f4"), ("u8", "i8"), ("f2", "i2"), ("?", "u1"), ("c8", "f8"), ("f8", "i8")]
    cases = [(dtype,) * own.nin for dtype in DTYPES[::-1]] + mixed * (own.nin == 2)
    for dtypes in [("f8",) * own.nin] if is_imitated() else cases:
        agree(lambda np, *xs: getattr(np, name)(*xs), *operands(name, dtypes), ulps=8)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", NAMES)
def test_a_ufunc_at_the_edges_of_floats(name, dtype):
    if is_imitated():
        skip_unless_large("too slow to compile")
    limits = numpy.finfo(dtype)
    least = limits.smallest_subnormal if keeps_subnormals() or dtype == "float16" else limits.tiny
    sizes = [0, 1, 0.5, 2, 3, 27, numpy.inf, limits.max, limits.tiny, least]
    x = numpy.array([*sizes, *(-float(size) for size in sizes), numpy.nan], dtype)
    second = numpy.array([0, 1, -1, -30, 1100, -1080, -(2**31)]) if name == "ldexp" else x
    arrays = [x] if getattr(numpy, name).nin == 1 else [x[:, None], second]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            theirs = getattr(numpy, name)(*arrays)
        except TypeError:
            pytest.skip("it takes no floats")
    ours = getattr(np, name)(*map(np.asarray, arrays))
    for own, their in zip(*((x if type(x) is tuple else [x]) for x in (ours, theirs)), strict=True):
        assert own.dtype == their.dtype
        numpy.testing.assert_allclose(numpy.asarray(own), their, 4 * limits.eps, 2 * least)


@pytest.mark.parametrize("name", ["gcd", "lcm", "fmod", "bitwise_count", "absolute", "divmod"])
@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64"])
def test_a_ufunc_at_the_edges_of_integers(name, dtype):
    if is_imitated():
        pytest.skip("too slow to compile")
    limits = numpy.iinfo(dtype)
    x = numpy.array([limits.min, limits.min + 1, 0, 1, 89, 55, limits.max - 1, limits.max], dtype)
    agree(lambda np, *xs: getattr(np, name)(*xs), *[x[:, None], x][: getattr(numpy, name).nin])


@pytest.mark.parametrize("name", OPERATORS + COMPARISONS)
def test_an_operator_promotes_as_numpys_does(name):
    function = getattr(operator, name)
    others = [*(drawn(4, dtype, 1) for dtype in DTYPES), *NUMBERS]
    for dtype, other in some(itertools.product(DTYPES, others)):
        x = drawn(4, dtype) + dtype.type(name == "pow") * (10 if dtype.kind != "b" else True)
        x = x.astype(dtype)
        # The second call of each takes the short way.
        agree(lambda np, a, b: [function(a, b) for _ in range(2)], x, other)
        agree(lambda np, a, b: function(b, a), x, other)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_compound_assignment_keeps_the_array_and_its_dtype(name):
    function = getattr(operator, "i" + name.rstrip("_"))

    def twice(np, a, b):
        view = a[1:]
        return function(function(view, b), b) is view

    others = [*(numpy.array([1, 2, 3], dtype) for dtype in "?ilBfd"), True, 2, 1.5, 1j]
    for dtype, other in some(itertools.product("?ilBfdD", others)):
        agree(twice, drawn(4, dtype) + numpy.dtype(dtype).type(10), other)


KEYWORDS = {
    "out": lambda np, x, y: np.add(x, 1, out=y) is y,
    "out by position": lambda np, x, y: np.sqrt(abs(x), y) is y,
    "out that is an operand's view": lambda np, x, y: np.subtract(x[:, ::-1], 1, out=x),
    "out that broadcasts": lambda np, x, y: np.negative(x[0], out=y),
    "out too small": lambda np, x, y: np.negative(x, out=y[0]),
    "out of integers": lambda np, x, y: np.add(x, y, out=np.zeros((2, 3), int)),
    "unsafe": lambda np, x, y: np.add(x, 9, out=np.zeros((2, 3), int), casting="unsafe"),
    "out that is a list": lambda np, x, y: np.add(x, y, out=[0]),
    "two outs": lambda np, x, y: np.modf(x, out=(y, None)),
    "where": lambda np, x, y: np.divide(1, x, out=y, where=x > 0),
    "where of integers": lambda np, x, y: np.divide(1, x, out=y, where=np.ones(3, int)),
    "where that is a list": lambda np, x, y: np.exp(x, out=y, where=[True, False, True]),
    "dtype": lambda np, x, y: np.multiply(x, y, dtype="float32"),
    "dtype that loses": lambda np, x, y: np.multiply(x, y, dtype=int),
    "dtype of numbers": lambda np, x, y: np.add(200, 100, dtype=np.uint8),
    "signature": lambda np, x, y: np.add(x, 1, signature="ff->f"),
    "order": lambda np, x, y: np.add(x, y, order="F").flags.f_contiguous,
    "no scalar": lambda np, x, y: np.add(x[0, 0], 1, out=...),
    "unknown": lambda np, x, y: np.add(x, y, axis=0),
    "too few": lambda np, x, y: np.add(x),
    "lists": lambda np, x, y: np.hypot([3, 5], [[4], [12]]),
    "shapes": lambda np, x, y: x + y.T,
    "no axes": lambda np, x, y: (np.array(2.0) * 3, np.exp(np.array(0)), np.exp(x[0, 0])),
    "numbers": lambda np, x, y: (np.sqrt(2), np.exp(1), np.less(1, 2), np.power(2, 10)),
    "out of range": lambda np, x, y: np.ones(2, np.uint8) + 300,
    "compared out of range": lambda np, x, y: np.ones(2, np.uint8) > -1,
    "negative power": lambda np, x, y: np.arange(3) ** -1,
    "None": lambda np, x, y: (x == None, x != "a"),  # noqa: E711
    "a string": lambda np, x, y: x + "a",
    "unary": lambda np, x, y: (-x, +x, abs(x), ~(x > 0), divmod(x, 2), divmod(2, x)),
    "in": lambda np, x, y: (x[0, 1] in x, 9 in x),
}


@pytest.mark.parametrize("name", KEYWORDS)
def test_keywords_and_mistakes(name):
    agree(KEYWORDS[name], drawn((2, 3)), drawn((2, 3), seed=1))


def test_an_element_gets_the_bits_that_it_would_in_an_array():
    x = np.asarray(abs(drawn(20)), device="cpu")
    for function in (np.exp, np.log, np.sin, np.tanh, np.cbrt, np.sqrt):
        assert function(x).tolist() == [function(each) for each in x]


def test_the_logarithm_of_e_is_one():
    assert np.log(np.e) == np.log(np.full(1, np.e, device="cpu"))[0] == 1


def test_out_may_be_one_of_numpys_own_arrays():
    total = numpy.ones(3)
    before = total
    total += np.arange(3.0)
    assert total is before
    assert np.multiply(np.arange(3.0), total, out=total) is before
    assert_alike(np.asarray(total), numpy.array([0.0, 2.0, 6.0]))


def test_a_formula_of_ufuncs_and_mixed_dtypes_is_one_kernel():
    x, n = np.asarray(drawn(50_000, "f4")), np.asarray(drawn(50_000, "i4"))
    plait.eval(x, n)
    plait.reset_stats()
    y = np.fmax(np.deg2rad(x) * n, 0.5) + np.heaviside(x, 1) / np.float32(3)
    plait.eval(y)
    assert (plait.stats().kernels_launched, plait.stats().host_transfers) == (1, 0)
    assert y.dtype == np.float64


@pytest.mark.parametrize(
    "function",
    [np.cbrt, np.exp2, np.rad2deg, lambda x: np.fmod(x, 0.7), lambda x: np.logaddexp2(x, 0.5)],
)
def test_a_composite_has_its_gradient(function):
    if is_imitated() and function is not np.exp2:
        pytest.skip("too slow to compile")
    x, step = np.array([-2.5, 0.5, 1.9]), 1e-6
    slope = (function(x + step) - function(x - step)) / (2 * step)
    numpy.testing.assert_allclose(plait.grad(lambda x: function(x).sum())(x), slope, 1e-6)
