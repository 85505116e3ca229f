"""Loops over elements on every device. On a GPU they work on copies of pages, on the host."""

import itertools
import operator

import numpy as np
import pytest
from checks import assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")


def warm(x):
    """Reads enough elements for their neighbours to be fetched."""
    for _ in range(40):
        x[(0,) * x.ndim]
    return x


def longest_common_parts(xp, a, b):
    a, b = xp.asarray(a), xp.asarray(b)
    table = xp.zeros((len(a) + 1, len(b) + 1), dtype="int32")
    for i, j in itertools.product(range(len(a)), range(len(b))):
        table[i + 1, j + 1] = max(table[i, j + 1], table[i + 1, j])
        if a[i] == b[j]:
            table[i + 1, j + 1] = table[i, j] + 1
    return table


def test_a_loop_over_elements_takes_few_transfers_and_kernels(ready_to_fetch):
    a, b = np.random.default_rng(0).integers(0, 4, (2, 90), dtype="int32")
    plait.reset_stats()
    table = longest_common_parts(plait, a, b)
    assert_same(table, longest_common_parts(np, a, b))
    assert plait.stats().host_transfers < 100
    assert plait.stats().kernels_launched < 100


def test_a_loop_that_only_writes_takes_few_kernels(ready_to_fetch):
    x = plait.zeros(10_000, dtype="int32")
    plait.reset_stats()
    for i in range(10_000):
        x[i] = 3 * i
    assert_same(x + 1, 3 * np.arange(10_000, dtype="int32") + 1)
    assert plait.stats().kernels_launched + plait.stats().host_transfers < 100


def test_elements_and_kernels_see_each_others_writes_and_no_later_ones():
    random = np.random.default_rng(1)
    a = random.integers(0, 9, (50, 201), dtype="int16")
    x = plait.asarray(a)
    asked = []
    for step, (i, j) in enumerate(random.integers(0, (50, 201), (3000, 2)).tolist()):
        for each in (x, a):
            each[i, j] = each[-i, -j] ^ step % 7
            each.T[j, -i] += 1
            if step % 211 == 0:
                each[i] -= each[-i]
            if step % 503 == 0:
                each *= -1
        if step % 97 == 0:
            asked += [(x[i, j], a[i, j]), (x * 2, a * 2), (x[i].copy(), a[i].copy())]
    for ours, theirs in [*asked, (x, a)]:
        assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("dtype", ["int32", "uint8", "float32"])
def test_fetched_elements_compute_as_the_device_does(dtype, device):
    values = [0, 3, -7, 100] + ([1e-39, 2e-38, 0.1, np.nan] if dtype == "float32" else [])
    x = warm(plait.asarray(np.array(values).astype(dtype)))
    functions = [operator.add, operator.mul, operator.truediv, operator.mod, operator.lt]
    for function in [*functions, operator.floordiv, operator.eq, plait.maximum]:
        table = function(x[:, None], x[None]).tolist()
        with_number = function(x, 2).tolist()
        for i in range(len(x)):
            assert function(x[i], 2).device == device
            assert repr(function(x[i], 2).item()) == repr(with_number[i])
            assert repr([function(x[i], y).item() for y in x]) == repr(table[i])


def test_a_fetched_element_stays_on_its_device(device):
    if device == plait.Device("cpu"):
        pytest.skip("it takes two devices")
    x = warm(plait.asarray([1.0, 2.0]))
    with pytest.raises(plait.DeviceError, match="operands are on"):
        x[0] + plait.asarray([1.0], device="cpu")[0]


def test_fetched_elements_do_not_hide_a_failure():
    x = warm(plait.asarray([1.0, 2.0]))
    with pytest.raises(IndexError, match="out of range"):
        y = x[plait.asarray([0, 5])]
        plait.eval(y)
        warm(y)[0].item()


def sparse_rows(count):
    """A matrix in compressed rows, and a vector."""
    random = np.random.default_rng(2)
    starts = np.concatenate([[0], random.integers(0, 5, count).cumsum()])
    columns = random.integers(0, 50, starts[-1], dtype="int32")
    return starts.tolist(), columns, *(random.integers(0, 9, n, "int32") for n in (starts[-1], 50))


def sparse_product(xp, starts, *arrays):
    columns, values, x = (xp.asarray(each) for each in arrays)
    y = xp.zeros(len(starts) - 1, dtype="int32")
    for i, (start, end) in enumerate(itertools.pairwise(starts)):
        y[i] += values[start:end] @ x[columns[start:end]]
    return y


def test_a_loop_over_sparse_rows_takes_no_kernel_to_check_each(ready_to_fetch, device):
    operands = sparse_rows(600)
    plait.reset_stats()
    assert_same(sparse_product(plait, *operands), sparse_product(np, *operands))
    assert device.backend == "cpu" or plait.stats().kernels_launched < 2 * 600


@pytest.mark.parametrize("index", [50, -51])
def test_such_a_loop_still_refuses_an_index_out_of_range(index, ready_to_fetch):
    operands = sparse_rows(300)
    operands[1][-9] = index
    with pytest.raises(IndexError, match=f"index {index} is out of range"):
        sparse_product(plait, *operands).tolist()


@pytest.mark.parametrize("shape", [(3, 4), (700, 9), (2, 70_000), (40, 3000)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_sum_is_added_to_a_window_in_one_kernel(shape, axis):
    a = np.random.default_rng(3).integers(0, 5, shape).astype("float32")
    expected = np.arange(3 * shape[1 - axis], dtype="float32") % 7
    x, y = plait.asarray(a), plait.asarray(expected)
    plait.reset_stats()
    y[1::3] += x.sum(axis)
    assert plait.stats().kernels_launched == 1
    expected[1::3] += a.sum(axis)
    for total, terms in [(y, x), (expected, a)]:
        total[::3] -= (terms * total[::3].reshape((-1, 1) if axis else (1, -1))).max(axis)
    assert_same(y, expected)
