"""Views alias as NumPy's do. Each script runs under both libraries."""

import numpy as np
import pytest
from checks import assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    "script",
    [
        "x[0][1] = 5",
        "for row in x: row -= row.mean()",
        "y = x[1:, ::2]; x[2] = -1",
        "y = x[0]; x += 100; y *= 2",
        "y = x; x += 1",
        "x[1:] += x[:-1]",
        "x[:, :3] -= x[:, :3].T",
        "x -= x[0]",
        "x.T[1] = 7; x.mT[::-1][0, 1:] = 8",
        "y = x.reshape(2, 6); y[1, :3] = 0",
        "y = x.T.reshape(-1); y[0] = 99",
        "y = x.reshape(-1)[1:11].reshape(2, 5)[:, 1:3]; y[...] = [[1, 2], [3, 4]]",
        "x[0, 0], x[1, 1] = x[1, 1], x[0, 0]",
        "x[0], x[1] = x[1], x[0]",
        "y = x[1, 1, ...]; y += 3",
        "y = x[[0, 1]]; y[0] = 50",
        "x[xp.argmax(x[:, 0])][1] = -3",
        "y = x[1:]; y[y > 6] = 0; y[[0, 0], [1, 2]] += 1",
        "y = x.copy(); y[0] = 1; z = x.flatten(); z[0] = 2; x.ravel()[5] = 3",
        "y = xp.flip(xp.moveaxis(xp.expand_dims(x, axis=1), 0, 2)); y[0] = -2",
        "y, z = xp.split(x, [-1], axis=1); z[:] = 0; xp.unstack(y)[1].fill(4)",
        "y = xp.broadcast_to(x[0], (2, 4)); z = xp.diagonal(x); x[0] = 9",
        "y = x * 2; x[...] = x[0]; x[1, 1] = -5; z = x[1]",
        "y = x[:, 1]; x *= -1; y.sort()",
        "y = xp.asarray(x); y[0] = 1; z = xp.astype(x, x.dtype, copy=False); z[1] = 2",
        "y = xp.asarray(x, copy=True); y[0] = 1; z = +x; z[1] = 2",
        "x[:, :3] @= x[:, 1:]",
    ],
)
def test_a_script_gives_numpys_results(script):
    def run(xp):
        names = {"xp": xp, "x": xp.reshape(xp.arange(12, dtype=xp.float32), (3, 4))}
        exec(script, names)
        return names

    ours, theirs = run(plait), run(np)
    for name in {"x", "y", "z"} & theirs.keys():
        assert_same(ours[name], theirs[name])


def test_views_that_repeat_or_skip_about_are_read_only():
    x = plait.ones((2, 2), dtype=plait.complex64)
    views = [plait.broadcast_to(x, (3, 2, 2))[0], x.diagonal(), x.real, plait.imag(x)]
    for view in [*views, plait.broadcast_arrays(x, x)[0]]:
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 2
        with pytest.raises(ValueError, match="read-only"):
            view += 1


def test_nothing_to_change_keeps_the_object():
    x = y = plait.ones(3)
    x += 1
    assert x is y
    assert plait.asarray(x) is x
    assert x.astype(plait.float32, copy=False) is x
    assert x.to(x.device) is x
    assert x.astype(plait.float32) is not x


def test_a_write_through_a_view_costs_what_it_writes():
    x = plait.arange(100_000).copy()
    plait.eval(x)
    inner = x.reshape(100, 1000).T[1:]
    plait.reset_stats()
    for i in range(50):
        inner[i, 3] = 0
        x[i : i + 2] += 1
    assert plait.stats().bytes_written <= 50 * 3 * 8


def test_reshape_refuses_to_copy_when_told():
    with pytest.raises(ValueError, match="needs a copy"):
        plait.reshape(plait.ones((2, 3)).T, (6,), copy=False)


def test_an_indexed_write_to_a_view_costs_what_it_writes():
    x = plait.asarray(np.zeros(100_000, np.float32)).reshape(-1, 10)
    plait.reset_stats()
    x[[1, 2]] = 1
    x.T[::-1][[0, 3], [5, 6]] = 2
    assert plait.stats().bytes_written < 500
    assert (x.sum().item(), x[5, 9].item(), x[6, 6].item()) == (24, 2, 2)


def test_results_that_are_held_beside_many_writes_keep_their_values():
    x, sums = plait.ones((200, 2)), []
    for i in range(1, 200):
        x[i] = x[i - 1] + 1
        sums.append(x[i].sum())
    x[:100] = 0
    assert_same(plait.stack(sums), np.arange(2, 201) * 2)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
@pytest.mark.parametrize("channels", [2, 3, 4, 5])
def test_pixels_become_planes_and_planes_pixels(channels, dtype):
    for points in (31, 32, 77, 9001):
        pixels = np.random.default_rng(0).integers(0, 100, (3, points, channels)).astype(dtype)
        planes = pixels.transpose(0, 2, 1).copy()
        x, y = (plait.asarray(each, device="cpu") for each in (pixels, planes))
        assert_same(x.mT + 1, planes + 1)
        assert_same(y.mT + 1, pixels + 1)
        assert_same(x.max(-1), pixels.max(-1))
