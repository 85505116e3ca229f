"""Memory that plait shares with another library: each side sees the other's writes, and no write
changes a result that has been asked for."""

import copy

import numpy as np
import pytest
from checks import assert_same

import plait
from plait import nn

VIEWS = [lambda a: a, lambda a: a.T, lambda a: a[::-1, ::-2], lambda a: a[1:, 2]]
WAYS_IN = [plait.from_dlpack, lambda a: plait.asarray(a, copy=False)]


@pytest.fixture(autouse=True)
def on_cpu():
    with plait.DeviceScope("cpu"):
        yield


def grid():
    return np.arange(24.0).reshape(4, 6)


def imported():
    owner = grid()
    return plait.from_dlpack(owner), owner


def exported():
    x = plait.asarray(grid())
    return x, np.from_dlpack(x)


@pytest.mark.parametrize("pair", [imported, exported])
@pytest.mark.parametrize(
    "expression",
    [
        "x + 1",
        "x.sum()",
        "x.copy()",
        "x[1, 2]",
        "x[[1, 2]]",
        "x[x > 3]",
        "x.T.reshape(-1)",
        "x.astype(x.dtype)",
        "+x",
        "x[:, None] - x[None]",
        "xp.asarray(x, copy=True)",
        "xp.stack([x, x])[0]",
        "xp.concat([x])",
        "xp.asarray([x[0], x[1]])",
        "xp.einsum('ij,kj->ik', x, x)",
        "xp.roll(x, 0)",
        "copy.copy(x)",
        "copy.deepcopy(x)",
    ],
)
def test_a_result_does_not_follow_the_other_sides_writes(pair, expression):
    x, other = pair()
    result = eval(expression, {"x": x, "xp": plait, "copy": copy})
    other[...] = -7
    assert_same(result, eval(expression, {"x": grid(), "xp": np, "copy": copy}))
    assert_same(x, other)


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "script",
    [
        "x[0] = 9",
        "x += 1",
        "x[...] = 2",
        "x[1:] += x[:-1]",
        "x[...] = x[::-1]",
        "x[[2, 0]] = x[:2]",
        "x[x > 8] = 0",
        "y = x[1:]; y *= 2",
    ],
)
def test_a_write_reaches_the_owner(way_in, view, script):
    owner, expected = grid(), grid()
    x = way_in(view(owner))
    before = x * 1
    exec(script, {"x": x})
    exec(script, {"x": view(expected)})
    np.testing.assert_array_equal(owner, expected)
    assert_same(x, view(expected))
    assert_same(before, view(grid()))


def test_two_imports_may_overlap():
    owner = np.arange(1000.0)
    plait.from_dlpack(owner[1:])[...] = plait.from_dlpack(owner[:-1])
    np.testing.assert_array_equal(owner[1:], np.arange(999))


def test_a_write_reaches_the_consumer_on_any_device(device):
    x = plait.arange(6.0, device=device)
    consumer = plait.from_dlpack(x)
    before = consumer + 0
    x[0] = 9
    consumer[1:] *= 2
    x += 1
    assert x.tolist() == consumer.tolist() == [10, 3, 5, 7, 9, 11]
    assert before.tolist() == [0, 1, 2, 3, 4, 5]


def test_a_step_reaches_an_exported_parameter():
    weight = nn.Parameter(plait.ones(3))
    consumer = np.from_dlpack(weight)
    optimizer = nn.SGD([weight], 0.25)
    for expected in (0.5, 0.25):
        optimizer.zero_grad()
        (weight * weight).sum().backward()
        optimizer.step()
        assert consumer.tolist() == [expected] * 3


def test_a_saved_value_does_not_follow_the_owner():
    owner = np.array([2.0, 3.0])
    w = plait.ones(2, dtype="float64").requires_grad_()
    loss = (w * plait.from_dlpack(owner)).sum()
    owner[:] = 0
    loss.backward()
    assert w.grad.tolist() == [2, 3]


def test_read_only_memory_refuses_writes():
    frozen = grid()
    frozen.flags.writeable = False
    with plait.borrow(grid()) as borrowed:
        for x in (borrowed, *(way_in(frozen) for way_in in WAYS_IN)):
            with pytest.raises(ValueError, match="read-only"):
                x[0][1] = 5
            with pytest.raises(ValueError, match="read-only"):
                x += 1
            assert_same(x, grid())


def test_shared_memory_is_read_in_place():
    x = plait.from_dlpack(np.ones((500, 500)))
    plait.reset_stats()
    assert (x.sum().item(), x[3, 4].item(), x[[1, 2]].sum().item()) == (250_000, 1, 1000)
    assert plait.stats().bytes_written < 20_000


def test_a_tensor_fuses_again_once_its_export_is_given_back():
    x, consumer = exported()
    del consumer
    plait.reset_stats()
    plait.eval(x * 2 + 1)
    assert plait.stats().kernels_launched == 1


def test_any_byte_but_zero_is_true():
    flags = np.array([0, 1, 2, 255], np.uint8).view(bool)
    with plait.borrow(flags) as borrowed:
        for x in (borrowed, plait.asarray(flags[::-1])[::-1], *(way(flags) for way in WAYS_IN)):
            assert x.sum().item() == 3
            assert (~x).tolist() == [True, False, False, False]


def test_a_view_that_is_yet_to_be_negated_is_refused():
    class Negated:
        def is_neg(self):
            return True

        def __dlpack__(self, **options):
            return grid().__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    for way_in in (*WAYS_IN, plait.asarray):
        with pytest.raises(BufferError, match="resolve_neg"):
            way_in(Negated())


def test_a_result_made_of_pieces_of_shared_memory_keeps_their_old_values():
    array = np.arange(6000.0).reshape(60, 100)
    x = plait.from_dlpack(array)

    def pieces(xp, a):
        return [
            xp.roll(a, 1, 1),
            xp.pad(a, 1, mode="edge"),
            xp.concat([a[:9], a]),
            xp.stack([a, a]),
        ]

    found, expected = pieces(plait, x), pieces(np, array)
    array[:] = 0
    for tensor, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(tensor), wanted)
