import numpy as np
import pytest
from checks import assert_close, assert_same

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")


def test_padding_never_takes_the_gradient_of_a_maximum():
    line = plait.grad(lambda x: nn.max_pool1d(x, 3, 2, 1).sum())(plait.full((1, 1, 4), -np.inf))
    assert_same(line, [[[1, 1, 0, 0]]])
    pool = plait.grad(lambda x: nn.max_pool2d(x, (3, 5), (2, 1), (1, 2)).sum())
    assert_same(pool(plait.full((1, 3, 4), -np.inf)), [[[3, 1, 0, 0], [3, 1, 0, 0], [0, 0, 0, 0]]])


@pytest.mark.parametrize(
    ("factor", "options", "expected"),
    [
        (0.5, {"mode": "linear"}, [0.5, 2.5]),
        (1.25, {"mode": "linear"}, [0, 0.7, 1.5, 2.3, 3.1, 3.9]),
        (1.1, {"mode": "linear"}, [0, 1, 2, 3, 4]),
        (0.5, {"mode": "linear", "align_corners": True}, [0, 4]),
        (0.75, {}, [0, 1, 2]),
        (1.5, {}, [0, 0, 1, 2, 2, 3, 4]),
    ],
)
def test_a_scale_factor_sets_the_distance_between_samples(factor, options, expected):
    x = plait.arange(5.0).reshape(1, 1, 5)
    assert_close(nn.interpolate(x, scale_factor=factor, **options), [[expected]])


def by_windows(x, seed, kernel, stride, padding, is_max):
    """A pooling and its gradient, one window at a time. `seed` has the result's shape."""
    y, dx = np.zeros(seed.shape), np.zeros(x.shape)
    for channel, *place in np.ndindex(seed.shape):
        starts = np.array(place) * stride - padding
        window = (channel, *map(slice, np.maximum(starts, 0), starts + kernel))
        taps, at = x[window], (channel, *place)
        if is_max:
            first = np.unravel_index(taps.argmax(), taps.shape)
            y[at] = taps[first]
            dx[window][first] += seed[at]
        else:
            y[at] = taps.mean()
            dx[window] += seed[at] / taps.size
    return y, dx


@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding", "ceil_mode"),
    [
        ((8, 7), (2, 2), (2, 2), (0, 0), False),
        ((9, 8), (3, 3), (2, 2), (1, 1), True),
        ((23,), (2,), (5,), (1,), True),
        ((3,), (3,), (7,), (0,), False),
        ((9, 10), (6, 7), (1, 1), (3, 2), False),
        ((4, 5, 6), (2, 3, 1), (1, 2, 3), (1, 0, 0), True),
    ],
    ids=str,
)
def test_pooling_and_its_gradient(kind, shape, kernel, stride, padding, ceil_mode):
    generator = np.random.default_rng(0)
    values = generator.integers(0, 6, (3, *shape)).astype("float32")  # With many ties.
    values[0].flat[1] = np.nan if kind == "max" else 0
    x = plait.asarray(values).requires_grad_()
    options = {} if kind == "max" else {"count_include_pad": False}
    pool = getattr(nn, f"{kind}_pool{len(shape)}d")
    y = pool(x, kernel, stride, padding, ceil_mode=ceil_mode, **options)
    seed = generator.standard_normal(y.shape, "float32")
    y.backward(plait.asarray(seed))
    expected, gradient = by_windows(values, seed, kernel, stride, padding, kind == "max")
    np.testing.assert_allclose(np.asarray(y.detach()), expected, atol=1e-5)
    np.testing.assert_allclose(np.asarray(x.grad), gradient, atol=1e-5)


def test_pooling_stores_no_padded_copy():
    x = plait.ones((2, 16, 128, 128)).cumsum(-1)
    plait.eval(x)
    plait.reset_stats()
    y = nn.max_pool2d(x, 3, 2, 1)
    plait.eval(y)
    assert plait.stats().bytes_written == y.nbytes
