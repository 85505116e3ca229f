"""Code that others wrote to the Array API standard gives NumPy's results on tensors."""

import os

import numpy as np
import pytest
from checks import assert_close

import plait

# SciPy reads this when it is imported.
os.environ["SCIPY_ARRAY_API"] = "1"

pytestmark = pytest.mark.usefixtures("device")

DATA = np.random.default_rng(1).uniform(0.5, 2, size=(12, 6))


def assert_agrees(function):
    result = function(plait.asarray(DATA))
    assert isinstance(result, plait.Tensor)
    assert_close(result, function(DATA), 1e-9)


def test_einops():
    einops = pytest.importorskip("einops.array_api")
    assert_agrees(lambda x: einops.rearrange(x, "(a b) (c d) -> d (c a) b", a=3, c=2))
    assert_agrees(lambda x: einops.reduce(x, "(a b) c -> c a", "max", b=4))
    assert_agrees(lambda x: einops.repeat(x, "a b -> a n (m b)", n=2, m=3))
    assert_agrees(lambda x: einops.unpack(*einops.pack([x, x[:, 0]], "a *"), "a *")[1])


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("special", "logsumexp"),
        ("special", "softmax"),
        ("stats", "zscore"),
        ("stats", "skew"),
        ("stats", "gmean"),
        ("stats", "sem"),
        ("integrate", "trapezoid"),
    ],
)
def test_scipy(module, name):
    function = getattr(pytest.importorskip(f"scipy.{module}"), name)
    assert_agrees(lambda x: function(x, axis=0))


@pytest.fixture
def sklearn():
    module = pytest.importorskip("sklearn")
    with module.config_context(array_api_dispatch=True):
        yield module


@pytest.mark.parametrize("name", ["MinMaxScaler", "MaxAbsScaler", "StandardScaler", "Normalizer"])
def test_scikit_learns_scalers(sklearn, name):
    scaler = getattr(pytest.importorskip("sklearn.preprocessing"), name)
    assert_agrees(lambda x: scaler().fit_transform(x))


@pytest.mark.parametrize(
    "name",
    ["rbf_kernel", "polynomial_kernel", "sigmoid_kernel", "chi2_kernel", "cosine_similarity"],
)
def test_scikit_learns_kernels(sklearn, name):
    kernel = getattr(pytest.importorskip("sklearn.metrics.pairwise"), name)
    assert_agrees(lambda x: kernel(x, x[:5]))


@pytest.mark.parametrize("solver", ["full", "covariance_eigh", "randomized"])
def test_scikit_learns_pca(sklearn, sampled_device, solver):
    pca = pytest.importorskip("sklearn.decomposition").PCA
    options = {"svd_solver": solver, "power_iteration_normalizer": "QR", "random_state": 0}
    assert_agrees(lambda x: pca(3, **options).fit_transform(x))
    assert_agrees(lambda x: pca(3, **options).fit(x).score_samples(x))


def test_scikit_learns_ridge(sklearn, sampled_device):
    ridge = pytest.importorskip("sklearn.linear_model").Ridge
    assert_agrees(lambda x: ridge(solver="svd").fit(x[:, 1:], x[:, 0]).predict(x[:, 1:]))


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_scikit_learns_gaussian_mixture(sklearn, sampled_device, covariance):
    mixture = pytest.importorskip("sklearn.mixture").GaussianMixture
    options = {"covariance_type": covariance, "init_params": "random", "random_state": 0}
    assert_agrees(lambda x: mixture(2, **options).fit(x[:, :2]).score_samples(x[:, :2]))
