"""plait.numpy.random: distributions beside SciPy's; shapes, dtypes and errors beside NumPy's."""

import collections
import copy
import inspect
import itertools
import math
import os
import pickle
import subprocess
import sys

import numpy
import pytest
from beside_numpy import agree
from checks import is_imitated

import plait
import plait.numpy as np

stats = pytest.importorskip("scipy.stats")

COUNT = 40_000
LEAST_CHANCE = 1e-4


@pytest.fixture(autouse=True)
def _wide_device(device):
    if str(device).startswith("webgpu"):
        pytest.skip("WebGPU has no 64-bit dtypes")


@pytest.fixture
def _fast_device(device):
    if is_imitated():
        pytest.skip("the imitated GPU runs a sample")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def assert_counts_fit(counts, chances):
    assert stats.chisquare(counts, numpy.multiply(chances, sum(counts))).pvalue > LEAST_CHANCE


def assert_fits(x, law):
    """By counts between quantiles that reach into the tails, and by two moments."""
    x = numpy.asarray(x)
    levels = numpy.concatenate([[0.001, 0.004], numpy.linspace(0.02, 0.98, 25), [0.996, 0.999]])
    edges = numpy.unique(law.ppf(levels))
    chances = numpy.diff(law.cdf(edges), prepend=0, append=1)
    counts = numpy.bincount(numpy.searchsorted(edges, x), minlength=len(chances))
    assert counts[chances < 1e-12].sum() == 0
    assert_counts_fit(counts[chances >= 1e-12], chances[chances >= 1e-12])
    mean, variance, excess = law.stats("mvk")
    if numpy.isfinite(excess):
        assert abs(x.mean() - mean) < 4.5 * math.sqrt(variance / x.size)
        assert abs(x.var() / variance - 1) < 4.5 * math.sqrt((excess + 2 + 8 / x.size) / x.size)


# For each method, SciPy's law as a function of its parameters, and some of those.
LAWS = {
    "beta": (stats.beta, [(2, 5), (0.3, 0.6)]),
    "binomial": (stats.binom, [(1, 0.3), (20, 0.9), (40, 0.4), (10**9, 1e-8), (10**12, 0.7)]),
    "chisquare": (stats.chi2, [(0.5,), (7,)]),
    "exponential": (lambda scale: stats.expon(0, scale), [(2.5,)]),
    "f": (stats.f, [(3, 20)]),
    "gamma": (lambda a, scale: stats.gamma(a, 0, scale), [(0.1, 2), (1, 1), (3.5, 2), (1e5, 1)]),
    "geometric": (stats.geom, [(0.4,), (1e-9,)]),
    "gumbel": (stats.gumbel_r, [(1, 2)]),
    "hypergeometric": (
        lambda good, bad, taken: stats.hypergeom(good + bad, good, taken),
        [(5, 3, 4), (2, 90, 7), (300, 200, 450)],
    ),
    "laplace": (stats.laplace, [(1, 2)]),
    "logistic": (stats.logistic, [(1, 2)]),
    "lognormal": (lambda mean, sigma: stats.lognorm(sigma, 0, math.exp(mean)), [(1, 0.5)]),
    "logseries": (stats.logser, [(0.8,)]),
    "negative_binomial": (stats.nbinom, [(2.5, 0.1)]),
    "noncentral_chisquare": (stats.ncx2, [(0.5, 3), (4, 30)]),
    "noncentral_f": (stats.ncf, [(3, 20, 2)]),
    "normal": (stats.norm, [(1, 2)]),
    "pareto": (stats.lomax, [(1.5,)]),
    "poisson": (stats.poisson, [(0.05,), (15.9,), (16,), (300.5,), (1e5,)]),
    "power": (stats.powerlaw, [(2.5,)]),
    "random": (stats.uniform, [()]),
    "rayleigh": (lambda scale: stats.rayleigh(0, scale), [(2,)]),
    "standard_cauchy": (stats.cauchy, [()]),
    "standard_exponential": (stats.expon, [()]),
    "standard_gamma": (stats.gamma, [(0.7,)]),
    "standard_normal": (stats.norm, [()]),
    "standard_t": (stats.t, [(1.5,), (12,)]),
    "triangular": (
        lambda a, c, b: stats.triang((c - a) / (b - a), a, b - a),
        [(1, 2, 5), (0, 0, 1)],
    ),
    "uniform": (lambda low, high: stats.uniform(low, high - low), [(-1, 3)]),
    "wald": (lambda mean, scale: stats.invgauss(mean / scale, 0, scale), [(2, 5)]),
    "weibull": (stats.weibull_min, [(1.7,)]),
    "zipf": (stats.zipf, [(2.5,)]),
    "integers": (stats.randint, [(-3, 9), (5, 10**9)]),
}
ON_AN_IMITATED_GPU = ["normal", "gumbel", "geometric"]


