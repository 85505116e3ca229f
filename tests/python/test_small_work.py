"""Elements and small arrays on the CPU take short ways, which must give what the long ones do."""

import gc
import itertools
import operator
import os
import pickle
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from checks import assert_same

import plait

DTYPES = ["bool", "int8", "int32", "int64", "uint8", "uint64", "float32", "float64"]
NAMES = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le eq ne gt ge"
OPERATORS = [getattr(operator, name) for name in NAMES.split()]


@pytest.fixture(autouse=True)
def on_the_cpu():
    with plait.DeviceScope("cpu"):
        yield


def outcome(function, *operands):
    try:
        result = function(*operands)
    except (TypeError, ValueError, OverflowError) as error:
        return type(error), str(error)
    return result.dtype, repr(result.item())


@pytest.mark.parametrize("dtype", [*DTYPES, "float16", "complex64"])
@pytest.mark.parametrize("function", OPERATORS)
def test_elements_compute_and_fail_as_arrays_do(function, dtype):
    x = plait.asarray(np.array([0, 3, -7]).astype(dtype))
    others = [True, 2, -3, 300, 2**63, 2**70, 0.5, 1j, np.float64(1.5), np.int16(-2), np.bool(1)]
    for i, other in itertools.product(range(3), others):
        assert outcome(function, x[i], other) == outcome(function, x[i : i + 1], other)
        assert outcome(function, other, x[i]) == outcome(function, other, x[i : i + 1])
    for i, j in itertools.product(range(3), repeat=2):
        assert outcome(function, x[i], x[j]) == outcome(function, x[i : i + 1], x[j : j + 1])


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("function", OPERATORS)
def test_elements_give_numpys_answers(function, dtype):
    a = np.array([1, 2, 5, 7], dtype)
    x = plait.asarray(a)
    for i, j in itertools.product(range(4), repeat=2):
        try:
            with np.errstate(over="ignore"):
                expected = function(a[i], a[j])
        except TypeError:
            with pytest.raises(TypeError):
                function(x[i], x[j])
        else:
            assert function(x[i], x[j]).item() == pytest.approx(expected.item(), rel=1e-6)


def table_of_distances(xp):
    a, b = xp.asarray([3, 1, 4, 1, 5, 9, 2, 6]), xp.asarray([2, 7, 1, 4, 2, 8])
    table = xp.asarray(np.add.outer(np.arange(9), np.arange(7)).astype("int32"))
    order = xp.asarray([4, 0, 3, 1, 5, 2])
    start = plait.stats()
    for i, x in enumerate(a):
        for j in order:
            step = 0 if x == b[j] else abs(x - b[j]) // 2 + 1
            table[i + 1, j + 1] = min(table[i, j] + step, table[i, j + 1] + 1)
            table[-1][j] += table[i, j] % 3
    end = plait.stats()
    assert (end.kernels_launched, end.bytes_in_use) == (start.kernels_launched, start.bytes_in_use)
    return table


def test_a_loop_over_elements_takes_no_kernel_and_no_memory():
    assert_same(table_of_distances(plait), table_of_distances(np))


@pytest.mark.parametrize("dtype", DTYPES)
def test_elements_become_pythons_numbers(dtype):
    a = np.array([0, 1, -2]).astype(dtype)
    for ours, theirs in zip(plait.asarray(a), a, strict=True):
        assert ours.shape == () and ours.dtype == dtype and ours.device == plait.Device("cpu")
        for convert in (bool, int, float, complex, operator.methodcaller("item")):
            assert repr(convert(ours)) == repr(convert(theirs))
        assert pickle.loads(pickle.dumps(ours)).item() == theirs


def test_the_truth_of_an_element_is_numpys():
    assert [bool(x) for x in plait.asarray([-0.0, float("nan"), 1e-40])] == [False, True, True]


KEYS = [1, -1, slice(1, None), slice(None, None, -2), slice(9, 2), None, ..., np.int32(2)]


def test_subscripts_read_and_write_as_numpys():
    for key in itertools.product(KEYS, repeat=3):
        if key.count(...) > 1:
            continue
        a = np.arange(5 * 4 * 6).reshape(5, 4, 6)
        x = plait.asarray(a)
        for ours, theirs in [(x, a), (x.T[1:, :, ::-1], a.T[1:, :, ::-1])]:
            assert_same(ours[key], theirs[key])
            for each in (ours, theirs):
                each[key] = 7 - each[key]
                each[key] *= 3
            assert_same(x, a)


