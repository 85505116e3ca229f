"""The special functions beside SciPy's, in `plait` and in `plait.numpy`."""

import inspect
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special as sp
from beside_numpy import assert_alike
from checks import assert_close, assert_same, is_imitated, wide

import plait
import plait.numpy
from plait.numpy import special

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INF, NAN = np.inf, np.nan


def spread(low, high, count=400):
    """Of both signs, and evenly in their exponents."""
    sizes = np.geomspace(low, high, count)
    return np.concatenate([sizes, -sizes])


def between(low, high, count=2000):
    return np.random.default_rng(0).uniform(low, high, count)


def near_one(dtype):
    return 1 - np.geomspace(np.finfo(dtype).epsneg, 0.5, 400)


SAMPLES = {
    "erfc": lambda dtype: [between(-6, 27), spread(1e-30, 1e30)],
    "ndtr": lambda dtype: [between(-38, 9), spread(1e-30, 1e30)],
    "erfinv": lambda dtype: [between(-1, 1), spread(1e-30, 1), near_one(dtype), -near_one(dtype)],
    "gammaln": lambda dtype: [between(-12, 12), np.abs(spread(1e-30, 1e30)), between(-1e4, 0)],
    "digamma": lambda dtype: [between(-12, 12), np.abs(spread(1e-30, 1e30)), between(-1e4, 0)],
    "expit": lambda dtype: [between(-80, 80), spread(1e-30, 1e30)],
    "logit": lambda dtype: [between(0, 1), np.geomspace(1e-30, 1, 400), near_one(dtype)],
    "i0": lambda dtype: [between(-12, 12), between(-709, 709), spread(1e-30, 1)],
}

# In float64 SciPy's own error grows beside mpmath's: in the tails, near roots and near poles.
SCIPYS_ERROR = {
    "erfc": lambda x: np.clip(x, 0, 28) ** 2,
    "ndtr": lambda x: np.clip(x, -39, 0) ** 2,
    "gammaln": lambda x: 4 / np.abs(sp.gammaln(x)).clip(1e-30),
    "digamma": lambda x: (x < 0) / np.abs(x - x.round()).clip(1e-30),
}


def skip_unless_sampled(device, dtype="float32", is_sampled=True):
    if dtype not in plait.device_info(device).dtypes:
        pytest.skip(f"{device} has no {dtype}")
    if is_imitated() and not is_sampled:
        pytest.skip("it compiles slowly")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", SAMPLES)
def test_values_are_within_a_few_roundings(device, name, dtype):
    skip_unless_sampled(device, dtype, dtype == "float32" or name == "erfinv")
    x = np.concatenate(SAMPLES[name](dtype)).astype(dtype)
    result = getattr(plait, name)(plait.asarray(x))
    assert result.dtype == dtype
    found, expected = wide(result), getattr(sp, name)(x.astype(float))

    limits = np.finfo(dtype)
    is_finite = np.abs(expected) <= limits.max
    assert_same(found[~is_finite], expected[~is_finite].astype(dtype))
    size = np.maximum(np.abs(expected), limits.tiny / limits.eps)
    if name in ("gammaln", "digamma"):
        # Below zero each is a difference, which has roots.
        size = np.where(x < 0, np.maximum(size, np.abs(getattr(sp, name)(1.0 - x)) + 1), size)
    allowed = 6 + (SCIPYS_ERROR.get(name, lambda x: 0)(x) + 2) * (dtype == "float64")
    assert (np.abs(found - expected) / (size * limits.eps * allowed))[is_finite].max() <= 1


