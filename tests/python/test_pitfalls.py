"""Kinds of fault that other tensor libraries have had, where the C++ suite does not cover them."""

import math

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")


def test_an_empty_axis_broadcasts_against_one_alone():
    empty, row = plait.ones((2, 0, 1)), plait.ones((1, 4))
    assert plait.where(row > 0, empty, row).shape == (2, 0, 4)
    with pytest.raises(ValueError, match="cannot broadcast"):
        plait.ones(0) * row


@pytest.mark.parametrize("length", [1, 37, 5000])
def test_infinities_alone_still_have_a_best(length):
    x = plait.full((3, length), -math.inf)
    assert_same(x.argmax(axis=1) + (-x).argmin(axis=1), [0, 0, 0])
    assert_same(x.max(axis=1), [-math.inf] * 3)


def test_powers_of_negative_and_zero_bases():
    base = plait.asarray([-2.0, -2.0, -9.0, 0.0, 0.0, math.nan])
    assert_close(base ** [4, -3, 0.5, 0, -2, 0], [16, -0.125, math.nan, 1, math.inf, 1])


def test_a_guarded_division_by_zero_survives_fusion():
    a, b = plait.asarray([7, -7, 7]), plait.asarray([0, 0, -2])
    assert_same(plait.where(b == 0, a, a // b), [7, -7, -4])


def test_wide_integers_never_pass_through_floats():
    assert int(plait.asarray(2**64 - 3) + 1) == 2**64 - 2
    assert int(plait.asarray(2**62 + 11) // 7) == (2**62 + 11) // 7


def test_a_product_equals_itself_wherever_it_is_computed():
    x = plait.asarray([[3e10, 8e10], [7e11, 5.0]]) * 0.7
    assert_same(plait.softmax(x), [[0, 1], [1, 0]])


def test_a_view_past_2_to_the_31_elements():
    view = plait.broadcast_to((plait.arange(40_000) % 100).astype(plait.int8), (60_000, 40_000))
    assert int(view[-1, -1]) == 99
    assert_same(view.max(axis=1), np.full(60_000, 99))


def test_more_blocks_than_one_axis_of_a_grid_may_have():
    result = np.asarray(plait.ones(2**26 + 5, dtype=plait.uint8) * 3)
    assert (result == 3).all()


def test_a_long_chain_is_read_or_dropped():
    x = dropped = plait.zeros(2)
    for _ in range(100_000):
        x, dropped = x + 1, dropped - 1
    del dropped
    assert_same(x, [100_000] * 2)


def test_many_writes_of_one_element():
    x = plait.zeros((2, 2000), dtype=plait.int32)
    for i in range(2000):
        x[1, i] = i
    assert int(x.sum()) == 1999 * 1000


def test_a_pending_result_keeps_the_values_it_was_asked_for():
    x = plait.asarray([1, 2])
    total = x.sum()
    x[0] = 10
    doubled = x * 2
    x -= 1
    assert (int(total), doubled.tolist(), x.tolist()) == (3, [20, 4], [9, 1])


def test_a_view_keeps_its_base_alive():
    view = (plait.arange(6).reshape(2, 3) * 3).T[1:]
    for _ in range(10):
        plait.eval(plait.full((2, 3), -1).copy())
    assert_same(view, [[3, 12], [6, 15]])
