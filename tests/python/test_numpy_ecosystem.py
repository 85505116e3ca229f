"""plait.numpy's names beside NumPy's, and its arrays in other libraries."""

import inspect

import numpy
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
from beside_numpy import assert_alike, drawn

import plait
import plait.numpy as np

# Strings, objects, dates, records, masked arrays, matrices, long doubles, and NumPy's own build.
NOT_NUMERIC = """
    bytes_ char character flexible fromregex str_ strings object_ frompyfunc void rec recarray
    busday_count busday_offset busdaycalendar datetime64 datetime_as_string datetime_data is_busday
    isnat timedelta64 ma matrix asmatrix bmat clongdouble complex256 float128 longdouble
    core ctypeslib f2py get_include info show_config show_runtime test record
"""
MODULES = ["", "linalg", "fft", "lib.stride_tricks"]


def module_of(package, path):
    for name in filter(None, path.split(".")):
        package = getattr(package, name)
    return package


def numeric_names(path):
    module = module_of(numpy, path)
    names = getattr(module, "__all__", None) or dir(module)
    return {name for name in names if name[0] != "_"} - set(NOT_NUMERIC.split())


@pytest.mark.parametrize("path", [*MODULES, "ndarray"])
def test_nearly_all_numeric_names_exist(path):
    names = numeric_names(path)
    missing = {name for name in names if not hasattr(module_of(np, path), name)}
    assert len(missing) <= 0.02 * len(names), missing


@pytest.mark.parametrize("path", MODULES)
def test_functions_take_numpys_keywords(path):
    for name in numeric_names(path):
        theirs, ours = (getattr(module_of(package, path), name, None) for package in (numpy, np))
        if not inspect.isfunction(ours):
            continue
        try:
            wanted = inspect.signature(theirs).parameters.values()
        except ValueError:
            continue
        own = inspect.signature(ours).parameters
        if not any(each.kind == each.VAR_KEYWORD for each in own.values()):
            named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
            assert {each.name for each in wanted if each.kind in named} <= own.keys(), name


def test_numpys_own_functions_stay_on_the_device(device):
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("it lacks float64")
    values = drawn((4, 3))

    def text(x):
        y = numpy.concatenate([numpy.exp(x), numpy.float64(2) * x]) - numpy.mean(x, axis=0)
        return numpy.add.reduce(numpy.linalg.norm(y, axis=1) * scipy.special.erfc(y.T), axis=1)

    x = np.asarray(values)
    plait.reset_stats()
    y = text(x)
    assert plait.stats().host_transfers == 0 and y.device == device
    assert_alike(y, text(values))


def test_numpy_works_on_copies_for_what_plait_lacks():
    x = np.array([1, 0])
    assert numpy.where(x, "a", "b").tolist() == ["a", "b"]
    assert numpy.array(["a", "b"])[x].tolist() == ["b", "a"]
    assert scipy.special.j0(x)[1] == 1
    numpy.testing.assert_array_equal(x, [1, 0])


def test_numpys_writes_reach_its_own_arrays():
    theirs = numpy.zeros(3)
    numpy.copyto(theirs, np.arange(3))
    numpy.add.at(theirs, np.array([0, 0]), 2)
    assert theirs.tolist() == [4, 1, 2]


def test_scipy_minimises_and_multiplies():
    t = np.linspace(0, 1, 9)
    found = scipy.optimize.minimize(lambda p: np.sum((t * p[0] - 2 * t) ** 2), np.ones(1))
    assert found.x[0] == pytest.approx(2)
    matrix = scipy.sparse.eye_array(9, format="csr") * 2
    assert (t @ matrix).tolist() == (matrix @ t).tolist() == (2 * t).tolist()


def test_pandas_takes_arrays_and_keeps_its_series():
    pandas = pytest.importorskip("pandas")
    x = np.arange(6.0).reshape(3, 2)
    table = pandas.DataFrame(x, columns=["a", "b"])
    table["c"] = x[:, 0] * 2
    assert table.dtypes.tolist() == [np.float64] * 3
    assert table[x[:, 0] > 1].c.tolist() == table.c.iloc[x[:, 0] > 1].tolist() == [4, 8]
    for series in (np.square(table.a), x[:, 0] * table.a, table.a * x[:, 0]):
        assert isinstance(series, pandas.Series) and series.tolist() == [0, 4, 16]


def test_matplotlib_draws_arrays():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    axes, x = figure.subplots(), np.linspace(0, 1, 5)
    (line,) = axes.plot(x, x**2)
    axes.scatter(x, x, c=x, s=x + 1)
    axes.fill_between(x, x, x + 1, where=x > 0.2)
    axes.contourf(*np.meshgrid(x, x), np.outer(x, x))
    image = axes.imshow(np.eye(3))
    counts, *_ = axes.hist(x, bins=2)
    figure.draw_without_rendering()
    assert line.get_xydata()[2].tolist() == [0.5, 0.25]
    assert image.get_array().sum() == 3 and counts.tolist() == [2, 3]


def test_scikit_learn_stays_with_arrays(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    sklearn = pytest.importorskip("sklearn")
    roc_curve = pytest.importorskip("sklearn.metrics").roc_curve
    labels, scores = [0, 1, 0, 1, 1], [0.1, 0.4, 0.5, 0.8, 0.4]
    with sklearn.config_context(array_api_dispatch=True):
        found = roc_curve(np.asarray(labels), np.asarray(scores))
    assert_alike(found, roc_curve(labels, scores))
    ridge, x = pytest.importorskip("sklearn.linear_model").Ridge(solver="svd"), drawn((9, 3))
    expected = ridge.fit(x[:, 1:], x[:, 0]).predict(x[:, 1:])
    with sklearn.config_context(array_api_dispatch=True):
        x = np.asarray(x, device="cpu")
        assert_alike(ridge.fit(x[:, 1:], x[:, 0]).predict(x[:, 1:]), expected)
