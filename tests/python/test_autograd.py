import copy
import gc
import pickle
import weakref
from collections import namedtuple

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")


def leaf(values):
    return plait.asarray(values, "float32", requires_grad=True)


def test_a_gradient_is_read_set_written_and_cleared():
    x = leaf([1, 2])
    assert x.grad is None
    (x * x).sum().backward()
    x.grad[0] = 10
    x.grad *= 2
    assert_same(x.grad, [20, 8])
    x.grad = [1, 1]
    (x * 3).backward([1, 2])
    assert_same(x.grad, [4, 7])
    x.grad = None
    assert x.grad is None
    assert "requires_grad=True" in repr(x)


def test_writes_through_views_are_recorded():
    x = leaf([[1, 2], [3, 4]])
    y = x * 1
    column = y[:, 1]
    y[0] *= x[1]
    column += column * column
    y.T[[0], [1]] = 7
    assert_same(y, [[3, 72], [7, 20]])
    y.sum().backward()
    assert_same(x.grad, [[3, 68], [1, 43]])


def test_a_leaf_written_under_no_grad_stays_one_and_its_views_follow():
    x = leaf([1, 2, 3])
    tail = x[1:]
    loss = (tail * tail).sum()
    with plait.no_grad():
        x -= 1
        tail[0] = 5
        x[x > 4] = 6
        assert not any(t.requires_grad for t in (x * 1, +x, x.astype("float32"), x.sum(())))
    loss.backward()
    assert x.is_leaf
    assert_same(tail, [6, 2])
    assert_same(x.grad, [0, 4, 6])
    x += 1
    assert x.requires_grad
    assert not x.is_leaf


def test_a_view_can_become_a_leaf():
    base = plait.arange(6.0)
    x = base.reshape(2, 3)
    x.requires_grad = True
    (x[0] * x[1]).sum().backward()
    assert_same(x.grad, [[3, 4, 5], [0, 1, 2]])
    assert not base.requires_grad


def test_grad_takes_and_gives_nested_values():
    Pair = namedtuple("Pair", "w b")

    def loss(parameters, x, *, power):
        y = parameters["first"].w * x + parameters["first"].b + parameters["rest"][0]
        return (y**power).sum(), {"y": y, "note": "kept"}

    parameters = {"first": Pair(plait.asarray([1.0, 2.0]), 1.0), "rest": [np.float32(0), 5.0]}
    both = plait.value_and_grad(loss, (0, 1), has_aux=True)
    (value, aux), (nested, dx) = both(parameters, 2.0, power=2)
    assert (float(value), aux["note"], aux["y"].requires_grad) == (34, "kept", False)
    assert_same(nested["first"].w, [12, 20])
    assert [float(g) for g in (nested["first"].b, *nested["rest"], dx)] == [16, 16, 0, 26]


def test_derivatives_nest_even_under_no_grad():
    with plait.no_grad():
        assert_close(plait.grad(plait.grad(plait.grad(plait.sin)))(1.0), -np.cos(1))
    y, pullback = plait.vjp(lambda a, b: (a * b, a), plait.asarray([2.0, 3.0]), 4.0)
    y[0][...] = 0
    da, db = pullback(([1, 10], None))
    assert_same(da, [4, 40])
    assert_same(db, 32)


def test_a_custom_derivative_replaces_the_parts():
    rounded = plait.custom_vjp(plait.round, lambda inputs, output, gradient: gradient)
    assert_same(plait.grad(lambda x: (rounded(x) ** 2).sum())(plait.asarray([0.4, 1.6])), [0, 4])

    scaled = plait.custom_vjp(
        lambda x, by, offset: x * by + offset,
        lambda inputs, output, gradient, offset: (gradient * inputs[1], None),
    )
    assert_same(plait.grad(lambda x: scaled(x, 3, offset=1))(2.0), 3)


def test_an_exception_in_a_derivative_comes_out_of_backward():
    broken = plait.custom_vjp(plait.exp, lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        broken(leaf(1)).backward()
    assert (leaf(1) * 2).requires_grad


def test_a_checkpoint_reaches_what_it_captured_and_lets_go_of_it():
    class Block:
        w = leaf([2, 3])

        def __call__(self, x, *, shift):
            return {"y": plait.nn.dropout(x * self.w + shift)}

    block, x = Block(), leaf(np.ones((16, 2)))
    y = plait.checkpoint(block, x, shift=1)["y"]
    y.sum().backward()
    kept = np.asarray(y) != 0
    assert_same(x.grad, kept * [4, 6])
    assert_same(Block.w.grad, 2 * kept.sum(0))
    alive = weakref.ref(block)
    del block
    gc.collect()
    assert alive() is None


def test_copies_and_pickles_are_leaves_of_their_own():
    x = leaf([1, 2])
    assert not plait.array(x).is_leaf
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        twin.sum().backward()
        assert_same(twin.grad, [1, 1])
    assert x.grad is None


def test_numpy_may_look_where_no_gradient_is_lost():
    x = leaf([1, 2])
    assert np.allclose(x, [1, 2])
    with plait.no_grad():
        assert np.sum(x) == 3


def test_equal_values_have_a_deviation_with_no_slope():
    assert_same(plait.grad(lambda x: x.std(1).sum())(leaf([[2, 2], [0, 2]])), [[0, 0], [-0.5, 0.5]])


def test_misuse_is_named():
    x = leaf([1, 2])
    for error, words, action in [
        (ValueError, "not one number", (x * 2).backward),
        (TypeError, "int64 has no gradients", plait.arange(3).requires_grad_),
        (TypeError, "int64 has no gradients", lambda: plait.grad(plait.square)(3)),
        (TypeError, "gave a float", lambda: plait.grad(float)(3.0)),
        (TypeError, "there are 1 arguments", lambda: plait.grad(plait.sin, 1)(3.0)),
        (ValueError, "not nested as", lambda: plait.vjp(lambda t: (t, t), x)[1]([x])),
        (ValueError, "a view has no gradient", lambda: setattr(x[:1], "grad", [1])),
        (ValueError, "is a plain number", lambda: plait.linspace(x[0], 5, 3)),
        (ValueError, "numpy.sum works on a copy", lambda: np.sum(x)),
        (TypeError, "not float32", plait.autocast("float32").__enter__),
    ]:
        with pytest.raises(error, match=words):
            action()