def test_an_element_serves_as_an_index_or_a_bound():
    x = plait.asarray([10, 11, 12, 13])
    at = plait.asarray([1, 3, -1], dtype="int8")
    assert x[at[2]].item() == 13
    assert x[at[0] : at[1]].tolist() == [11, 12]
    assert [5, 6, 7][at[0]] == 6
    with pytest.raises(IndexError, match="out of range"):
        x[plait.asarray([2**64 - 1], dtype="uint64")[0]]
    with pytest.raises(TypeError):
        [5, 6, 7][plait.asarray([1.0])[0]]


def test_errors_come_from_the_call():
    x = plait.asarray([[1, 2], [3, 4]], dtype="int8")
    with pytest.raises(IndexError, match="index 2 is out of range for axis 1"):
        x[0, 2]
    with pytest.raises(IndexError, match="index -3 is out of range for axis 0"):
        x[-3, 0] = 1
    with pytest.raises(IndexError, match="index 2 is out of range"):
        x[plait.asarray([0, 2])] = plait.zeros((2, 2), dtype="int8")
    with pytest.raises(OverflowError, match="300 does not fit int8"):
        x[0, 0] = 300
    for nan in (float("nan"), np.float64("nan")):
        with pytest.raises(ValueError, match="no NaN"):
            x[0, 0] = nan
    with pytest.raises(TypeError, match="__iadd__: a result of float32 does not fit"):
        x[0] += 0.5
    with pytest.raises(ValueError, match="cannot write shape"):
        x[:, 0] = plait.ones(3)
    with pytest.raises(ValueError, match="read-only"):
        plait.broadcast_to(x, (2, 2, 2))[0, 0, 0] = 1
    with pytest.raises((TypeError, AttributeError)):
        del x[0]
    assert x.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("write", ["x[1] = 9", "x[1:] = 9", "x[1:] += 7", "x[picks] = 9"])
def test_a_write_reaches_nothing_that_was_asked_for(write):
    asked = {
        "x[1]": 2,
        "x * 2": [2, 4, 6],
        "x[1:] * 2": [4, 6],
        "x.sum()": 6,
        "x @ x": 14,
        "x.copy()": [1, 2, 3],
        "x.astype(x.dtype)": [1, 2, 3],
        "x[picks]": [2],
        "plait.concat([x, x])[:4]": [1, 2, 3, 1],
    }
    for text, expected in asked.items():
        names = {"plait": plait, "x": plait.asarray([1.0, 2, 3]), "picks": plait.asarray([1])}
        result = eval(text, names)
        exec(write, names)
        assert names["x"][1] == 9
        assert result.tolist() == expected, text


def test_a_write_to_an_element_reaches_no_saved_value():
    w, x = plait.asarray([1.0, 1.0], requires_grad=True), plait.asarray([2.0, 3.0])
    loss = (w * x).sum() + w[0] * x[1]
    x[0] = x[1] = 100
    loss.backward()
    assert w.grad.tolist() == [5, 3]


def test_gradients_pass_through_elements():
    w = plait.asarray([2.0, 3.0], requires_grad=True)
    y = plait.zeros(3)
    y[0] = w[0] * w[1]
    y[1:] += w
    y[2] = 5
    (y @ y).backward()
    assert w.grad.tolist() == [2 * 6 * 3 + 2 * 2, 2 * 6 * 2]


def test_an_element_may_become_a_leaf():
    x = plait.asarray([2.0, 3.0])[1].requires_grad_()
    (x * x).backward()
    assert x.grad.item() == 6


def test_a_checkpoint_takes_elements_whether_or_not_they_were_stored():
    scales = plait.asarray([1.0, 2.0]) * 3
    outside = plait.asarray([5.0])[0]
    w = plait.asarray([1.0, 1.0], requires_grad=True)
    y = plait.checkpoint(lambda v: (v * v * (scales[1] * outside)).sum(), w)
    plait.eval(scales)
    assert outside.is_leaf
    y.backward()
    assert w.grad.tolist() == [60, 60]


def test_a_checkpoint_notices_a_written_element():
    scales = plait.asarray([1.0, 2.0])
    w = plait.asarray([1.0, 1.0], requires_grad=True)
    y = plait.checkpoint(lambda v: (v * v * scales).sum(), w)
    scales[0] = 7
    with pytest.raises(ValueError, match="checkpoint"):
        y.backward()


