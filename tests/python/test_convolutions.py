"""Convolutions, their transposes and their gradients, beside sums over taps in float64."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from checks import is_imitated, wide

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")

TOLERANCES = {"float64": 1e-13, "float32": 3e-6, "float16": 1e-3, "bfloat16": 8e-3}


class Case(NamedTuple):
    x: tuple
    w: tuple
    stride: int | tuple = 1
    padding: int | tuple = 0
    dilation: int | tuple = 1
    groups: int = 1
    dtype: str = "float32"


def by_taps(case, x, w, g=None):
    """The convolution or, given its gradient, those of x and w."""
    rank = x.ndim - 2
    stride, padding, dilation = (np.broadcast_to(v, rank) for v in case[2:5])
    padded = np.pad(x, [(0, 0), (0, 0), *zip(padding, padding, strict=True)])
    counts = (padded.shape[2:] - dilation * (np.array(w.shape[2:]) - 1) - 1) // stride + 1

    def grouped(t):
        return t.reshape(len(t), case.groups, t.shape[1] // case.groups, -1)

    y, dx, dw = 0, np.zeros_like(padded), np.zeros_like(w)
    for tap in itertools.product(*map(range, w.shape[2:])):
        first = tap * dilation
        window = (..., *map(slice, first, first + (counts - 1) * stride + 1, stride))
        filters = w[..., *tap].reshape(case.groups, -1, w.shape[1])
        if g is None:
            y = y + filters @ grouped(padded[window])
            continue
        dx[window] += (filters.mT @ grouped(g)).reshape(dx[window].shape)
        dw[..., *tap] = (grouped(g) @ grouped(padded[window]).mT).sum(0).reshape(w.shape[:2])
    if g is None:
        return y.reshape(len(x), len(w), *counts)
    return dx[..., *map(slice, padding, padding + x.shape[2:])], dw


def drawn(seed, shape, dtype):
    """A leaf, and its values in float64."""
    values = np.random.default_rng(seed).standard_normal(shape, np.float32)
    x = plait.asarray(values).astype(dtype)
    return x.requires_grad_(), wide(x)


def assert_near(x, expected, dtype):
    assert x.shape == expected.shape
    assert np.abs(wide(x) - expected).max() <= TOLERANCES[dtype] * np.abs(expected).max()


CASES = {
    "padded": Case((2, 8, 9, 7), (12, 8, 3, 3), 1, 1),
    "strided": Case((2, 16, 11, 10), (24, 16, 3, 3), 2, 1, dtype="float16"),
    "three channels": Case((3, 3, 13, 12), (16, 3, 3, 3), 1, 1, dtype="bfloat16"),
    "depthwise": Case((2, 16, 9, 8), (16, 1, 3, 3), 1, 1, groups=16, dtype="bfloat16"),
    "dilated groups": Case((2, 8, 23), (12, 4, 4), 4, 3, 2, 2),
    "volume": Case((1, 4, 5, 6, 7), (5, 4, 2, 3, 2), (1, 2, 1), (1, 0, 1)),
}

# A GPU that the CPU imitates would spend minutes compiling these.
MORE_CASES = {
    "wide": Case((4, 64, 19, 17), (136, 64, 3, 3), 1, 1, dtype="bfloat16"),
    "wide strided": Case((3, 72, 18, 21), (64, 72, 3, 3), 2, 1, dtype="float16"),
    "wide float32": Case((3, 40, 18, 21), (70, 40, 3, 3), 1, 1),
    "float64": Case((2, 6, 9, 7), (10, 6, 3, 2), (1, 2), (2, 1), dtype="float64"),
    "unpadded": Case((2, 32, 12, 12), (32, 32, 5, 5), dtype="bfloat16"),
    "pointwise": Case((2, 32, 14, 9), (48, 32, 1, 1), dtype="bfloat16"),
    "pointwise strided": Case((2, 16, 9, 8), (24, 16, 1, 1), 2),
    "pointwise padded": Case((2, 4, 3, 5), (6, 4, 1, 1), 1, 2),
    "patches": Case((2, 3, 17, 16), (24, 3, 4, 4), 4, dtype="float16"),
    "stride past the kernel": Case((2, 5, 20), (6, 5, 2), 5, 1),
    "stride past the input": Case((2, 5, 3), (6, 5, 2), 9, 1),
    "one row": Case((2, 6, 1, 9), (8, 6, 3, 3), 1, 1),
    "depthwise strided": Case((3, 24, 30, 31), (24, 1, 5, 5), 2, 2, groups=24),
    "depthwise odd": Case((2, 7, 9, 8), (14, 1, 3, 3), 1, 1, groups=7, dtype="float16"),
    "small groups": Case((2, 32, 9, 8), (32, 4, 3, 3), 1, 1, groups=8, dtype="bfloat16"),
    "one channel": Case((1, 1, 5000), (1, 1, 31), 1, 15),
    "one filter": Case((2, 16, 12, 9), (1, 16, 3, 3), 1, 1),
}


@pytest.fixture(params=CASES | MORE_CASES)
def case(request, device):
    if request.param in MORE_CASES and is_imitated():
        pytest.skip("too slow to compile")
    return (CASES | MORE_CASES)[request.param]


def test_a_convolution_and_its_gradients(case):
    (x, x64), (w, w64) = drawn(0, case.x, case.dtype), drawn(1, case.w, case.dtype)
    y = getattr(nn, f"conv{x.ndim - 2}d")(x, w, None, *case[2:6])
    assert_near(y, by_taps(case, x64, w64), case.dtype)
    g, g64 = drawn(2, y.shape, case.dtype)
    y.backward(g.detach())
    for leaf, expected in zip((x, w), by_taps(case, x64, w64, g64), strict=True):
        assert_near(leaf.grad, expected, case.dtype)


def test_a_transposed_convolution_is_the_gradient_of_the_input(case):
    (x, x64), (w, w64) = drawn(0, case.x, case.dtype), drawn(1, case.w, case.dtype)
    y64 = by_taps(case, x64, w64)
    g, g64 = drawn(2, y64.shape, case.dtype)
    stride, padding, dilation = (np.array(v) for v in case[2:5])
    extra = (case.x[2:] + 2 * padding - dilation * (np.array(case.w[2:]) - 1) - 1) % stride
    transposed = getattr(nn, f"conv_transpose{x.ndim - 2}d")
    z = transposed(
        g, w, None, case.stride, case.padding, extra.tolist(), case.groups, case.dilation
    )
    dx, dw = by_taps(case, x64, w64, g64)
    assert_near(z, dx, case.dtype)
    if case.dtype in ("float32", "float64"):
        z.backward(x.detach())
        assert_near(g.grad, y64, case.dtype)
        assert_near(w.grad, dw, case.dtype)


@pytest.mark.parametrize("dtype", ["int32", "int8", "complex64"])
@pytest.mark.parametrize("groups", [1, 4])
def test_other_dtypes(dtype, groups):
    case = Case((2, 4, 9), (8, 4 // groups, 3), 2, 1, groups=groups)
    x, w = (np.arange(np.prod(shape)).reshape(shape) % 7 - 3 for shape in case[:2])
    x = x * (1 + 2j) if dtype == "complex64" else x
    y = nn.conv1d(plait.asarray(x.astype(dtype)), w.astype(dtype), None, *case[2:6])
    np.testing.assert_array_equal(np.asarray(y), by_taps(case, x, w).astype(dtype))


def test_an_infinity_reaches_only_what_a_transposed_convolution_spreads_it_to():
    x = plait.asarray([[[1.0, np.inf, 1.0]]])
    y = nn.conv_transpose1d(x, plait.ones((1, 1, 3)), stride=2)
    assert y.tolist() == [[[1, 1, np.inf, np.inf, np.inf, 1, 1]]]


def test_an_output_padding_must_be_below_the_stride():
    with pytest.raises(ValueError, match="output padding of 2"):
        nn.conv_transpose1d(plait.ones((1, 1, 3)), plait.ones((1, 1, 3)), None, 2, 0, 2)
    with pytest.raises(ValueError, match="leaves no result"):
        nn.conv_transpose1d(plait.ones((1, 1, 1)), plait.ones((1, 1, 3)), padding=2)


def test_layers_store_one_value_each_and_users_see_row_major():
    case = Case((2, 16, 12, 12), (16, 16, 3, 3), 1, 1)
    (x, x64), (w, w64), (b, b64) = (drawn(0, s, "float32") for s in (case.x, case.w, (16,)))
    plait.reset_stats()
    with plait.no_grad():
        y = x
        for _ in range(3):
            y = y + plait.relu(nn.conv2d(y, w, b, 1, 1))
            x64 = x64 + np.maximum(by_taps(case, x64, w64) + b64[:, None, None], 0)
        plait.eval(y)
    # The input and each layer's weight are copied once, to have their channels last.
    assert plait.stats().bytes_written == 4 * (4 * x.size + 3 * w.size)
    assert_near(y, x64, "float32")
    assert np.from_dlpack(y.to("cpu")).flags.c_contiguous
