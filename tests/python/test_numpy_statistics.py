"""plait.numpy's reductions, statistics, quantiles and histograms, beside NumPy's."""

import numpy
import pytest
from beside_numpy import DTYPES, agree, drawn

import plait
import plait.numpy as np

TOTALS = ["sum", "prod", "nansum", "nanprod"]
EXTREMES = ["min", "max", "amin", "amax", "nanmin", "nanmax"]
SPREADS = ["var", "std", "nanvar", "nanstd"]
POSITIONS = ["argmin", "argmax", "nanargmin", "nanargmax"]
RUNNING = ["cumsum", "cumprod", "nancumsum", "nancumprod", "cumulative_sum", "cumulative_prod"]
OTHERS = ["any", "all", "ptp", "count_nonzero", "mean", "nanmean", "average", "median", "nanmedian"]
QUANTILES = ["quantile", "nanquantile", "percentile", "nanpercentile"]
METHODS = [
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"),
    *("lower", "higher", "nearest", "midpoint", "unknown"),
]
RULES = ["auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges"]
MASK = drawn((3, 4), bool, 3)
HOLED = numpy.where(MASK, drawn((3, 4)), numpy.nan)

pytestmark = pytest.mark.usefixtures("sampled_device")


def calls_agree(name, *arguments, **keywords):
    def text(np, arguments, values):
        return getattr(np, name)(*arguments, **dict(zip(keywords, values, strict=True)))

    agree(text, arguments, list(keywords.values()))


@pytest.mark.parametrize("name", TOTALS + EXTREMES + SPREADS + POSITIONS + RUNNING + OTHERS)
def test_reductions_of_every_dtype_and_shape(name):
    for dtype in DTYPES:
        calls_agree(name, drawn((3, 4), dtype), axis=-1)
    for x in (HOLED, HOLED + 1j, numpy.full((2, 2), numpy.nan), drawn((0, 3)), drawn((3, 1), "b")):
        # NumPy's `average` divides by the size of an empty result.
        for axis in (None, 0, 1, 2) if x.size or name != "average" else (0,):
            calls_agree(name, x, axis=axis)
    calls_agree(name, drawn(()))
    calls_agree(name, [1, 2.5])
    calls_agree(name, HOLED, axis=0.5)
    for shape in (3, (3, 4)):
        calls_agree(
            name, drawn((3, 4)), axis=1, out=numpy.zeros(shape, "l" if "arg" in name else "d")
        )
    if name not in RUNNING:
        for axis in (None, 1, (0, 2), ()):
            calls_agree(name, drawn((2, 3, 4)), axis=axis, keepdims=True)


@pytest.mark.parametrize(
    ("names", "keywords"),
    [
        (TOTALS + EXTREMES, {"initial": 0.5, "where": MASK, "axis": 0}),
        ([*TOTALS, *EXTREMES, *SPREADS, "mean", "nanmean", "any", "all"], {"where": MASK[0]}),
        ([*SPREADS, "mean", "nanmean"], {"where": ~MASK, "axis": 1, "keepdims": True}),
        ([*TOTALS, *SPREADS, *RUNNING, "mean", "nanmean"], {"dtype": "f", "axis": 0}),
        ([*TOTALS, "mean", "nanmean", "cumsum"], {"dtype": "i"}),
        (SPREADS, {"ddof": 1.5}),
        (SPREADS, {"ddof": 3, "axis": 0}),
        (SPREADS, {"correction": 1, "axis": 1}),
        (SPREADS, {"correction": 1, "ddof": 1}),
        (SPREADS, {"mean": numpy.ones((3, 1)), "axis": 1}),
        (RUNNING[-2:], {"include_initial": True, "axis": 1}),
        (["average"], {"returned": True, "axis": 0}),
        (["average"], {"returned": True, "axis": 0, "weights": [1, 2, 4], "keepdims": True}),
        (["average"], {"weights": drawn((4, 3)), "axis": (1, 0)}),
        (["average"], {"weights": MASK, "returned": True}),
        (["average"], {"weights": [1, -1, 0], "axis": 0}),
        (["average"], {"weights": [1, 2, 3], "axis": 1}),
        (["average"], {"weights": [1, 2, 3]}),
        (["cov", "corrcoef"], {}),
        (["cov", "corrcoef"], {"y": drawn(3), "rowvar": False}),
        (["cov", "corrcoef"], {"y": drawn((2, 4), "D")}),
        (["cov", "corrcoef"], {"y": drawn((1, 1, 4))}),
        (["cov", "corrcoef"], {"dtype": "f"}),
        (["cov"], {"bias": True}),
        (["cov"], {"ddof": 0.5}),
        (["cov"], {"fweights": [1, 2, 0, 3], "ddof": 2}),
        (["cov"], {"fweights": [1, 2, 0, 3], "aweights": [0.5, 1, 2, 1], "y": drawn(4, "D")}),
        *((["cov"], {"fweights": bad}) for bad in ([1, 2], [1, 1, 1, 1.5], [1, 1, 1, -1])),
    ],
)
def test_keywords(names, keywords):
    for name in names:
        for x in (drawn((3, 4), "h"), drawn((3, 4)), *([HOLED] if "nan" in name else [])):
            calls_agree(name, x, **keywords)


def test_the_covariance_of_one_variable_has_no_axes():
    agree(lambda np, x: (np.cov(x), np.corrcoef(x), np.cov(x, aweights=x * x)), drawn(5))