EXACT = {
    "erfc": {-INF: 2, -0.0: 1, 40: 0, INF: 0},
    "ndtr": {-INF: 0, -40: 0, 0: 0.5, INF: 1},
    "erfinv": {-INF: NAN, -1.5: NAN, -1: -INF, -0.0: -0.0, 1: INF, 1.5: NAN},
    "gammaln": {-INF: INF, -3e38: INF, -2: INF, -0.0: INF, 1: 0.0, 2: 0.0, INF: INF},
    "digamma": {-INF: NAN, -1e30: NAN, -1: NAN, -0.0: INF, INF: INF},
    "expit": {-INF: 0, 0: 0.5, INF: 1},
    "logit": {-INF: NAN, -1: NAN, -0.0: -INF, 0.5: 0.0, 1: INF, 2: NAN, INF: NAN},
    "i0": {-INF: INF, -0.0: 1, 714: INF, INF: INF},
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", EXACT)
def test_poles_ends_and_nan(device, name, dtype):
    skip_unless_sampled(device, dtype, dtype == "float32")
    cases = EXACT[name] | {NAN: NAN}
    found = wide(getattr(plait, name)(plait.asarray(list(cases), dtype)))
    assert list(map(repr, found.tolist())) == [repr(float(y)) for y in cases.values()]


def test_roots_and_the_edge_of_overflow_keep_their_digits():
    with plait.DeviceScope("cpu"), plait.FloatScope("float64"):
        # The references are mpmath's.
        assert plait.digamma(1.4616321449683622) == pytest.approx(-9.241265521729427e-17, 1e-14, 0)
        assert plait.gammaln(1 + 2**-40) == pytest.approx(-5.249745890076018e-13, 1e-14, 0)
        assert plait.erfc(26.3) == pytest.approx(8.590249058794049e-303, 1e-15, 0)
        assert plait.i0(713.5) == pytest.approx(1.1051012081178279e308, 1e-15)
        assert plait.digamma(0.0) == -INF


def density(x):
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def polygamma(order, x):
    """SciPy's is not for negative numbers."""
    steps = sum((x + k) ** -(order + 1.0) for k in range(10))
    return sp.polygamma(order, x + 10) - (-1) ** order * sp.factorial(order) * steps


def erfinv_slope(x):
    return np.sqrt(np.pi) / 2 * np.exp(sp.erfinv(x) ** 2)


POINTS = [-7.3, -2.5, -0.4, 0.01, 1, 2, 3.3, 8, 9]
SLOPES = {
    "erfc": (
        [*POINTS, 0],
        lambda x: -np.sqrt(8) * density(x * np.sqrt(2)),
        lambda x: np.sqrt(32) * x * density(x * np.sqrt(2)),
    ),
    "ndtr": ([*POINTS, 0], density, lambda x: -x * density(x), lambda x: (x * x - 1) * density(x)),
    "erfinv": (
        [-0.999, -0.3, 0, 0.5, 0.99],
        erfinv_slope,
        lambda x: 2 * sp.erfinv(x) * erfinv_slope(x) ** 2,
    ),
    "gammaln": ([*POINTS, 1e6], sp.digamma, lambda x: polygamma(1, x)),
    "digamma": ([*POINTS, 1e6], *(lambda x, n=n: polygamma(n, x) for n in (1, 2, 3))),
    "expit": (
        [-3, 0, 2],
        lambda x: sp.expit(x) * sp.expit(-x),
        lambda x: -sp.expit(x) * sp.expit(-x) * np.tanh(x / 2),
    ),
    "logit": (
        [1e-6, 0.25, 0.5, 0.9],
        lambda x: 1 / (x * (1 - x)),
        lambda x: (2 * x - 1) / (x * (1 - x)) ** 2,
    ),
    "i0": ([*POINTS, 0, 60], *(lambda x, n=n: sp.ivp(0, x, n) for n in (1, 2, 3))),
}


def slope_of(function):
    return plait.grad(lambda x: function(x).sum())


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-13)])
@pytest.mark.parametrize("name", SLOPES)
def test_derivatives_of_several_orders(device, name, dtype, tolerance):
    skip_unless_sampled(device, dtype, dtype == "float32" and name == "gammaln")
    points, *slopes = SLOPES[name]
    x, function = plait.asarray(points, dtype), getattr(plait, name)
    for slope in slopes:
        function = slope_of(function)
        np.testing.assert_allclose(wide(function(x)), slope(wide(x)), tolerance, 1e-30)


@pytest.mark.parametrize("name", SLOPES)
def test_a_branch_not_taken_leaves_the_gradients_zero(device, name):
    skip_unless_sampled(device, is_sampled=False)
    x = plait.asarray([NAN, INF, -INF, -1, 0, 1, 1e30])
    first = slope_of(lambda t: plait.where(t == 0.5, getattr(plait, name)(t), 0))
    assert_same(first(x), np.zeros(7))
    assert_same(slope_of(first)(x), np.zeros(7))


