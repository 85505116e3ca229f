"""What scripts do around their arrays, with Python itself and with other libraries."""

import array
import collections
import fractions
import gzip
import importlib
import inspect
import io
import numbers
import statistics

import numpy
import pytest
from beside_numpy import agree, assert_alike, drawn

import plait
import plait.numpy as np


@pytest.fixture(autouse=True)
def _on_each_device(device):
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("it lacks float64")


class Wrapper:
    def __init__(self, x):
        self.x = x

    def __array__(self, dtype=None, copy=None):
        return self.x


TEXTS = {
    "None as NaN": lambda np, x: (x.__setitem__(0, [1, None, 2]), x[1].fill(None)),
    "a fraction": lambda np, x: x.__setitem__((0, 0), fractions.Fraction(1, 4)),
    "no number": lambda np, x: x.__setitem__(0, object()),
    "fill with an array": lambda np, x: x.fill(x[0]),
    "other sequences": lambda np, x: x + collections.deque([1, 2, 3]) * (array.array("i", [2]) * x),
    "wrapping casts": lambda np, x: [np.array([-1.5, 300, 4e4]).astype(code) for code in "bBhH"],
    "bytes": lambda np, x: (bytes(np.arange(3)), bytes(x.T), x.data.tobytes()),
    "a class around an array": lambda np, x: np.array(Wrapper(x), "f4"),
    "a word for copy": lambda np, x: np.array(x, copy="never"),
    "an equivalent cast": lambda np, x: np.add(x, 1.0, casting="equiv"),
    "no equivalent cast": lambda np, x: np.add(x.astype("f4"), 1.0, casting="equiv"),
    "from_dlpack of None": lambda np, x: np.from_dlpack(None),
    "polynomial": lambda np, x: np.asarray(np.polynomial.Polynomial.fit(x[0], x[1], 1)(x)),
}


@pytest.mark.parametrize("name", TEXTS)
def test_idioms(name):
    agree(TEXTS[name], drawn((2, 3)))


@pytest.mark.parametrize(
    "text",
    [
        lambda: np.fft.fft([1], 2**70),
        lambda: np.bincount([1], minlength=2**70),
        lambda: np.gradient([1, 2], edge_order=2**70),
        lambda: np.ones(1).__array_namespace__(api_version=1.5),
    ],
)
def test_wrong_arguments_do_not_reach_the_bindings(text):
    with pytest.raises(ValueError):
        text()


def test_a_pending_scalar_is_a_number():
    x = np.arange(4.0).requires_grad_()
    assert isinstance(x[0], numbers.Number) and statistics.mean(x) == 1.5


def test_numpys_other_modules_can_be_imported():
    legendre = importlib.import_module("plait.numpy.polynomial.legendre")
    assert legendre.leggauss(1)[1] == 2
    assert np.typing.NDArray[np.float64] is np.ndarray
    assert "out" in inspect.signature(np.vecdot).parameters


@pytest.mark.parametrize("name", ["assert_equal", "assert_almost_equal", "assert_allclose"])
def test_assertions_take_arrays(name):
    check, x = getattr(np.testing, name), np.arange(3.0)
    check(x, desired=[0, 1, 2])
    with pytest.raises(AssertionError):
        check(x, x + 1)


def test_strings_of_any_length_are_refused():
    with pytest.raises(TypeError, match="no arrays of strings"):
        np.array(["a"], np.dtypes.StringDType())


@pytest.mark.parametrize("read", [np.loadtxt, np.genfromtxt])
def test_a_row_that_starts_with_an_error_value_is_not_dropped(read, tmp_path):
    text = "#N/A,1\n2,3\n"
    (tmp_path / "x.csv").write_text(text)
    (tmp_path / "x.gz").write_bytes(gzip.compress(text.encode()))
    files = tmp_path / "x.csv", tmp_path / "x.gz", io.BytesIO(text.encode()), [" #DIV/0!,1"]
    for file in files:
        with pytest.raises(ValueError, match=r"line 1 .* error value.* comments=None"):
            read(file, delimiter=",")
    skip = {"skiprows" if read is np.loadtxt else "skip_header": 1}
    assert read(files[0], delimiter=",", **skip).tolist() == [2, 3]
    assert read(["#NAMES", "2 3 #N/A"]).tolist() == [2, 3]
    kept = np.genfromtxt(files[0], delimiter=",", comments=None)
    assert_alike(kept, numpy.array([[numpy.nan, 1], [2, 3]]))


def test_scipy_gets_numpys_arrays_where_it_calls_numpy():
    minimize = pytest.importorskip("scipy.optimize").minimize
    goal = np.arange(2.0)
    found = minimize(
        lambda p: np.sum((p - goal) ** 2), [3, 3], jac=lambda p: 2 * (p - goal), method="L-BFGS-B"
    )
    assert found.x == pytest.approx([0, 1], abs=1e-6)


def test_scipys_filters_write_to_their_output_or_raise(device):
    widen = pytest.importorskip("scipy.ndimage").maximum_filter
    x, output = np.eye(3), np.zeros((3, 3))
    with pytest.raises(TypeError, match="assign the result"):
        widen(x, 5, output=output.T)
    if device.backend == "cpu":
        widen(x, 5, output=output)
        assert output.sum() == 9


def test_sparse_matrices_beside_arrays():
    matrix = pytest.importorskip("scipy.sparse").csr_array(-numpy.eye(2))
    agree(lambda np, x: (x + matrix, matrix - x, np.abs(matrix).nnz), drawn((2, 2)))


def test_series_keep_their_labels():
    series = pytest.importorskip("pandas").Series([0.26, 2], index=[5, 3])
    assert np.round(series, 1).to_dict() == {5: 0.3, 3: 2}
    assert np.clip(series, np.zeros(2), 1).to_dict() == {5: 0.26, 3: 1}
    assert np.transpose(series.to_frame()).columns.tolist() == [5, 3]


def test_images_and_sounds_are_made_of_arrays():
    x = np.arange(6, dtype=np.uint8).reshape(2, 3)
    image = pytest.importorskip("PIL.Image").fromarray(x.T)
    assert np.array(image).tolist() == x.T.tolist()
    wavfile, file = pytest.importorskip("scipy.io.wavfile"), io.BytesIO()
    samples = x.to("cpu").astype(np.int16)
    wavfile.write(file, 8000, samples)
    assert wavfile.read(file)[1].tolist() == x.tolist()