@pytest.mark.parametrize("name", LAWS)
def test_a_distribution_fits(name, rng):
    if is_imitated() and name not in ON_AN_IMITATED_GPU:
        pytest.skip("the imitated GPU runs a sample")
    law, rows = LAWS[name]
    for row in rows:
        assert_fits(getattr(rng, name)(*row, size=COUNT), law(*row))
    if len(rows) > 1:
        columns = getattr(rng, name)(*map(np.array, zip(*rows, strict=True)), (COUNT, len(rows)))
        for row, x in zip(rows, columns.T, strict=True):
            assert_fits(x, law(*row))


@pytest.mark.usefixtures("_fast_device")
@pytest.mark.parametrize(
    ("name", "parameters", "mean", "variance"),
    [
        ("poisson", (1e18,), 10**18, 1e18),
        ("binomial", (2**62, 0.25), 2**60, 3 * 2.0**58),
        ("gamma", (1e18,), 1e18, 1e18),
        ("hypergeometric", (4 * 10**8,) * 3, 2 * 10**8, 5e7),
        ("vonmises", (0, 1e20), 0, 1e-20),
    ],
)
def test_huge_parameters_give_normal_numbers(name, parameters, mean, variance, rng):
    x = getattr(rng, name)(*parameters, size=COUNT)
    assert_fits((x - mean) / math.sqrt(variance), stats.norm())


@pytest.mark.usefixtures("_fast_device")
@pytest.mark.parametrize("kappa", [1e-3, 0.7, 9])
def test_angles_fit(kappa, rng):
    angles = numpy.asarray(rng.vonmises(3, kappa, COUNT))
    assert abs(angles).max() <= math.pi
    assert_fits(stats.vonmises.cdf(angles - 3, kappa) % 1, stats.uniform())


@pytest.mark.usefixtures("_fast_device")
@pytest.mark.parametrize("share", [0.75, 1])
def test_wide_integers_have_no_bias(share, rng):
    x = rng.integers(np.zeros(COUNT, int), int(share * 2**64), dtype="u8")
    assert_fits(x / 2.0**64, stats.uniform(0, share))


def form(x):
    """What is not random in a result. A lazy scalar stands for one of NumPy's."""
    if not hasattr(x, "dtype"):
        return type(x).__name__
    return isinstance(x, np.ndarray | numpy.ndarray), x.shape, x.dtype


def agree_in_form(name, *arguments, kinds=("default_rng", "RandomState"), **keywords):
    for kind in kinds:

        def text(np, *arguments, kind=kind):
            return form(getattr(getattr(np.random, kind)(0), name)(*arguments, **keywords))

        agree(text, *arguments)


@pytest.mark.usefixtures("_fast_device")
@pytest.mark.parametrize("name", sorted({*LAWS, "vonmises"} - {"integers"}))
def test_shapes_and_checks_agree(name):
    row = LAWS[name][1][0] if name in LAWS else (0, 1)
    for size in [None, (), 0, (2, 1), -1, 2.0]:
        agree_in_form(name, *row, size=size)
    for i, value in enumerate(row):

        def given(x, i=i):
            return *row[:i], x, *row[i + 1 :]

        agree_in_form(name, *given(numpy.array(value)))
        for size in [None, (3, 2), 3]:
            agree_in_form(name, *given([value, value]), size=size, kinds=["default_rng"])
        for odd in (
            [-1, 0, 2]
            if name == "hypergeometric" or (name, i) == ("binomial", 0)
            else [-1, 0, 2, math.nan]
        ):
            agree_in_form(name, *given(odd), size=2, kinds=["default_rng"])
            agree_in_form(name, *given(numpy.array([value, odd])), kinds=["default_rng"])


