"""Elements and full reductions act as NumPy's scalars do, and keep nothing else alive."""

import copy

import numpy as np
import pytest

import plait

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    "start",
    [
        "0.0",
        "x[0]",
        "x.sum()",
        "x[:1].max()",
        "x @ x",
        "xp.sqrt(x[2]) * 2",
        "xp.zeros(()) + 1",
        "x[0].copy()",
        "xp.zeros(())",
        "xp.asarray(1.0)",
        "xp.asarray(x.sum())",
        "xp.full((), 2.0).copy()",
        "x[0, ...]",
    ],
)
def test_a_running_total_has_numpys_history(start):
    def history(xp):
        x = xp.asarray([3.0, 1.0, 4.0])
        total, totals = eval(start), []
        for step in xp.asarray([1.0, 2.0]):
            total += step
            totals.append(total)
        return [float(each) for each in totals], x.tolist()

    assert history(plait) == history(np)


def test_a_count_can_be_divided_in_place():
    n = plait.arange(6).sum()
    n /= 2
    assert float(n) == 7.5


def test_a_write_to_a_view_of_a_scalar_leaves_the_scalar():
    total = plait.arange(4).sum()
    total[None][0] = 0
    assert total.item() == 6


def test_a_leaf_with_no_axes_is_changed_in_place():
    leaf = w = plait.ones(2).sum().requires_grad_()
    with plait.no_grad():
        w -= 1
    assert w is leaf and leaf.item() == 1


@pytest.mark.parametrize(
    "pick",
    [
        lambda x: x[7, 9],
        lambda x: (x * 2)[7, 9],
        lambda x: x[7].copy(),
        lambda x: x[[7, 9]],
        lambda x: x[7].astype("int32"),
        lambda x: copy.deepcopy(x[7]),
        lambda x: plait.asarray(x[7], copy=True),
        lambda x: plait.top_k(x.reshape(-1), 3)[0],
    ],
)
def test_a_copy_does_not_keep_its_source(pick):
    before = plait.stats().bytes_in_use
    kept = [pick(plait.asarray(np.full((200, 200), i, np.float32))) for i in range(4)]
    assert plait.stats().bytes_in_use - before < 20_000
    assert kept[0].max().item() == 0 < kept[1].min().item()