def test_elements_of_shared_memory_are_shared():
    a = np.arange(4.0)
    x = plait.from_dlpack(a)
    first = x[0]
    a[0] = 5
    x[1] = x[0] + 1
    assert (first.item(), a.tolist()) == (0, [5, 6, 2, 3])

    y = plait.asarray([1.0, 2.0])
    b = np.from_dlpack(y)
    y[0] = 8
    b[1] = 9
    assert (b[0], y[1].item()) == (8, 9)


def test_a_loan_is_not_written_to():
    a = np.zeros(2)
    with plait.borrow(a) as x:
        y = x.astype(x.dtype)
        y[0] = 1
        assert x[0] == 0
    assert (a.tolist(), y.tolist()) == ([0, 0], [1, 0])


def test_an_element_keeps_nothing_alive_and_dies():
    gc.collect()
    before = plait.stats().bytes_in_use
    x = plait.asarray(np.ones(100))
    element = x[3]
    del x
    assert plait.stats().bytes_in_use == before
    watch = weakref.ref(element)
    del element
    assert watch() is None


def test_threads_share_a_tensor_by_its_elements():
    x = plait.zeros((4, 40_000), dtype="int64")

    def count(row):
        for turn in range(300):
            x[row, 0] += 1
            x[row, 1:5] += x[row, 0] * 0 + 2
            if turn % 50 == 0:
                x[row, 5:] += 1

    threads = [threading.Thread(target=count, args=(row,)) for row in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x[:, :6].tolist() == [[300, 600, 600, 600, 600, 6]] * 4


def test_other_types_get_their_turn():
    class Reflected:
        def __radd__(self, other):
            return "reflected"

    x = plait.asarray([1.0, 2.0])
    element = x[0]
    element += Reflected()
    assert element == x + Reflected() == "reflected"
    assert operator.eq(x[0], None) is False
    assert ([1, 2] * x[1]).tolist() == [2, 4]
    with pytest.raises(TypeError):
        pow(x[0], 2, 5)


def test_a_checkpoint_takes_arithmetic_on_an_element_that_has_been_looked_at():
    outside = plait.asarray([5.0])[0]
    w = plait.asarray([1.0, 1.0], requires_grad=True)
    y = plait.checkpoint(lambda v: (v * v * (outside * outside)).sum(), w)
    assert outside.is_leaf
    y.backward()
    assert w.grad.tolist() == [50, 50]


def test_an_element_that_is_written_to_has_the_new_value():
    x = plait.asarray([5.0])[0]
    assert x.is_leaf
    x[...] = 7
    assert (x.item(), (x + 1).item()) == (7, 8)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(63,), (1000,), (300_001,), (700, 200), (70_000, 3)])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_masks_of_any_size_read_and_write_as_numpys(share, shape, dtype):
    random = np.random.default_rng(0)
    a = random.integers(0, 50, shape).astype(dtype)
    for chosen in (random.random(shape) < share, random.random(shape[0]) < share):
        x, mask = plait.asarray(a), plait.asarray(chosen)
        before = x + 0
        assert_same(x[mask], a[chosen])
        assert_same(x[::-1][mask], a[::-1][chosen])
        b = a.copy()
        for each, key in [(x, mask), (b, chosen)]:
            each[key] = each[key][::-1] + 1
            each[key] = each[key] * 2
            each[::-1][key] = each[key] - 3
        assert_same(x, b)
        assert_same(before, a)


THREADS_STARTED = """
import os, plait
before = len(os.listdir("/proc/self/task"))
for size in (10_000, 10_000_000):
    a = plait.arange(size, dtype="float64").copy()
    for x in [a + a, plait.exp(a), a.sum(), a @ a, a[a > 5], a.cumsum(), plait.sort(a)]:
        plait.eval(x)
    a[1:] += a[:-1]
    print(len(os.listdir("/proc/self/task")) - before)
"""


def test_small_work_starts_no_thread():
    settings = os.environ | {"PLAIT_DEVICE": "cpu", "PLAIT_NUM_THREADS": "2"}
    started = subprocess.check_output([sys.executable, "-c", THREADS_STARTED], env=settings)
    assert started.split() == [b"0", b"1"]