@pytest.mark.parametrize("name", ["sum", "max", "any", "mean", "std", "argmin", "cumsum"])
def test_another_librarys_object_is_left_to_its_method(name):
    other = type("Other", (), {name: lambda self, **given: given})()
    assert getattr(np, name)(other, 1) == {"axis": 1} | ({"ddof": 0} if name == "std" else {})


@pytest.mark.parametrize("method", METHODS)
def test_quantiles(method):
    fractions = numpy.array([0, 0.125, 0.3, 0.5, 0.625, 0.75, 1])
    for name in QUANTILES:
        whole = 100 if "percentile" in name else 1
        calls_agree(name, HOLED, fractions * whole, 1, method=method)
        calls_agree(name, drawn((2, 3, 4), "f"), 0.4 * whole, (0, 2), method=method, keepdims=True)
        calls_agree(name, drawn(9, "b"), fractions * whole, method=method)
    calls_agree("quantile", drawn(5, "b"), 1, method=method)
    calls_agree("quantile", drawn(5, "h"), [[0.25], [0.7]], method=method)


@pytest.mark.parametrize("name", QUANTILES)
def test_weights_and_mistakes_in_quantiles(name):
    q = numpy.linspace(0, 100 if "percentile" in name else 1, 6)
    for x in (HOLED, drawn((3, 4), "i")):
        for weights in ([[0, 2, 1, 3]] * 3, abs(drawn((3, 4))), -abs(drawn((3, 4))), [1, 1]):
            calls_agree(name, x, q, 1, weights=weights, method="inverted_cdf")
    calls_agree(name.removeprefix("nan"), HOLED, q, 1, weights=[1, 2, 3, 0], method="inverted_cdf")
    calls_agree(name, HOLED, q, weights=MASK)
    calls_agree(name, drawn(3), q, weights=[0, 0, 0], method="inverted_cdf")
    calls_agree(name, HOLED, q, 0, numpy.zeros((6, 4)))
    calls_agree(name, drawn(3, "D"), q)
    calls_agree(name, drawn(0), 0.5)
    for bad in (-1, [0, 101], numpy.nan):
        calls_agree(name, HOLED, bad)


@pytest.mark.parametrize("bins", [1, 7, [-9, -1, -1, 0.5, 3], *RULES])
def test_histograms(bins):
    for x in (drawn((20, 9)), drawn(50, "f"), drawn(99, "b"), numpy.ones(3), drawn(0), HOLED):
        calls_agree("histogram", x, bins)
        calls_agree("histogram_bin_edges", x, bins, (-1, 3))
    calls_agree("histogram", drawn(50), bins, (-1, 1), True, abs(drawn(50, seed=1)))
    calls_agree("histogram", drawn(50), bins, weights=drawn(50, "i"))


def test_mistakes_in_histograms():
    for bins in (0, 2.5, [2, 1], [[1, 2]], "unknown"):
        calls_agree("histogram", drawn(9), bins)
    calls_agree("histogram", drawn(9), weights=drawn(5))
    calls_agree("histogram", drawn(9), range=(1, 0))
    calls_agree("histogram", [1, 1 + 2e-16])


@pytest.mark.parametrize("bins", [3, (2, 4), [-1, 0, 2], ([-2, 0, 0.5], 3), (1, 0), (1, 2.5)])
def test_histograms_of_points(bins):
    points = drawn((40, 2))
    for keywords in ({}, {"range": [(-1, 1), None], "density": True}, {"weights": drawn(40, "i")}):
        calls_agree("histogramdd", points, bins, **keywords)
        calls_agree("histogram2d", *points.T, bins, **keywords)
    calls_agree("histogramdd", list(drawn((3, 20), "b")), bins)
    calls_agree("histogramdd", points[:0], bins)


def test_bincount():
    for x in (drawn(9, "B"), drawn(9, "?"), drawn(9, "l"), drawn(9), drawn((3, 3), "B")):
        calls_agree("bincount", x)
        calls_agree("bincount", x, drawn(9, "f"), 12)
    calls_agree("bincount", [], minlength=2)
    calls_agree("bincount", [1], minlength=-1)


def test_gradients():
    def slopes(text):
        return plait.grad(text)(np.array([1.0, np.nan, 2.0, 6.0])).tolist()

    assert slopes(np.nanmean) == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3])
    assert slopes(lambda x: np.nanvar(x, ddof=1)) == pytest.approx([-2, 0, -1, 3])
    assert slopes(np.nanmax) == [0, 0, 0, 1]
    assert slopes(lambda x: np.nanquantile(x, 2 / 3, method="hazen")) == [0, 0, 0.5, 0.5]
    assert slopes(lambda x: np.quantile([0.0, 5.0], x[0] / 4)) == [1.25, 0, 0, 0]
    assert slopes(lambda x: np.histogram([0, 9, 1, 5], [0, 2], weights=x)[0][0]) == [1, 0, 1, 0]


def test_reductions_leave_the_data_on_its_device(device):
    x = np.asarray(drawn((3, 4)))
    plait.reset_stats()
    results = [x.sum(where=x > 0), np.nanstd(x, 0), x.argmax(), np.maximum.accumulate(x), np.cov(x)]
    results += [np.convolve(x[0], x[1], "valid"), np.gradient(x[0]), np.polyval(x[0], x)]
    plait.eval(*results)
    assert plait.stats().host_transfers == 0
    assert {np.asarray(each).device for each in results} == {device}
