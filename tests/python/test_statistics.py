"""Each expression gives the same under plait and NumPy."""

import warnings

import numpy as np
import pytest
from checks import assert_close, assert_same, keeps_subnormals

import plait

pytestmark = pytest.mark.usefixtures("device")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3, 4, 5))
HOLES = np.where(RANDOM.random(X.shape) < 0.3, np.nan, X)
HOLES[1, 2] = np.nan
DATA = {
    "x": X,
    "h": HOLES,
    "odd": np.array([np.nan, -np.inf, -0.0, 1.5, np.inf]),
    "v": np.array([3, 1, 3, 0, 7]),
    "t": np.array([0.0, 0.5, 2.0, 2.25, 4.0]),
    "z": np.array([[1 + 2j, -3j, 0.5], [2, np.nan, 1j]]),
    "none": np.zeros((0, 2)),
}


@pytest.mark.parametrize(
    "expression",
    [
        "xp.nansum(h, axis=-1), xp.nanprod(h, (0, 2), keepdims=True), xp.nansum(v), xp.nansum(z)",
        "xp.nanmean(h, -1), xp.nanmean(z, 1), xp.nanmean(none, 0)",
        "xp.nanvar(h, -1, ddof=1), xp.nanstd(h), xp.nanvar(z), xp.nanstd(odd)",
        "xp.nanmin(h, -1), xp.nanmax(h, (0, 1)), xp.nanmax(odd[:2]), xp.nanmin(v)",
        "xp.nanargmin(h), xp.nanargmax(h[0], 1, keepdims=True), xp.nanargmax(v)",
        "xp.median(x), xp.median(h, (0, 2), keepdims=True), xp.median(v), xp.median(none, 0)",
        "xp.median(odd[1:3]), xp.median(odd[4:]), xp.nanmedian(h, -1)",
        "xp.quantile(x, [[0, 0.3], [0.5, 1]], axis=1), xp.nanquantile(h, 0.9, -1, keepdims=True)",
        "xp.quantile(v, [0.125, 0.6], method='lower'), xp.quantile(v, 0.6, method='higher')",
        "xp.quantile(v, 0.6, method='midpoint'), xp.quantile(v, [0.125, 0.7], method='nearest')",
        "xp.bincount(v), xp.bincount(v, t, minlength=9), xp.bincount(v[:0], minlength=2)",
        "*xp.histogram(x), *xp.histogram(v, 7), *xp.histogram(t[:1], 2), *xp.histogram(none, 2)",
        "*xp.histogram(h, 3, range=(-1, 1), density=True), *xp.histogram(t, [0.5, 2, 2.25])",
        "xp.histogram(t, [0.5, 2, 2.25], weights=v)[0], xp.histogram(h, 4, (-1, 1), weights=x)[0]",
        "xp.interp(x * 2, t, v), xp.interp(t, t, odd), xp.interp(odd, t, v, left=-1, right=9)",
        "xp.interp(v, [1, 3, 4], z[0]), xp.interp(v, [1.0], [2.0]), xp.interp(0.1, t, t)",
        "*xp.gradient(x, 0.1), xp.gradient(x, t, axis=-1), xp.gradient(v), xp.gradient(t[:2])",
        "*xp.gradient(x[0], 2, t, edge_order=2), xp.gradient(z[0], edge_order=2)",
        "xp.cov(x[0]), xp.cov(x[0], x[1], rowvar=False, ddof=2), xp.cov(v, bias=True)",
        "xp.cov(z[0], t[:3]), xp.corrcoef(x[0]), xp.corrcoef(v, t), xp.corrcoef(z[0], t[:3])",
        "xp.isclose(odd[:, None], odd), xp.isclose(odd, odd * 1.000001, equal_nan=True)",
        "xp.isclose(v + 2**40, 2**40, rtol=0, atol=1), xp.isclose(z, 0.5)",
        "xp.nan_to_num(odd), xp.nan_to_num(odd, nan=2, neginf=-3), xp.nan_to_num(z)",
        "xp.array(v, 'float64'), xp.concatenate([x, h], None), xp.concatenate((v, t))",
        "xp.vstack([v, t]), xp.vstack((x[0], t)), xp.hstack([v, 2]), xp.hstack((x, h))",
        "xp.ravel(x.T), xp.transpose(x), xp.transpose(x, (1, 0, 2))",
        "xp.cumsum(x), x.cumsum(1), xp.cumprod(v), x.std(ddof=1), xp.var(x, 0, ddof=2)",
    ],
)
def test_gives_what_numpy_does(expression):
    with warnings.catch_warnings(action="ignore"):
        expected = eval(f"[{expression}]", {"xp": np, **DATA})
    with plait.FloatScope("float64"):
        found = eval(
            f"[{expression}]", {"xp": plait} | {k: plait.asarray(v) for k, v in DATA.items()}
        )
    for i, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert (i, str(ours.dtype)) == (i, str(theirs.dtype))
        assert_close(ours, theirs, 1e-12)


