"""A gradient is never NaN because of a value with no part in the result, nor finite and wrong."""

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait as xp
from plait import nn

pytestmark = pytest.mark.usefixtures("device")
inf, nan = np.inf, np.nan


def slope(function, x):
    return xp.grad(lambda t: function(t).sum())(xp.asarray(x, dtype=xp.float32))


UNARY = """abs acos acosh asin asinh atan atanh cos cosh elu erf exp expm1 gelu hard_swish log log10
log1p log2 mish reciprocal rsqrt selu sigmoid silu sin sinh softplus sqrt square tan tanh"""
BINARY = "atan2 copysign divide hypot logaddexp multiply pow remainder"


@pytest.mark.parametrize("name", [*UNARY.split(), *BINARY.split()])
def test_the_branch_not_taken(name):
    function = getattr(xp, name)
    x = [nan, inf, -inf, 0.0, -1.0, 1.0, 1e30]
    untaken = lambda t: function(t, t * 2) if name in BINARY.split() else function(t)  # noqa: E731
    assert_same(slope(lambda t: xp.where(xp.zeros(7, "bool"), untaken(t), 3 * t), x), [3] * 7)


@pytest.mark.parametrize(
    "reduction",
    [
        lambda t: xp.logsumexp(t, axis=1),
        lambda t: xp.softmax(t)[:, 0],
        lambda t: xp.log_softmax(t)[:, 0],
        lambda t: xp.prod(t, axis=1),
        lambda t: xp.cumulative_prod(t, axis=1)[:, 1],
        lambda t: xp.std(t, axis=1),
        lambda t: nn.layer_norm(t, (2,))[:, 0],
    ],
)
@pytest.mark.parametrize("filler", [-inf, nan])
def test_a_row_that_is_left_out(reduction, filler):
    alone = np.asarray(slope(reduction, [[1.0, 2.0]]))
    both = slope(lambda t: reduction(t)[1:], [[filler, filler], [1.0, 2.0]])
    assert_close(both, [[0, 0], alone[0]])


def test_nested_logsumexp_beside_an_impossible_row():
    found = slope(lambda x: xp.logsumexp(xp.logsumexp(x, axis=1)), [[-inf, -inf], [2.0, 2.0]])
    assert_close(found, [[0, 0], [0.5, 0.5]])


@pytest.mark.parametrize("wrap", [lambda f, x: f(x), xp.checkpoint], ids=["plain", "checkpoint"])
def test_padding_of_nan_reaches_no_weight(wrap):
    model = nn.Sequential(nn.Linear(2, 4), nn.LayerNorm(4), xp.gelu, nn.Linear(4, 3))

    def gradients(rows, labels):
        model.zero_grad()
        nn.cross_entropy(wrap(model, xp.asarray(rows)), xp.asarray(labels)).backward()
        return [np.asarray(p.grad) for p in model.parameters()]

    clean = gradients([[1.0, 2.0], [3.0, -1.0]], [0, 2])
    padded = gradients([[1.0, 2.0], [nan, inf], [3.0, -1.0]], [0, -100, 2])
    for found, expected in zip(padded, clean, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_right_hand_side_that_is_left_out():
    sides = xp.asarray([[1.0, nan], [2.0, 1.0]])
    found = slope(lambda a: xp.linalg.solve(a, sides)[:, 0], np.eye(2))
    assert_close(found, [[-1, -2], [-1, -2]])


def test_nan_that_has_a_part_stays_loud():
    x = xp.asarray([[1.0, nan], [3.0, 4.0], [nan, nan]])
    assert_same(slope(lambda w: (x @ w)[:2], [[1.0], [1.0]]), [[4], [nan]])
    assert_same(slope(xp.sqrt, [-1.0, 0.0]), [nan, inf])


def test_roots_of_sums_of_squares_at_zero():
    def distances(p):
        d = p[:, None] - p[None]
        return xp.sqrt((d * d).sum(-1))

    assert_close(slope(distances, [[0.0, 0.0], [3.0, 4.0]]), [[-1.2, -1.6], [1.2, 1.6]])
    assert_close(slope(lambda x: xp.nanstd(x, axis=0), [[1, 2], [nan, 4]]), [[0, -0.5], [0, 0.5]])
    assert_same(slope(lambda x: xp.sqrt(x @ x), [0.0, 0.0]), [0, 0])
    assert_same(slope(lambda x: (abs(x) ** 2.5).sum() ** 0.4, [0.0, 0.0]), [0, 0])
    assert_close(slope(lambda x: x * xp.sqrt(x), [0.0, 4.0]), [0, 3])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: xp.sqrt(x) ** 2,
        lambda x: xp.sqrt(x) * xp.sqrt(x),
        lambda x: xp.cos(2 * x**0.5),
        lambda x: xp.where(x >= 0, xp.sqrt(x), 0) ** 2,
    ],
)
def test_a_slope_that_is_zero_times_infinity_is_not_called_zero(function):
    assert np.isnan(slope(function, [0.0]).item())
    assert slope(lambda x: function(x)[1:], [0.0, 1.0])[0].item() == 0


def test_a_second_derivative_passes_through_a_gradient_of_zero():
    assert xp.grad(xp.grad(lambda x: xp.log(x) ** 2))(1.0).item() == pytest.approx(2)
    safe_root = lambda x: xp.where(x > 0, xp.sqrt(x), x * x)  # noqa: E731
    assert xp.grad(xp.grad(safe_root))(-1.0).item() == 2
