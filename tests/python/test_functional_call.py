"""A module runs with other tensors, and stays as it was."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from checks import assert_close, assert_same

import plait as xp
from plait import nn

pytestmark = pytest.mark.usefixtures("device")


def values_of(model):
    return {name: x.tolist() for name, x in model.state_dict().items()}


class Scale(nn.Module):
    """Reaches its weight in the way that it is told."""

    def __init__(self, way):
        self.w = nn.Parameter(xp.asarray([2.0]))
        self.nested = {"all": [self.w]}
        self.call = eval(way, globals())(self)

    def times(self, x):
        return x * self.w

    def forward(self, x):
        return self.call(x)


@pytest.mark.parametrize(
    "way",
    [
        "lambda self: self.times",
        "lambda self: lambda x: x * self.nested['all'][0]",
        "lambda self: lambda x, w=self.w: x * w",
        "lambda self: lambda x: x * self.parameters()[0]",
        "lambda self: functools.partial(xp.multiply, self.w)",
        "lambda self: functools.partial(xp.checkpoint, self.times)",
        "lambda self: nn.Sequential(xp.abs, self.times)",
    ],
)
def test_every_way_to_a_weight_leads_to_the_given_one(way):
    model, x = Scale(way), xp.asarray([3.0])
    run = functools.partial(nn.functional_call, model)
    value, gradient = xp.value_and_grad(lambda p: run(p, x).sum())({"w": xp.asarray([5.0])})
    assert (value.item(), gradient["w"].tolist()) == (15, [3])
    assert model(x).tolist() == [6] and model.w.grad is None


def test_gradients_are_those_of_backward():
    model = nn.Sequential(nn.Linear(2, 2), xp.tanh, nn.Linear(2, 2))
    model[2].weight = model[0].weight
    x = xp.asarray([[1.0, 2.0]])
    found = xp.grad(lambda p: nn.functional_call(model, p, x).sum())(dict(model.named_parameters()))
    model(x).sum().backward()
    assert list(found) == ["0.weight", "0.bias", "2.bias"]
    for name, parameter in model.named_parameters():
        assert_close(found[name], parameter.grad.tolist())
    assert_same(nn.functional_call(model, model.state_dict(), x), model(x).tolist())
    with pytest.raises(ValueError, match=r"'0\.weight' and '2\.weight' are one tied weight"):
        nn.functional_call(model, {"0.weight": xp.eye(2), "2.weight": xp.eye(2)}, x)


def test_what_is_not_given_is_the_modules_own():
    model = nn.Linear(1, 1)
    nn.functional_call(model, {"weight": [[4]]}, x=xp.ones((3, 1))).sum().backward()
    assert model.bias.grad.tolist() == [3] and model.weight.grad is None


def test_only_the_buffers_that_are_given_are_updated():
    model, x = nn.BatchNorm(1, momentum=0.5), xp.asarray([[1.0], [3.0]])
    before, mean = values_of(model), xp.zeros(1)
    nn.functional_call(model, {"running_mean": mean}, x)
    assert mean.tolist() == [1] and values_of(model) == before


def test_other_threads_and_exceptions_see_the_modules_own_tensors():
    model, entered, looked = Scale("lambda self: self.times"), threading.Event(), threading.Event()

    def wait_and_fail(x):
        entered.set()
        looked.wait()
        raise KeyError

    model.call, weight = wait_and_fail, model.w
    with ThreadPoolExecutor() as pool:
        call = pool.submit(nn.functional_call, model, {"w": xp.zeros(1)}, None)
        entered.wait(60)
        seen = model.w
        looked.set()
    assert isinstance(call.exception(), KeyError)
    assert seen is weight is model.w and weight.tolist() == [2]


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"wieght": [[1.0]]}, ValueError, "no tensor named 'wieght'"),
        ({"bias": [1.0, 2.0]}, ValueError, r"'bias' has shape \(1,\) in the module, not \(2,\)"),
        ([], TypeError, "a dict of tensors by name"),
    ],
)
def test_tensors_that_do_not_fit_are_refused(parameters, error, message):
    with pytest.raises(error, match=f"functional_call: .*{message}"):
        nn.functional_call(nn.Linear(1, 1), parameters, xp.ones(1))
