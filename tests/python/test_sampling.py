"""Drawn classes fit their distributions. Seeds are fixed, so no test fails by chance."""

import math

import numpy as np
import pytest
from checks import assert_same

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")

DRAWS = 20_000
SHARES = np.array([0.05, 0.4, 0, 0.1, 0.3, 0.15])


def assert_fits(draws, weights):
    """By Pearson's test, at four deviations. A class with no weight never comes."""
    counts = np.bincount(np.asarray(draws).ravel(), minlength=len(weights))
    expected = weights / weights.sum() * counts.sum()
    possible = expected > 0
    assert not counts[~possible].any()
    freedom = possible.sum() - 1
    statistic = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
    assert statistic <= freedom + 4 * math.sqrt(2 * freedom) + 1e-9


def rows(values, count=DRAWS):
    return plait.broadcast_to(plait.asarray(np.float32(values)), (count, len(values)))


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, SHARES),
        ({"temperature": 2}, SHARES**0.5),
        ({"top_k": 3}, SHARES * (SHARES >= 0.15)),
        ({"top_k": 100, "top_p": 1}, SHARES),
        ({"top_p": 0.9}, SHARES * (SHARES >= 0.1)),
        ({"top_k": 3, "top_p": 0.8}, SHARES * (SHARES >= 0.3)),
        ({"temperature": 0.5, "top_p": 0.8}, SHARES**2 * (SHARES >= 0.3)),
        ({"top_p": 0}, SHARES * (SHARES >= 0.4)),
        ({"temperature": 0}, SHARES * (SHARES >= 0.4)),
        ({"temperature": 1e-60}, SHARES * (SHARES >= 0.4)),
    ],
    ids=str,
)
def test_samples_fit_the_softmax_of_what_is_kept(options, weights):
    logits = rows([math.log(p) + 50 if p else -math.inf for p in SHARES])
    draws = nn.sample(logits, generator=plait.Generator(1), **options)
    assert draws.shape == (DRAWS,)
    assert_fits(draws, weights)


def test_many_draws_with_replacement_fit_each_rows_weights():
    weights = np.random.default_rng(0).uniform(1, 5, (2, 300)) * (np.arange(300) % 40 > 17)
    draws = nn.multinomial(np.float32(weights), DRAWS, True, generator=plait.Generator(2))
    for row in range(2):
        assert_fits(draws[row], weights[row])


def test_draws_without_replacement_fit_as_ordered_pairs():
    draws = nn.multinomial(rows(SHARES), 2, generator=plait.Generator(3))
    pairs = np.outer(SHARES / (1 - SHARES), SHARES) * (1 - np.eye(6))
    assert_fits(draws[:, 0] * 6 + draws[:, 1], pairs.ravel())


def test_a_generator_decides_the_draws_and_moves_on():
    logits, own = plait.zeros((50, 1000), "bfloat16"), plait.Generator(4)
    first = np.asarray(nn.sample(logits, generator=own))
    assert (np.asarray(nn.sample(logits, generator=own)) != first).any()
    plait.random.seed(4)
    assert_same(nn.sample(logits), first)
    assert nn.sample([0.0, -math.inf]).tolist() == 0


def test_one_hot():
    assert_same(nn.one_hot([[2], [0]]), [[[0, 0, 1]], [[1, 0, 0]]])
    assert nn.one_hot(1, 2, dtype="float32").tolist() == [0.0, 1.0]
    assert nn.one_hot(plait.zeros(0, "int32"), 3).shape == (0, 3)
    for index in (-1, 3):
        with pytest.raises(IndexError, match=f"one_hot: index {index}"):
            nn.one_hot([0, index], 3).tolist()


def test_values_that_allow_no_draw_are_refused():
    for row in ([0, math.nan], [0, math.inf], [-math.inf, -math.inf]):
        for options in ({}, {"top_k": 1}, {"temperature": 0}):
            with pytest.raises(ValueError, match="sample: a row"):
                nn.sample([[0.0, 0.0], row], **options).tolist()
    for row in ([1, -1, 1], [1, math.nan, 1], [1, 0, 0]):
        with pytest.raises(ValueError, match="multinomial: weights"):
            nn.multinomial(np.float32(row), 2).tolist()
    for options in ({"temperature": -1}, {"top_k": 0}, {"top_p": 1.5}, {"top_k": 0.9}):
        with pytest.raises((ValueError, TypeError), match="^sample: "):
            nn.sample([0.0, 0.0], **options)
