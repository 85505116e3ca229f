"""Python's numbers are weak, in lists too, and none is rounded on its way to a wider result."""

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")

DATA = {
    "x": np.array([0.1, 0.2, 0.7]),
    "z": np.array([0.1 + 0.2j, 0.2, 0.7j]),
    "m": np.array([[2.0, 0.3], [0.1, 1.7]]),
    "t": np.array([2**24, 2**24 + 1, 2**53 + 1]),
    "u": np.array([1, 2**63 + 1, 2**64 - 1], np.uint64),
    "b": np.array([1, 100, 255], np.uint8),
}


def evaluated(expression):
    tensors = {name: plait.asarray(array) for name, array in DATA.items()}
    return eval(expression, {"xp": plait, "np": np, "nn": nn} | tensors)


@pytest.mark.parametrize(
    "expression",
    [
        "x - [0.1, 0.2, 0.7], (0.1, 0.2, 0.3) / x, x ** [[0.1], [0.3]], x * range(3)",
        "x + [0.1, np.float32(0.5), 2**24 + 1], x - [x[0], 0.2, 0.7], x * [0.1j, 0.2, 1]",
        "x + [np.int64(2**24 + 1), np.float32(1), np.float32(2)], np.subtract(x, [0.1, 0.2, 0.3])",
        "z - [0.1, 0.2, 0.7], z * [0.1j, 0.2, 3], z == [0.1 + 0.2j, 0.2, 0.7]",
        "x == [0.1, 0.2, 0.7], xp.less([0.1, 0.2, 0.7], x), xp.maximum(x, [0.3] * 3)",
        "xp.where(x > 0.15, x, [0.3] * 3), xp.where([1e-60, 0, 1], [0.3] * 3, x)",
        "xp.clip(x, [0.15] * 3, [0.3] * 3), xp.clip([0.3, 0.1, 0.6], x, None)",
        "x @ [0.1, -0.1, 0.3], [[0.1, 0.3]] @ m, xp.dot(x, 0.1), xp.outer([0.1], x)",
        "xp.kron(x, [0.1]), xp.vecdot(x, [0.1] * 3), xp.tensordot(x, [0.1] * 3, 1)",
        "xp.einsum('i,i', x, [0.1] * 3), xp.einsum('i,i', [0.1], [0.3], dtype='float64')",
        "xp.linalg.cross(x, [0.1, 0.3, 0.9]), xp.linalg.solve(m, [0.1, 0.2])",
        "xp.isin(x, [0.1, 0.7]), xp.isin([0.1, 0.3], x), xp.searchsorted(x, [0.1, 0.2, 0.7])",
        "xp.searchsorted([0.1, 0.2], x), xp.searchsorted([0.1, 0.1 + 1e-12], 0.1 + 1e-12)",
        "xp.concat([x, [0.3]]), xp.stack([[0.3] * 3, x]), xp.hstack([x, 0.3])",
        "xp.vstack([x, [0.3] * 3]), *xp.meshgrid(x, [0.1]), *xp.broadcast_arrays(x, 0.1)",
        "xp.interp([0.15], x, [0.1, 0.3, 0.9]), xp.interp(0.15, [0.1, 0.2, 0.7], x)",
        "xp.quantile(x, [0.1]), *xp.histogram(x, [0.1, 0.2, 0.7], weights=[0.1, 0.3, 0.9])",
        "*xp.histogram(x, 2, (0.1, 0.7)), xp.histogram([0.1, 0.2], x)[0], xp.cov(x, [0.1, 0.3, 1])",
        "xp.gradient(x, [0.1, 0.3, 0.4]), xp.diff(x, prepend=[0.1], append=0.3)",
        "xp.gradient([0.1, 0.3, 0.4], x), xp.gradient(x, 0.1)",
        "xp.pad(x, 1, constant_values=0.1), xp.full_like(x, 0.1), xp.full_like(x, [0.1] * 3)",
        "xp.linspace(x.min(), x.max(), 4), xp.linspace(0, np.float64(0.1), 3)",
        "xp.linspace(z[0], 1, 3), xp.arange(x[0], 1, 0.3), xp.arange(0, 1, np.float64(0.3))",
        "xp.sum([0.1], dtype='float64'), xp.cumsum([0.1], dtype='float64')",
        "xp.cumulative_prod([0.1], dtype='float64'), xp.trace([[0.1]], dtype='float64')",
        "xp.isclose(x, [0.1, 0.2, 0.7], 0, 0), xp.isclose([0.1], [0.1 + 1e-12], 0, 0)",
        "xp.argmax([0.1, 0.1 + 1e-12]), xp.argsort([0.1 + 1e-12, 0.1]), xp.any([1e-60])",
        "xp.isinf([1e300]), xp.logical_not(1e-60), xp.equal(0.1, 0.1 + 1e-12)",
        "t == [2.0**24] * 3, t < [2**24 + 0.5] * 3, xp.isin(t, [2.0**24]), xp.isin(t, [])",
        "u == [1, 0, 2**64 - 1], u > [-1] * 3, t < [2**70] * 3, t > -(2**70), u != 2**64",
        "b == [1, 356, -1], xp.isin(b, [256, 100]), xp.searchsorted(b, [-1, 300])",
        "*xp.nonzero([1e-60]), xp.searchsorted(b, 300), xp.take(b, [0] * 3)",
        "xp.repeat(b, [300, 0, 1])",
        "xp.bincount(b, [0.5] * 3) > 0, xp.histogram(b, [0, 256], weights=[300] * 3)[0]",
    ],
)
def test_gives_numpys_digits(expression):
    expected = eval(f"[{expression}]", {"xp": np, "np": np} | DATA)
    try:
        found = evaluated(f"[{expression}]")
    except plait.DeviceError as error:
        pytest.skip(str(error))
    for i, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert (i, ours.dtype.name) == (i, theirs.dtype.name)
        assert_close(ours, theirs, 1e-14)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int8", "uint64"])
