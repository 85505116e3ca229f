"""A tensor as a Python object: what it is made from, and what it becomes."""

import copy
import pickle

import numpy as np
import pytest
from checks import assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")

DTYPES = [*plait.__array_namespace_info__().dtypes(device="cpu"), "float16"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_of_any_layout_come_in_and_go_out(dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype)
    misaligned = np.frombuffer(b"\0" + array.tobytes(), dtype, offset=1)
    swapped = array.astype(array.dtype.newbyteorder())
    for view in [array, array.T, array[::-1, 1], array[:0], array[1, 1, 1], misaligned, swapped]:
        tensor = plait.asarray(view)
        assert tensor.dtype.name == dtype
        assert_same(tensor, view)
        assert tensor.tolist() == view.tolist()


def test_to_numpy_gives_a_copy():
    x = plait.eye(2)
    x.to_numpy()[0, 0] = 5
    assert x.to_numpy().tolist() == [[1, 0], [0, 1]]


def test_any_byte_but_zero_is_true():
    assert plait.asarray(np.array([2, 0, 255], "u1").view(bool)).sum() == 2


def test_an_array_is_copied_at_the_call():
    array = np.ones((2, 8))
    results = [plait.asarray(array), plait.asarray(array[:, ::2]), plait.zeros(8) + array]
    array[:] = 5
    assert [float(x.max()) for x in results] == [1, 1, 1]


def test_python_numbers_are_weak_and_numpys_are_typed():
    x = plait.ones(2)
    assert (x * 2.5).dtype == plait.float32
    assert (x * np.float64(2.5)).dtype == plait.float64
    assert_same(x * 2**70, [2.0**70] * 2)
    assert plait.asarray(2**63).dtype == plait.uint64
    assert plait.asarray([0.1, np.float64(2)]).tolist() == [0.1, 2]
    assert_same(plait.asarray([x, [2, 3], np.array([4, 5])]), [[1, 1], [2, 3], [4, 5]])
    assert_same(plait.asarray(range(3)), [0, 1, 2])


def test_numpy_on_the_left_gives_a_tensor(device):
    x = plait.ones(2)
    for result in [np.ones(2) + x, np.float32(2) * x, np.ones((1, 2)) @ x, np.zeros(2) < x]:
        assert isinstance(result, plait.Tensor)
        assert result.device == device


def test_numpys_functions_take_tensors_and_lose_no_write():
    x = plait.arange(4.0)
    assert np.sum(x) == 6
    assert np.concatenate([x, x]).shape == (8,)
    assert isinstance(np.arcsinh(x), plait.Tensor)
    assert np.cbrt(x)[1] == 1
    array = twin = np.ones(4)
    array += x
    assert twin.tolist() == [1, 2, 3, 4]
    with pytest.raises(TypeError):
        np.add.at(x, [0], 1)
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(x, 1)


def test_numbers_and_text(device):
    x = plait.asarray([[1.5, 2], [3, 4]])
    assert (float(x[0, 0]), int(x[0, 0]), complex(x[0, 1]), bool(x[1, 1])) == (1.5, 1, 2, True)
    assert "abc"[plait.asarray(1)] == "b"
    assert f"{x.mean():.3f} {x[0]}" == "2.625 [1.5 2. ]"
    where = "" if device == "cpu" else f", device='{device}'"
    assert repr(x) == f"Tensor([[1.5, 2. ],\n        [3. , 4. ]], dtype=float32{where})"
    assert round(x.mean(), 1) == 2.6
    assert [part.item() for part in divmod(x[1, 1], 3)] == [1, 1]
    assert len(x) == 2
    assert [row.tolist() for row in x] == x.tolist()
    assert 3 in x
    assert (x == "text") is False


def test_pickles_and_copies_are_independent(device):
    x = plait.arange(6).astype(plait.bfloat16).reshape(2, 3).T
    for twin in [pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x)]:
        assert (twin.dtype, twin.device, twin.tolist()) == (x.dtype, device, x.tolist())
        twin[0, 0] = 9
        assert x[0, 0] == 0
    assert pickle.loads(pickle.dumps([plait.int8, device])) == [plait.int8, device]


def test_a_saved_pickle_opens_without_its_device():
    saved = b"cplait\n_unpickle\n(cbuiltins\nbytearray\n(C\x02\x07\xfftRVint8\n(I2\ntVcuda:63\ntR."
    x = pickle.loads(saved)
    assert (x.tolist(), x.device) == ([7, -1], "cpu")


def test_files(tmp_path):
    plait.save(tmp_path / "x.npy", plait.eye(2))
    assert_same(plait.load(tmp_path / "x.npy"), np.load(tmp_path / "x.npy"))
    with pytest.raises(FileNotFoundError, match="absent.npy"):
        plait.load(tmp_path / "absent.npy")


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("x + plait.ones(2)", ValueError, r"cannot broadcast \(2, 3\) with \(2,\)"),
        ("x.sum(axis=2)", IndexError, "axis 2 is out of range"),
        ("x.sum(axis=2)", ValueError, "axis 2 is out of range"),
        ("x[2]", IndexError, "index 2 is out of range"),
        ("x[2**70]", IndexError, "out of range"),
        ("x[[5]].tolist()", IndexError, "index 5 is out of range"),
        ("x[0.5]", IndexError, "integers or bools"),
        ("x['a']", IndexError, "not str"),
        ("x & 1", TypeError, "cannot take float32"),
        ("x + 'a'", TypeError, "unsupported operand"),
        ("plait.exp(None)", TypeError, "None"),
        ("plait.asarray(['a'])", TypeError, "not str"),
        ("plait.asarray(np.array(['a']))", TypeError, "no dtype"),
        ("plait.asarray(np.array([None]))", TypeError, "no dtype"),
        ("plait.asarray(np.datetime64('2020'))", TypeError, "no dtype like datetime64"),
        ("plait.asarray([[1], []])", ValueError, "ragged"),
        ("l = []; l.append(l); plait.asarray(l)", ValueError, "nested"),
        ("plait.asarray([1], copy=False)", ValueError, "without a copy"),
        ("plait.zeros(2.5)", TypeError, "integer"),
        ("plait.zeros(1, dtype='half')", TypeError, "no dtype named"),
        ("plait.zeros(1, device='tpu')", RuntimeError, "no backend named 'tpu'"),
        ("x.astype('int8') + 300", OverflowError, "300 does not fit int8"),
        ("x.astype('int64') + 2**70", OverflowError, "64 bits"),
        ("plait.eval(plait.arange(2**50) + 1)", MemoryError, "no room"),
        ("bool(x)", ValueError, "ambiguous"),
        ("float(x)", TypeError, "one element"),
        ("len(x[0, 0])", TypeError, "0-d"),
        ("iter(x[0, 0])", TypeError, "0-d"),
        ("{x}", TypeError, "unhashable"),
        ("plait.Tensor.__new__(plait.Tensor) + 1", TypeError, "asarray"),
        ("np.asarray(x.astype('bfloat16'))", TypeError, "ask for float32"),
    ],
)
def test_errors_are_the_expected_exceptions(statement, error, message):
    with pytest.raises(error, match=message):
        exec(statement, {"plait": plait, "np": np, "x": plait.ones((2, 3))})