TABLE = numpy.arange(12.0).reshape(3, 4)
NEW, OLD = {"kinds": ["default_rng"]}, {"kinds": ["RandomState"]}
CALLS = [
    *(
        (name, bounds, {**kind, **keywords})
        for name, kind in [("integers", NEW), ("randint", OLD)]
        for bounds, keywords in [
            ((5,), {}),
            ((numpy.array(5),), {}),
            ((1.5, 5.5), {"size": ()}),
            ((2,), {"size": 3, "dtype": bool}),
            ((0, 256), {"size": 3, "dtype": "u1"}),
            ((0, 257), {"size": 3, "dtype": "u1"}),
            (([-1], 3), {"dtype": "u1"}),
            (([0, 1], 2**64), {"dtype": "u8"}),
            (([[0], [1]], [2, 3]), {"dtype": "i2"}),
            (([0, 3], [2, 3]), {}),
            ((3, 3), {"size": 2}),
            ((3, 3), {"size": 0}),
            ((3,), {"size": 2, "dtype": float}),
        ]
    ),
    ("integers", (3, 3), {**NEW, "size": 2, "endpoint": True}),
    ("random", (2, "f4"), NEW),
    ("random", (None, "f4"), NEW),
    ("random", (2, "f2"), NEW),
    ("random", (None, float, TABLE[0].astype("f4")), NEW),
    ("standard_normal", (2, "f4"), NEW),
    ("standard_exponential", (2, "f4", "inv"), NEW),
    ("standard_gamma", ([1, 2], None, "f4"), NEW),
    *((name, (), OLD) for name in ["rand", "randn", "random_sample", "tomaxint"]),
    *((name, (2,), OLD) for name in ["rand", "randn", "random_sample", "tomaxint"]),
    ("random_integers", (1, 6, 2), OLD),
    ("bytes", (3,), {}),
    ("choice", (5,), {}),
    ("choice", (5, ()), {}),
    ("choice", ([1.5, 2],), {}),
    ("choice", (TABLE[0],), {}),
    ("choice", (TABLE[0], (2, 2), False), {}),
    ("choice", (TABLE,), {}),
    ("choice", (TABLE, 2), {**NEW, "axis": -1, "shuffle": False}),
    ("choice", (2, None, True, numpy.array([0.5, 0.5])), {}),
    *(("choice", (2, 2, False, p), {}) for p in [[1], [1, 0], [2, -1], [0.5, 0.6], [math.nan, 1]]),
    *(
        ("choice", arguments, {})
        for arguments in [(0, 1), (0, 0), ([], 1), (2.5, 1), (2, 3, False)]
    ),
    *(("permutation", (x,), {}) for x in [4, 0, [1.5, 2], TABLE, 2.5]),
    ("permutation", (TABLE, 2), NEW),
    ("permuted", (TABLE,), NEW),
    ("multinomial", (5, [0.2, 0.3, 0.5]), {}),
    ("multinomial", (5, [1.0], (2, 0)), {}),
    ("multinomial", (0, [0.5, 0.5], 2), {}),
    ("multinomial", ([[1], [2]], [[0.5, 0.5]] * 3), NEW),
    *(("multinomial", row, {}) for row in [(-1, [1]), (1, [0.6, 0.6, 0]), (1, [-0.1, 1])]),
    *(("dirichlet", row, {}) for row in [([1, 2],), ([1, 2], (3, 1)), ([-1, 2],), ([[1, 2]],)]),
    ("multivariate_hypergeometric", ([3, 4], 2, 5), NEW),
    *(("multivariate_hypergeometric", (x, 8), NEW) for x in [[3, 4], [9.5], [-1, 20], []]),
    ("multivariate_normal", ([0, 0], [[1, 0], [0, 1]]), {}),
    ("multivariate_normal", ([0, 0], [[1, 2], [2, 1]], 3, "raise"), {}),
    ("multivariate_normal", ([0, 0], [[1]]), {}),
]