def test_a_list_takes_the_dtype_that_a_number_would(dtype):
    x = plait.ones(2, dtype)
    for number in [True, 2, 0.5, 1j]:
        expected = (x * number).dtype
        assert (x * [number] * (number, number)).dtype == expected
        assert (x @ [number, number]).dtype == expected
        assert plait.where([True, False], x, [number]).dtype == expected
        assert plait.hstack([x, [number], number]).dtype == expected
    assert plait.concat([x, []]).dtype == dtype


def test_a_list_is_rounded_as_the_floats_beside_it_were():
    for dtype in ["float16", "float32"]:
        x = plait.asarray([0.1, 0.2], dtype)
        assert (x == [0.1, 0.2]).all()
        assert plait.isin(x, [0.2]).tolist() == [False, True]


def test_integers_in_a_list_stay_exact():
    assert evaluated("u - [1, 1, 1]").tolist() == [0, 2**63, 2**64 - 2]
    assert evaluated("xp.concat([u, [7]])").tolist() == [*DATA["u"].tolist(), 7]
    assert evaluated("xp.clip(u, [-1] * 3, [2**70] * 3)").tolist() == DATA["u"].tolist()
    assert evaluated("xp.clip(t, -(2**70), 2**70)").tolist() == DATA["t"].tolist()
    assert evaluated("t == [0.0, 1.0, 2**53 + 1]").tolist() == [False, False, True]
    assert (plait.asarray([-(2**63)]) > [-(2**63) - 1]).item()
    assert 10**400 not in evaluated("t")


def test_integers_need_not_fit_where_the_result_is_floating():
    assert_close(evaluated("b / [256, 1000, 2**70]"), DATA["b"] / [256, 1000, 2.0**70])
    assert_close(evaluated("b / 10**20"), DATA["b"] / 1e20)
    assert_same(evaluated("x * [2**70]"), DATA["x"] * 2.0**70)
    assert_same(plait.asarray([2**70, 0.5]), [2.0**70, 0.5])


@pytest.mark.parametrize("expression", ["b + [256]", "xp.concat([u, [-1]])", "t * [2**70]"])
def test_an_integer_that_does_not_fit_is_refused(expression):
    with pytest.raises(OverflowError, match="does not fit"):
        evaluated(expression)


def test_integers_that_no_dtype_holds_together_are_not_rounded():
    with pytest.raises(OverflowError, match="no one dtype holds"):
        evaluated("xp.isin(u, [-1, 2**63 + 1])")


def test_losses_and_gradients_keep_the_digits():
    values = DATA["x"].tolist()
    x = plait.asarray(DATA["x"], requires_grad=True)
    assert nn.mse_loss(x, values).item() == 0
    assert_close(nn.linear(values, x[None].detach()), [DATA["x"] @ DATA["x"]], 1e-14)
    (x * 1).backward(values)
    assert x.grad.tolist() == values
    assert plait.vjp(lambda t: t * 1, x.detach()[0])[1](0.1)[0].item() == 0.1


@pytest.mark.parametrize(
    "statement",
    [
        "counts[0] = value",
        "counts[:] = [1, value]",
        "counts[counts > 0] = np.float64(value)",
        "counts[::-1][0] = np.float32(value)",
        "counts.fill(value)",
        "plait.full(2, value, 'int16')",
        "plait.full_like(counts, value)",
        "plait.asarray([[value]], 'int16')",
        "plait.asarray([counts[0], value], 'int16')",
        "plait.pad(counts, 1, constant_values=value)",
    ],
)
@pytest.mark.parametrize(
    ("value", "error"),
    [(np.nan, ValueError), (np.inf, OverflowError), (32768.0, OverflowError)],
)
def test_integers_refuse_floats_that_they_cannot_hold(statement, value, error):
    counts = plait.ones(2, "int16")
    with pytest.raises(error, match="int16"):
        exec(statement, {"plait": plait, "np": np, "counts": counts, "value": value})
    assert counts.tolist() == [1, 1]


def test_floats_that_fit_are_truncated():
    assert plait.asarray([-0.9, 255.9], "uint8").tolist() == [0, 255]
    assert plait.asarray([-128.9, 127.9], "int8").tolist() == [-128, 127]


@pytest.mark.parametrize(
    "bounds",
    [(2.0, 3.0, np.inf), (3, 2, -np.inf), (2, 3, -np.inf), (2, 2, np.inf), (0, 1e-300, 1e300)],
)
def test_arange_keeps_its_start_however_long_the_step(bounds):
    assert_same(plait.arange(*bounds), np.arange(*bounds))
