import math
import os

import numpy as np
import pytest

import plait
from plait import nn


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("low", "high"),
    [(-2, 2), (1.9, math.inf), (2, 2.1), (4, 9), (6, 9), (-9, -6), (-math.inf, -40), (1000, 2000)],
)
def test_trunc_normal_has_its_distribution_in_either_tail(dtype, low, high):
    plait.random.seed(6)
    # The nearer bound is moved to zero, where floats are dense.
    near = low if high > 0 else high
    x = plait.zeros(4000, dtype=dtype)
    x = np.sort(
        np.asarray(nn.init.trunc_normal(x, -2 * near, 2, 2 * (low - near), 2 * (high - near)))
    )
    reach = 20 / abs(near)
    grid = np.linspace(max(low - near, -reach), min(high - near, reach), 100_000)
    mass = np.cumsum(np.exp(-grid * (near + grid / 2)))
    distance = np.interp(x / 2, grid, mass / mass[-1]) - np.linspace(0, 1, x.size)
    assert abs(distance).max() < 0.03 and np.unique(x).size > 3950


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_trunc_normal_is_not_rounded_out_of_its_bounds(dtype):
    x = nn.init.trunc_normal(plait.zeros(4000, dtype=dtype), low=6.001, high=6.499)
    x = np.asarray(x.astype(plait.float32))
    assert 6.001 <= x.min() < 6.04 and 6.45 < x.max() <= 6.499


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64", "uint64"])
def test_integers_reach_both_ends_of_a_dtype(dtype):
    generator = plait.random.default_rng(8)
    low, end = np.iinfo(dtype).min, np.iinfo(dtype).max + 1
    for first in [low, end - 2]:
        drawn = generator.integers(first, first + 2, 50, dtype=dtype).tolist()
        assert set(drawn) == {first, first + 1}
    for first in [low, 0, low + 1]:
        drawn = generator.integers(first, end, 400, dtype=dtype).tolist()
        assert {4 * (x - first) // (end - first) for x in drawn} == {0, 1, 2, 3}
    for bounds in [(0, end + 1), (low - 1, 0)]:
        with pytest.raises(OverflowError):
            generator.integers(*bounds, dtype=dtype)


def test_the_bounds_of_integers():
    assert 0 <= int(plait.random.integers(2**63, device="cpu")) < 2**63
    assert plait.random.integers(np.uint64(7), np.int8(8), device="cpu") == 7
    with pytest.raises(ValueError, match="none from 0 up to 0"):
        plait.random.integers(0)
    with pytest.raises(TypeError):
        plait.random.integers(2.5)


def draw():
    return plait.random.integers(2**63, device="cpu").item()


def draw_in_a_fork():
    read, write = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(write, str(draw()).encode())
        finally:
            os._exit(0)
    os.close(write)
    with open(read) as pipe:
        drawn = int(pipe.read())
    os.waitpid(child, 0)
    return drawn


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_fork_has_a_stream_of_its_own_that_a_seed_determines():
    def run(seed):
        plait.random.seed(seed)
        return [draw_in_a_fork(), draw_in_a_fork(), draw(), draw_in_a_fork()]

    assert len({*run(1), *run(2), *run(None)}) == 12
    first = run(1)
    assert run(1) == first
    plait.random.seed(1)
    assert draw() == first[2]