def test_logsumexp_neither_overflows_nor_minds_infinities():
    rows = [[1000, 1000], [-np.inf, 0], [-np.inf, -np.inf], [np.inf, 1], [np.nan, 1]]
    assert_close(plait.logsumexp(rows, 1), [1000 + np.log(2), 0, -np.inf, np.inf, np.nan])
    assert_same(plait.logsumexp(plait.zeros((0, 1)), 0), [-np.inf])


def test_narrow_dtypes_lose_nothing():
    assert_same(plait.nanmean(plait.full(400, 500, "float16")), 500)
    assert_same(plait.median(plait.asarray([3e38, -3e38, 3e38, 3e38])), np.float32(3e38))
    assert_same(plait.median(plait.asarray([100, 120], "int8")), 110)
    assert_same(plait.interp(2**40 + 1, [2**40, 2**40 + 4], [0, 8]), 2)
    assert_same(plait.gradient(plait.asarray([5, 3, 0], "uint8")), [-2, -2.5, -3])
    assert_same(plait.histogram([2**24 + 1, 2**24 + 3], 2)[0], [1, 1])
    assert_same(plait.nanargmax([np.nan, -np.inf]), 1)
    assert plait.allclose(plait.asarray(0.1, "float16"), 0.1) is True


def test_gradients_pass_by_the_nans():
    x = plait.asarray([1, np.nan, 3, 8])
    for function, expected in [
        (plait.nanmean, [1 / 3, 0, 1 / 3, 1 / 3]),
        (plait.nanvar, [-2, 0, -2 / 3, 8 / 3]),
        (plait.nanmedian, [0, 0, 1, 0]),
        (lambda t: plait.bincount([0, 2, 1, 1], t)[1], [0, 0, 1, 1]),
        (lambda t: plait.interp(2.25, plait.arange(4.0), t), [0, 0, 0.75, 0.25]),
    ]:
        assert_close(plait.grad(function)(x), expected)


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest"])
def test_one_quantile_of_long_rows(method):
    rows = np.random.default_rng(1).normal(size=(5, 5001))
    rows[1], rows[2], rows[3, 77] = np.sort(rows[1]), np.round(rows[2]), np.nan
    rows[4] = np.arange(5001) % 2
    for fraction in [0, 0.003, 0.29, 0.5, 0.9999, 1]:
        found = plait.quantile(plait.asarray(rows), fraction, axis=1, method=method)
        assert_close(found, np.quantile(rows, fraction, axis=1, method=method), 1e-12)
    whole = (np.arange(6000) * 7919 % 6007).astype(np.int32)
    assert_close(plait.median(plait.asarray(whole)), np.median(whole))