def test_xlogy_is_zero_beside_zero_and_keeps_its_slopes(device):
    values = np.array([0, 0.5, 1, -2, INF, NAN], "float32")
    x, y = plait.asarray(values[:, None]), plait.asarray(values)
    assert_close(plait.xlogy(x, y), sp.xlogy(values[:, None], values))
    assert plait.xlogy(2, y.astype("int32")).dtype == "float32"

    x, y = plait.asarray([0.0, 0.0, 3.0]), plait.asarray([0.0, 2.0, 4.0])
    by_y = lambda x: slope_of(lambda y: plait.xlogy(x, y))(y)  # noqa: E731
    assert_close(slope_of(lambda x: plait.xlogy(x, y))(x), [-INF, np.log(2), np.log(4)])
    assert_close(by_y(x), [0, 0, 0.75])
    assert_close(slope_of(by_y)(x)[1:], [0.5, 0.25])
    assert_close(slope_of(slope_of(lambda y: plait.xlogy(x, y)))(y), [0, 0, -3 / 16])


@pytest.mark.parametrize("name", SAMPLES)
def test_each_is_one_kernel_and_takes_any_real_dtype(name):
    function = getattr(plait, name)
    x = plait.asarray(between(0, 1), device="cpu")
    plait.reset_stats()
    plait.eval(function(x * 0.5) + 1)
    assert plait.stats().kernels_launched == 1

    for half in ("float16", "bfloat16"):
        narrow = x.astype(half)
        assert function(narrow).dtype == half
        assert_same(wide(function(narrow)), wide(function(narrow.astype("float32")).astype(half)))
    assert function(x.astype("int8")).dtype == "float32"
    with pytest.raises(TypeError, match=name):
        function(x * 1j)


UFUNCS = [name for name in special.__all__ if isinstance(getattr(sp, name), np.ufunc)]


@pytest.fixture
def on_cpu():
    with plait.DeviceScope("cpu"):
        yield


@pytest.mark.usefixtures("on_cpu")
@pytest.mark.parametrize("name", UFUNCS)
def test_numpy_arrays_get_scipys_dtypes(name):
    own, theirs = getattr(special, name), getattr(sp, name)
    x = between(0, 1, 6)
    for operand in (x, x.astype("float32"), np.arange(2), [0.25, 0.75], 0.3, np.float32(0.3)):
        assert_alike(own(*[operand] * own.nin), theirs(*[operand] * own.nin))
    assert pickle.loads(pickle.dumps(own)) is own

    # SciPy's own ufunc gives a result with a gradient, so it has not been through NumPy.
    leaf = plait.numpy.asarray(x).requires_grad_()
    assert theirs(*[leaf] * own.nin).requires_grad
    out = plait.numpy.asarray(np.zeros((2, 6)))
    assert theirs(*[plait.numpy.asarray(x)] * own.nin, out=out) is out
    assert_close(out, np.tile(theirs(*[x] * own.nin), (2, 1)))


@pytest.mark.usefixtures("on_cpu")
def test_what_is_refused_is_left_to_scipy():
    z = np.array([1 + 2j, 3j])
    ours = plait.numpy.asarray(z)
    # Under SCIPY_ARRAY_API they are wrapped in functions that call `special` themselves.
    ufuncs = SimpleNamespace(erfc=inspect.unwrap(sp.erfc), xlogy=inspect.unwrap(sp.xlogy))
    for call in (
        lambda module, z: module.erfc(z),
        lambda module, z: module.xlogy.outer(z.imag, z.imag),
        lambda module, z: module.erfc(z.imag, dtype="float32"),
    ):
        with pytest.raises(TypeError, match=r"use scipy\.special"):
            call(special, ours)
        assert_same(call(ufuncs, ours), call(ufuncs, z))
    assert special.counterpart_of(sp.j0) is None
    assert_same(inspect.unwrap(sp.j0)(ours.imag), sp.j0(z.imag))


@pytest.mark.usefixtures("on_cpu")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_softmax_and_logsumexp_take_scipys_keywords(dtype):
    a = (between(-9, 9, 12).reshape(3, 4) + 1000).astype(dtype)
    weights = np.array([2, 1, -1, 3], dtype)
    for axis in (None, 0, -1, (0, 1)):
        assert_alike(special.softmax(a, axis), sp.softmax(a, axis))
        for keywords in ({}, {"keepdims": True}, {"b": weights}, {"b": weights, "return_sign": 1}):
            assert_alike(special.logsumexp(a, axis, **keywords), sp.logsumexp(a, axis, **keywords))
    assert special.logsumexp([INF, 1.0], b=[0, 1]) == 1
    assert special.logsumexp([]) == special.logsumexp([], b=[]) == -INF
    by_weight = plait.grad(lambda b: special.logsumexp([0.0, 0.0], b=b))
    assert_close(by_weight(plait.numpy.asarray([0.0, 2.0])), [0.5, 0.5])