@pytest.mark.usefixtures("_fast_device")
@pytest.mark.parametrize(("name", "arguments", "keywords"), CALLS)
def test_other_calls_agree_in_form(name, arguments, keywords):
    agree_in_form(name, *arguments, **keywords)


@pytest.mark.usefixtures("_fast_device")
def test_degenerate_parameters_give_one_value():
    def text(np):
        rng = np.random.default_rng(0)
        counts = [rng.poisson(0, 9), rng.binomial(7, [0, 1]), rng.binomial(0, 0.5, 9)]
        counts += [rng.geometric(1, 9), rng.logseries(0, 9), rng.zipf(1e4, 9)]
        counts += [
            rng.hypergeometric([0, 3, 2], [0, 0, 5], [0, 2, 7]),
            rng.multinomial(4, [0, 1, 0]),
        ]
        reals = [rng.gamma(0, 1, 9), rng.weibull(0, 9), rng.normal(2, 0, 9), rng.dirichlet([0, 3])]
        return counts, reals, rng.gamma(math.nan, 1, 9), rng.vonmises(0, math.nan, 9)

    agree(text)


def assert_rows_fit(rows, chances):
    """`chances` has one for each row that can occur."""
    counts = collections.Counter(map(tuple, numpy.asarray(rows).tolist()))
    assert counts.keys() == chances.keys()
    assert_counts_fit([counts[row] for row in chances], list(chances.values()))


@pytest.mark.usefixtures("_fast_device")
def test_vectors_fit(rng):
    p, colors = [0.3, 0.2, 0.15, 0.25, 0.1], [3, 5, 4, 3, 6]
    outcomes = [row for row in itertools.product(range(4), repeat=5) if sum(row) == 3]
    law = stats.multinomial(3, p)
    chances = dict(zip(outcomes, law.pmf(outcomes), strict=True))
    assert_rows_fit(rng.multinomial(3, p, COUNT), chances)
    assert_rows_fit(rng.multinomial([3] * COUNT, p), chances)
    assert_fits(rng.multinomial(1000, p, COUNT)[:, 3], stats.binom(1000, p[3]))
    law = stats.multivariate_hypergeom(colors, 3)
    drawn = rng.multivariate_hypergeometric(colors, 3, COUNT)
    assert_rows_fit(drawn, {row: law.pmf(row) for row in outcomes})

    shares = rng.dirichlet([0.2, 1, 4], COUNT)
    assert_fits(shares[:, 0], stats.beta(0.2, 5))
    assert_fits(shares[:, 0] + shares[:, 2], stats.beta(4.2, 1))
    assert_rows_fit(rng.beta(1e-315, 3e-315, (COUNT, 1)), {(0,): 0.75, (1,): 0.25})
    assert np.allclose(rng.dirichlet([1e-5] * 3, 99).sum(axis=1), 1)
    for method in ["svd", "eigh", "cholesky"]:
        x = rng.multivariate_normal([1, 2], [[2, -1], [-1, 3]], COUNT, method=method)
        assert_fits(x @ [1, 2], stats.norm(5, math.sqrt(10)))