def test_one_quantile_of_millions():
    row = np.random.default_rng(2).normal(size=2**21 + 5).astype(np.float32)
    for fraction in [0, 0.5, 0.999]:
        found = plait.quantile(plait.asarray(row), fraction, method="higher")
        assert_same(found, np.quantile(row, fraction, method="higher"))
    # A sample of every 129th element tells nothing of the rest.
    row[::129] = 9
    assert_same(plait.median(plait.asarray(row)), np.median(row))
    row[5] = np.nan
    assert_same(plait.median(plait.asarray(row)), np.float32(np.nan))


def test_index_add_gives_what_numpys_add_at_does():
    expected = X.copy()
    np.add.at(expected, (slice(None), [3, 0, 3, -1]), [0.1, 0.2, 0.3, 0.4, 0.5])
    found = plait.index_add(plait.asarray(X), [3, 0, 3, -1], [0.1, 0.2, 0.3, 0.4, 0.5], axis=1)
    assert_close(found, expected, 1e-14)
    assert plait.index_add([1, 2], [1, 1], 0.25).tolist() == [1, 2.5]


def test_index_add_leaves_shared_memory_alone():
    array = np.zeros(3)
    assert plait.index_add(plait.from_dlpack(array), [1, 1], 2).tolist() == [0, 4, 0]
    assert not array.any()


def test_a_weighted_bincount_takes_few_kernels():
    keys, weights = plait.asarray(np.arange(100_000) % 7), plait.asarray(np.ones(100_000))
    plait.reset_stats()
    assert plait.bincount(keys, weights).tolist() == [14286] * 5 + [14285] * 2
    assert plait.stats().kernels_launched <= 5


def test_a_nan_reduction_is_one_kernel():
    x = plait.asarray(HOLES)
    for function in (plait.nanmean, plait.nanstd, plait.nanmax, plait.logsumexp):
        assert plait.explain(function(x, -1)).count("kernel") == 1


@pytest.mark.parametrize(
    ("error", "words", "expression"),
    [
        (IndexError, "nanargmax of nothing but NaN", "xp.nanargmax(h, -1).tolist()"),
        (ValueError, "quantile: a fraction of 50", "xp.quantile(x, 50)"),
        (ValueError, "nanmean: axis 3", "xp.nanmean(x, 3)"),
        (ValueError, "bincount: -1 is negative", "xp.bincount(v - 1)"),
        (TypeError, "counts integers", "xp.bincount(t)"),
        (ValueError, "no finite range from .*nan; give one", "xp.histogram(h)"),
        (ValueError, "edges must rise", "xp.histogram(x, v)"),
        (ValueError, "not two vectors", "xp.interp(x, t, v[1:])"),
        (ValueError, "fewer than 3 samples", "xp.gradient(t[:2], edge_order=2)"),
        (ValueError, "more than two axes", "xp.cov(x)"),
        (TypeError, "ddof or correction, not both", "xp.var(x, ddof=1, correction=1)"),
    ],
)
def test_bad_arguments_are_named(error, words, expression):
    with pytest.raises(error, match=words):
        eval(expression, {"xp": plait} | {k: plait.asarray(v) for k, v in DATA.items()})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("ends", [(0, 1), (-3.3, 0.7), (1000, 1000.5), (1e6, 1e6 + 9)])
def test_values_at_and_beside_even_edges_fall_in_their_own_bins(ends, dtype):
    edges = np.asarray(plait.histogram(plait.zeros(1, dtype=dtype), 97, ends)[1])
    beside = [
        np.nextafter(edges[keeps_subnormals() | (edges != 0)], way) for way in (-np.inf, np.inf)
    ]
    a = np.concat([edges, *beside, np.array([np.nan, np.inf, -np.inf, -1e30], dtype)])
    expected = np.histogram(a[~np.isnan(a)], edges)[0].tolist()
    assert plait.histogram(a, 97, ends)[0].tolist() == expected
    assert plait.histogram(a, 97, ends, weights=np.ones_like(a))[0].tolist() == expected
