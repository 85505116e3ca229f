"""plait.numpy's arrays and scalars: conversion, printing, pickling and gradients."""

import copy
import json
import math
import operator
import pickle

import numpy
import pytest
from beside_numpy import DTYPES, agree, assert_alike, drawn

import plait
import plait.numpy as np


@pytest.fixture(autouse=True)
def on_each_device(device):
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("it lacks float64")


def orders(x):
    return x.flags.c_contiguous, x.flags.f_contiguous, x.strides


TEXTS = {
    "lists": lambda np, x: [np.array(v) for v in ([], [1, 2], [1, 0.1], [True], [1j], 2**63, 0.1)],
    "lists of arrays": lambda np, x: np.array([x[0], [1, 2, 3], x[1].astype("f4")]),
    "lists of scalars": lambda np, x: np.array([[x[0, 0], 1], [x.sum(), np.float32(2)]]),
    "ragged": lambda np, x: np.array([[1, 2], [3]]),
    "ragged arrays": lambda np, x: np.array([x[0], x[0, :2]]),
    "too large": lambda np, x: np.array([300], np.uint8),
    "range": lambda np, x: np.array(range(3), ndmin=3),
    "same": lambda np, x: [f(x) is x for f in (np.asarray, np.asanyarray, np.ascontiguousarray)],
    "copies": lambda np, x: (np.array(x), np.copy(x), x.copy(), copy.copy(x), copy.deepcopy(x)),
    "no copy": lambda np, x: np.asarray(x, int, copy=False),
    "orders": lambda np, x: [orders(np.array(x.T, order=order)) for order in "CFAK"],
    "fortran": lambda np, x: (f := np.asfortranarray(x), orders(f), f.base, np.isfortran(f)),
    "finite": lambda np, x: np.asarray_chkfinite(np.append(x, np.inf)),
    "astype": lambda np, x: [(abs(x) * 9).astype(dtype) for dtype in ("?", int, "f2", complex)],
    "astype no copy": lambda np, x: (x.astype(float, copy=False) is x, np.astype(x, np.float32)),
    "casting": lambda np, x: x.astype(int, casting="same_kind"),
    "real parts": lambda np, x: (x * (1 + 2j)).astype(float),
    "dtype": lambda np, x: (x.dtype == np.float64, x.dtype.kind, x.dtype.type is np.float64),
    "dtypes": lambda np, x: [
        (np.result_type(x, 1j).name, np.result_type(x > 0, 1).name, np.can_cast(x, "f4")),
        (np.common_type(x).__name__, np.min_scalar_type(x).name, np.finfo(x.dtype).bits),
    ],
    "shapes": lambda np, x: (np.shape([x, x]), np.ndim(x), np.ndim(1), np.size(x), np.size(x, 1)),
    "kinds": lambda np, x: [
        [is_so(v) for v in (x, x.sum(), x * 1j, 1, [1j], np.array(1))]
        for is_so in (np.isscalar, np.iterable, np.iscomplexobj, np.isrealobj)
    ],
    "printing": lambda np, x: [
        (repr(v), str(v)) for v in (x, x > 0, x.astype("f4"), x[0, 0], x[:0], np.arange(2000))
    ],
    "formats": lambda np, x: (f"{x[0, 0]:.2f} {x}", np.array2string(x, precision=1)),
    "more formats": lambda np, x: (np.array_repr(x, precision=2), np.array_str(x, precision=2)),
    "items": lambda np, x: (x.item(4), x.item(1, 2), x.item((0, 1)), x.tolist(), x.tobytes("F")),
    "iteration": lambda np, x: (list(x), list(x[0]), len(x), list(reversed(x))),
    "truth": lambda np, x: bool(x),
    "hash": lambda np, x: hash(x),
    "pickle": lambda np, x: (pickle.loads(pickle.dumps(x.T)), pickle.loads(x[0, 0].dumps())),
    "base": lambda np, x: (x.base, x[1:][:, 1].base is x, x.T.base is x, x[[0]].flags.writeable),
    "shape setter": lambda np, x: setattr(x, "shape", (3, 2)),
    "part setters": lambda np, x: (z := x * 1j, setattr(z, "real", np.inf), setattr(z, "imag", 2)),
    "parts": lambda np, x: (z := x * (1 + 2j), r := z.real, z.fill(3j), r, orders(r), r.base is z),
    "writes to parts": lambda np, x: [
        z := x * (1 + 2j),
        operator.setitem(z.real, z.real > 0, np.inf),
        operator.setitem(z.imag.T, 1, [7, 8]),
        operator.setitem(z[1:].imag, (0, 2), 9),
        operator.iadd(z.imag[0], z.imag[1]),
    ],
    "sharing a part": lambda np, x: numpy.from_dlpack(
        (x * 2j + 1)[:, 1:].imag, device="cpu"
    ).tolist(),
    "taps that are not finite": lambda np, x: [
        np.convolve(x.ravel(), [1, np.inf, 2, np.nan][:n], mode)
        for n in (3, 4)
        for mode in ("full", "same")
    ],
    "methods": lambda np, x: (x.to_device(x.device) is x, x.conjugate(), (x * 1j).conj()),
    "read-only": lambda np, x: (x.setflags(write=False), x[0].__setitem__(0, 1)),
    "writeable again": lambda np, x: (x.setflags(write=False), x.setflags(write=True), x.fill(1)),
    "a 0-d index copies": lambda np, x: (x[np.array(1)], x[np.array(1), np.array(2)], x[1, ...]),
    "NumPy's own 0-d index": lambda np, x: x[numpy.array(1)],
    "complex values into reals": lambda np, x: operator.setitem(x, 0, x[1] * (2 + 1j)),
    "a scalar index does not": lambda np, x: x[np.argmax(x[:, 0])],
    "constructor": lambda np, x: (np.ndarray((2, 1), int).shape, isinstance(x, np.ndarray)),
}


