"""Hooks see whole gradients, may replace them, and keep nothing alive."""

import gc
import weakref

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait as xp
from plait import nn

pytestmark = pytest.mark.usefixtures("device")


def leaf(*values):
    return xp.asarray(values, xp.float32, requires_grad=True)


def test_hooks_run_in_order_on_the_sum_of_all_uses():
    x, seen = leaf(1, 2), []
    y = x * 3
    loss = (y * y).sum() + y[0]
    y.register_hook(lambda g: seen.append(g.tolist()))
    y.register_hook(lambda g: g * 2)
    y.register_hook(lambda g: seen.append(g.tolist()))
    loss.backward()
    assert seen == [[7, 12], [14, 24]] and x.grad.tolist() == [42, 72]


def test_a_leafs_hook_sees_each_walks_own_share_until_it_is_removed():
    x = leaf(1, 2)
    with x.register_hook(lambda g: xp.clip(g, -3, 3)) as handle:
        for _ in range(2):
            (x * x).sum().backward()
        assert x.grad.tolist() == [4, 6]
    handle.remove()
    (x * x).sum().backward()
    assert x.grad.tolist() == [6, 10]


def test_a_hook_may_write_to_its_argument_and_remove_itself():
    def once(g):
        g[0] = 0
        handle.remove()

    x, y = leaf(1, 2), leaf(1, 2)
    handle = x.register_hook(once)
    for _ in range(2):
        (x + y).sum().backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([1, 2], [2, 2])


def test_a_hook_runs_though_nobody_holds_the_leaf():
    y, seen = leaf(1, 2) * 2, []
    y.register_hook(lambda g: seen.append(g.tolist()))
    y.sum().backward()
    assert seen == [[1, 1]]


@pytest.mark.parametrize("run", [lambda f, x: f(x), xp.checkpoint])
def test_hooks_serve_grad_and_checkpoints(run):
    def reversed_square(x):
        y = x * x
        y.register_hook(lambda g: -g)
        return y

    assert_same(xp.grad(lambda x: run(reversed_square, x).sum())(xp.asarray([1.0, 2.0])), [-2, -4])


@pytest.mark.parametrize("hooked", ["scores", "weights"])
def test_a_hook_within_fused_attention_is_not_bypassed(hooked):
    q, k, v = (xp.random.normal(size=(128, 4)).requires_grad_() for _ in range(3))
    scores = q @ k.T * 0.5
    weights, seen = xp.softmax(scores, axis=-1), []
    loss = (weights @ v).sum()
    {"scores": scores, "weights": weights}[hooked].register_hook(lambda g: seen.append(g) or g * 0)
    loss.backward()
    assert [g.shape for g in seen] == [(128, 128)] and not q.grad.any()
    if hooked == "weights":
        assert_close(seen[0][5], np.asarray(v.detach()).sum(1), 1e-3)


def test_a_parameter_keeps_its_hooks_when_it_is_cast():
    model = nn.Linear(1, 1)
    handle = model.bias.register_hook(lambda g: g * 5)
    model.to(xp.bfloat16)
    for total in (5, 6):
        model(xp.ones(1, dtype=xp.bfloat16)).sum().backward()
        assert model.bias.grad.item() == total
        handle.remove()


@pytest.mark.parametrize(
    ("hook", "error", "message"),
    [
        (lambda g: g.sum(), ValueError, r"gave shape \(\) for a gradient of shape \(2,\)"),
        (lambda g: g > 0, TypeError, "gave bool"),
        (lambda g: "gradient", TypeError, "a tensor or None"),
        (None, TypeError, "must be a function"),
    ],
)
def test_a_bad_hook_is_refused(hook, error, message):
    x = leaf(1, 2)
    with pytest.raises(error, match=f"register_hook: .*{message}"):
        x.register_hook(hook)
        x.sum().backward()
    assert x.grad is None


def test_a_hook_that_could_never_run_is_refused():
    with pytest.raises(ValueError, match="requires no gradient"):
        xp.ones(2).register_hook(print)
    x = leaf(1, 2)
    with pytest.raises(ValueError, match="a view has no gradient"):
        x[:1].register_hook(print)
    part = x[:1].copy()
    part.register_hook(lambda g: g * 3)
    part.sum().backward()
    assert x.grad.tolist() == [3, 0]


class Watcher:
    def __init__(self, x):
        self.x, self.handle = x, x.register_hook(self.double)

    def double(self, g):
        return g * 2


@pytest.mark.parametrize("make", [lambda: leaf(1), lambda: leaf(1) * 2])
def test_a_cycle_through_a_hook_is_collected(make):
    alive = weakref.ref(Watcher(make()))
    gc.collect()
    assert alive() is None


def test_a_hook_outlives_its_cycle_while_a_result_needs_it():
    x = leaf(1)
    loss = Watcher(x * 3).x.sum()
    gc.collect()
    loss.backward()
    assert x.grad.tolist() == [6]
