"""Attention's scores are not rounded, and what a query cannot see has no part in anything."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")

BAD = [np.nan, np.inf, 3e38]


def host(x):
    return np.asarray(x.detach().astype(plait.float32))


def drawn(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("float32")


def with_gradients(function, *arrays):
    """The result, and the gradients of a weighted sum of it."""
    result, pullback = plait.vjp(function, *map(plait.asarray, arrays))
    return [
        host(x)
        for x in (result, *pullback(plait.asarray(drawn(*result.shape), dtype=result.dtype)))
    ]


def by_hand(q, k, v, offsets=0.0):
    return plait.softmax(q @ k.mT / q.shape[-1] ** 0.5 + offsets, axis=-1) @ v


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("autocast", [False, True])
def test_large_scores_are_not_rounded(dtype, autocast):
    q, k, v = drawn(3, 5, 64)
    # Each score is near 80,000, and they differ by a few.
    q[:, :2], k[:, :2] = 200, 200
    narrow = [plait.asarray(x).astype(dtype) for x in (q, k, v)]
    wide = [host(x) for x in narrow]
    with plait.autocast(dtype if autocast else None):
        found = with_gradients(nn.attention, *(wide if autocast else narrow))
    for own, expected in zip(found, with_gradients(by_hand, *wide), strict=True):
        assert_allclose(own[:, 2:], expected[:, 2:], atol=0.03)
        assert np.isfinite(own).all()


@pytest.mark.parametrize("bad", BAD)
@pytest.mark.parametrize("how", ["bools", "floats", "causal"])
@pytest.mark.parametrize("dropout", [0, 0.5])
def test_a_hidden_position_changes_nothing(bad, how, dropout):
    seen = np.arange(6) < 4
    options = {
        "bools": {"mask": seen & seen[:, None]},
        "floats": {"mask": np.where(seen, 0, -np.inf).astype("float32")},
        "causal": {"causal": True},
    }[how]

    def function(q, k, v):
        plait.random.seed(0)
        return nn.attention(q, k, v, dropout=dropout, **options)[:, :4]

    clean = drawn(3, 2, 6, 4)
    expected = with_gradients(function, *clean)
    for which in [0, 1, 2, slice(None)]:
        spoilt = clean.copy()
        spoilt[which, :, 4:] = bad
        assert_allclose(
            np.concat(with_gradients(function, *spoilt), 1), np.concat(expected, 1), atol=1e-5
        )


def test_a_value_that_is_seen_still_shows():
    q, k, v = drawn(3, 300, 4)
    expected = host(nn.attention(q, k, v, causal=True)).copy()
    for position, column, bad in [(140, 0, np.inf), (290, 2, np.nan)]:
        v[position, column] = expected[position:, column] = bad
    found = with_gradients(lambda *x: nn.attention(*x, causal=True), q, k, v)
    assert_allclose(found[0], expected, atol=1e-5)
    assert np.isfinite(found[1][:140]).all() and not np.isfinite(found[1][140:]).any()


@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_a_row_that_sees_nothing_gives_zeros(dtype):
    seen = np.array([[True, True, False], [False] * 3, [True, False, True]])
    mask = seen if dtype == "bool" else np.where(seen, 0, -np.inf).astype(dtype)
    found = with_gradients(lambda *x: nn.attention(*x, mask=mask), *drawn(3, 3, 4))
    assert np.isfinite(found).all()
    assert_array_equal([found[0][1], found[1][1]], np.zeros((2, 4)))


def test_dropout_and_a_learnt_mask_have_the_gradients_of_the_formula():
    q, k, v = drawn(3, 2, 7, 4)
    future = np.triu(np.full((7, 7), -np.inf, "float32"), 1)

    def fused(q, k, v, bias):
        plait.random.seed(0)
        return nn.attention(q, k, v, mask=bias, causal=True, dropout=0.25)

    def plain(q, k, v, bias):
        plait.random.seed(0)
        return nn.dropout(by_hand(q, k, plait.eye(7), bias + future), 0.25) @ v

    found, expected = (with_gradients(f, q, k, v, drawn(1, 7)) for f in (fused, plain))
    for own, other in zip(found, expected, strict=True):
        assert_allclose(own, other, atol=1e-5)


@pytest.mark.parametrize("bad", BAD[:2])
def test_padding_does_not_reach_the_gradients_of_the_projections(bad):
    def function(x, inner, outer):
        mask = np.arange(5) < 3
        return nn.multi_head_attention(x, x, x, 2, inner, None, outer, None, mask=mask)[:, :3]

    x = drawn(2, 5, 4)
    expected = with_gradients(function, x, drawn(12, 4), drawn(4, 4))
    x[:, 3:] = bad
    found = with_gradients(function, x, drawn(12, 4), drawn(4, 4))
    for own, other in zip(found, expected, strict=True):
        assert_allclose(own, other, atol=1e-4)