@pytest.mark.usefixtures("_fast_device")
def test_choices_fit(rng):
    p = [0.2, 0, 0.5, 0.3]
    assert_rows_fit(rng.choice(4, (COUNT, 1), p=p), {(0,): 0.2, (2,): 0.5, (3,): 0.3})
    pairs = list(itertools.permutations([0, 2, 3], 2))
    drawn = [rng.choice(4, 2, False, p).tolist() for _ in range(400)]
    assert_rows_fit(drawn, {(i, j): p[i] * p[j] / (1 - p[i]) for i, j in pairs})
    for population in [COUNT, 9 * COUNT, 10**15]:
        picks = rng.choice(population, COUNT, replace=False)
        assert len(np.unique(picks)) == COUNT
        assert_fits(picks[: COUNT // 4] / population, stats.uniform())


def shuffled(rng, x, **keywords):
    rng.shuffle(x, **keywords)
    return x


@pytest.mark.usefixtures("_fast_device")
def test_every_order_is_as_likely(rng):
    orders = dict.fromkeys(itertools.permutations(range(3)), 1 / 6)
    assert_rows_fit(rng.permuted(np.tile(np.arange(3), (COUNT, 1)), axis=1), orders)
    for arrange in [
        lambda: rng.permutation(3).tolist(),
        lambda: shuffled(rng, [0, 1, 2]),
        lambda: shuffled(rng, np.array([[0, 1, 2]]), axis=1)[0].tolist(),
    ]:
        assert_rows_fit([arrange() for _ in range(120)], orders)


@pytest.mark.usefixtures("_fast_device")
def test_out_is_filled(rng):
    out = np.zeros(COUNT, "f4")
    assert rng.standard_normal(dtype="f4", out=out) is out
    assert_fits(out.astype(float), stats.norm())
    before = out.copy()
    assert rng.permuted(out, out=out) is out
    assert np.array_equal(np.sort(out), np.sort(before))


def some(rng):
    return rng.random(), rng.normal(size=3).tolist(), rng.standard_normal()


@pytest.mark.usefixtures("_fast_device")
def test_a_seed_or_a_state_repeats_its_numbers():
    seeds = [7, 2**100, [1, 2], np.random.SeedSequence(5)]
    found = [some(np.random.default_rng(seed)) for seed in seeds]
    assert found == [some(np.random.default_rng(seed)) for seed in seeds]
    assert some(np.random.default_rng(np.array([1, 2]))) == found[2]

    rng = np.random.Generator(np.random.MT19937(1))
    assert np.random.default_rng(rng) is rng
    found += map(some, [*rng.spawn(2), np.random.default_rng(), np.random.default_rng()])
    assert len({tuple(each[1]) for each in found}) == len(found)

    for own in [rng, np.random.RandomState(1)]:
        some(own)
        twins = copy.deepcopy(own), pickle.loads(pickle.dumps(own))
        assert some(twins[0]) == some(twins[1]) == some(own)
    np.random.seed(3)
    state, first = np.random.get_state(), some(np.random)
    assert first == some(np.random.RandomState(3)) != some(np.random)
    np.random.set_state(state)
    assert some(np.random) == first


def test_scipy_takes_the_generators_and_the_seed():
    for make in [np.random.RandomState, np.random.default_rng]:
        assert (
            stats.norm.rvs(size=2, random_state=make(1)).tolist() == make(1).normal(size=2).tolist()
        )
    np.random.seed(1)
    assert stats.norm.rvs() == np.random.RandomState(1).randn()


FORKS = """
import os, numpy.random, plait.numpy as np
for _ in range(2):
    if os.fork() == 0:
        print(np.random.rand(), *np.random.rand(1), flush=True)
        os._exit(0)
    os.wait()
print(np.random.rand(), *np.random.rand(1))
"""


def test_forked_processes_have_streams_of_their_own(device):
    if str(device) != "cpu":
        pytest.skip("only the CPU works after a fork")
    environment = {**os.environ, "PLAIT_DEVICE": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", FORKS], env=environment, text=True)
    assert len(set(printed.split())) == 6


def test_draws_are_lazy_and_have_gradients_or_refuse(rng):
    before = plait.stats().host_transfers
    plait.eval(rng.laplace(0, 2, 9) + rng.integers(5, size=9) * rng.binomial(1, 0.5, 9))
    assert plait.stats().host_transfers == before

    slope = plait.grad(lambda scale: np.random.default_rng(2).normal(0, scale).sum())(np.ones(3))
    assert slope.tolist() == np.random.default_rng(2).normal(size=3).tolist()
    with pytest.raises(TypeError, match="detach the parameter"):
        plait.grad(lambda shape: rng.gamma(shape).sum())(np.ones(3))


def test_no_name_is_missing():
    assert set(np.random.__all__) >= set(numpy.random.__all__)
    for kind in ["Generator", "RandomState"]:
        own = getattr(np.random, kind)
        inherited = [
            name
            for name in dir(own)
            if name[0] != "_" and not inspect.isfunction(getattr(own, name))
        ]
        assert inherited == ["bit_generator"] * (kind == "Generator")
