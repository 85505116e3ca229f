"""SciPy and scikit-learn, through the Array API, compute with plait.numpy's arrays."""

import importlib
import os

import numpy
import pytest
from beside_numpy import assert_alike

import plait
import plait.numpy as np

# SciPy reads this when it is imported.
os.environ["SCIPY_ARRAY_API"] = "1"

RANDOM = numpy.random.default_rng(1)
SCORES, LABELS = RANDOM.uniform(0.1, 0.9, (2, 12)), RANDOM.integers(0, 2, 12)


@pytest.fixture(autouse=True)
def _with_dispatch(device):
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("it lacks float64")
    with pytest.importorskip("sklearn").config_context(array_api_dispatch=True):
        yield


def function_at(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


@pytest.mark.parametrize(
    "path",
    [
        "scipy.special.log_softmax",
        "scipy.integrate.cumulative_trapezoid",
        "sklearn.metrics.pairwise.rbf_kernel",
    ],
)
def test_arrays_cost_no_more_transfers_than_tensors(path):
    function, transfers = function_at(path), []
    for x in plait.asarray(SCORES), np.asarray(SCORES):
        plait.reset_stats()
        found = function(x)
        transfers.append(plait.stats().host_transfers)
    assert transfers[1] <= transfers[0]
    assert_alike(found, function(SCORES))


@pytest.mark.parametrize(
    ("path", "arguments"),
    [("sklearn.metrics.roc_curve", (LABELS, SCORES[0])), ("scipy.stats.rankdata", (LABELS,))],
)
def test_shapes_that_depend_on_data_need_no_download(path, arguments, monkeypatch):
    function = function_at(path)
    with monkeypatch.context() as patched:
        patched.setattr(np.ndarray, "__array__", lambda *_: pytest.fail("it was downloaded"))
        found = function(*map(np.asarray, arguments))
    assert_alike(found, function(*arguments))


def test_a_pending_scalar_can_be_mended_by_a_mask():
    total = np.ones(2).requires_grad_().sum()
    total[total > 1] = 5
    assert total == 5
    with pytest.raises(TypeError, match="item assignment"):
        total[()] = 1