@pytest.mark.parametrize("name", TEXTS)
def test_arrays_behave_as_numpys(name):
    agree(TEXTS[name], drawn((2, 3)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_element_has_its_dtype_and_hashes_as_its_value(dtype):
    x = drawn(3, dtype)
    element = np.asarray(x)[1]
    assert_alike(element, x[1])
    assert hash(element) == hash(x[1]) and repr(element) == repr(x[1])


@pytest.mark.parametrize("has_gradient", [False, True])
def test_a_scalar_is_immutable_and_serves_as_a_number(has_gradient):
    x = np.array([1.5, 2.0]).requires_grad_(has_gradient)
    total = before = x.sum()
    total += 1
    assert (total, before) == (4.5, 3.5) and before / 3 == pytest.approx(1.1666667)
    assert {before: 1}[3.5] == 1 and np.isscalar(before) and not isinstance(before, np.ndarray)
    assert (math.floor(before), round(before), round(before / 3, 1)) == (3, 4, 1.2)
    assert not before.is_integer() and f"{before:.2f}" == "3.50"
    assert pickle.loads(pickle.dumps(before)) == 3.5
    with pytest.raises(TypeError):
        before[...] = 0
    with pytest.raises(TypeError):
        iter(before)
    count = (x > 0).sum()
    assert [0] * count == count * [0] == [0, 0] and range(count) == range(2)
    plait.synchronize(before, count)


def test_on_the_cpu_a_scalar_is_numpys_own():
    x = np.arange(100_000.0, device="cpu")
    assert json.dumps([x.mean(), x[3]]) == "[49999.5, 3.0]"
    assert type((x > 0).all()) is numpy.bool


def test_tensors_and_arrays_convert_without_a_copy():
    tensor = plait.zeros(3)
    array = np.asarray(tensor)
    again = plait.asarray(array[1:])
    assert (type(array), type(again)) == (np.ndarray, plait.Tensor)
    array[0], again[0] = 1, 2
    assert tensor.tolist() == array.tolist() == [1, 2, 0]
    assert (again / plait.asarray([2])).dtype is plait.float32
    assert (tensor[1:] / np.asarray([2])).dtype == np.float64


def test_numpys_own_array_is_copied_unless_it_is_to_be_shared():
    theirs = numpy.zeros(2)
    np.asarray(theirs)[0] = 1
    np.asarray(theirs, copy=False)[1] = 2
    np.from_dlpack(theirs)[1] += 1
    assert theirs.tolist() == [0, 3]
    with pytest.raises(ValueError, match="from_dlpack shares"):
        numpy.asarray(np.ones(2), copy=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lambda: np.array(["a"]), "arrays of strings.*NumPy's own"),
        (lambda: np.array([None]), "arrays of objects"),
        (lambda: np.zeros(1, "M8[s]"), "arrays of dates"),
        (lambda: np.zeros(1, [("a", int)]), "arrays of records"),
        (lambda: np.ones(1).astype(">f8"), "byte order.*use float64"),
        (lambda: np.ones(1) + numpy.ma.array([1]), "masked arrays"),
        (lambda: np.asarray(plait.ones(1, dtype="bfloat16")), "bfloat16"),
        (lambda: np.errstate(divide="raise"), "isfinite"),
        (lambda: np.seterr(all="raise"), "isfinite"),
        (lambda: np.ma, "import numpy itself"),
        (lambda: np.ones(1).ctypes, "from_dlpack"),
    ],
)
def test_what_is_out_of_scope_is_refused_with_a_remedy(text, message):
    with pytest.raises((TypeError, AttributeError), match=message):
        text()


def test_errstate_silences_scalars(recwarn):
    with np.errstate(divide="ignore"):
        assert np.ones(1)[0] / 0 == np.inf
    assert not recwarn


def test_transforms_take_and_give_arrays():
    def loss(weights, n):
        assert type(weights["w"]) is np.ndarray
        return np.mean(np.array([weights["w"][0], weights["w"][1] * 3]) ** 2 / n)

    value, gradient = plait.value_and_grad(loss)({"w": np.array([1.0, 2.0])}, np.arange(1, 3))
    assert value == 9.5
    assert_alike(gradient["w"], numpy.array([1.0, 9.0]))
    assert_alike(plait.grad(lambda x: np.ones(2).sum())(np.ones(2)), numpy.zeros(2))


def test_a_custom_derivative_of_a_scalar_is_used():
    total = plait.custom_vjp(np.sum, lambda inputs, output, gradient: 7 * gradient + 0 * inputs[0])
    x = np.ones(2).requires_grad_()
    (plait.checkpoint(np.square, total(x))).backward()
    assert_alike(x.grad, numpy.array([28.0, 28.0]))


def test_bytes_are_swapped_and_dumped(tmp_path):
    x = drawn((2, 3), "i4")
    assert_alike(np.asarray(x, device="cpu").byteswap(), x.byteswap())
    np.asarray(x).dump(tmp_path / "x")
    assert_alike(pickle.loads((tmp_path / "x").read_bytes()), x)
