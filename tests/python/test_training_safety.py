"""Training does what was meant, or says why it cannot."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait as xp
from plait import nn

pytestmark = pytest.mark.usefixtures("device")


def train(model, optimizer, steps=2):
    for _ in range(steps):
        optimizer.zero_grad()
        model(xp.asarray([[1.0, 2.0]])).sum().backward()
        optimizer.step()


@pytest.mark.parametrize("write", ["w[0, 0] = 0", "w.fill(0)", "w *= 0.5", "w.T[0][[0]] = 0"])
def test_a_recorded_write_to_a_parameter_is_refused(write):
    w = nn.Parameter(xp.ones((1, 2)))
    with pytest.raises(ValueError, match="under no_grad"):
        exec(write, {"w": w})
    assert w.tolist() == [[1, 1]]
    with xp.no_grad():
        exec(write, {"w": w})
    assert w.is_leaf and w[0, 0].item() < 1


def test_an_optimizer_refuses_a_leaf_that_a_write_has_made_a_result():
    w = xp.ones(2).requires_grad_()
    optimizer = nn.SGD([w], 0.1)
    w *= 2
    with pytest.raises(ValueError, match="parameter 0 is the result"):
        optimizer.step()


@pytest.mark.parametrize("is_frozen", [False, True])
def test_grad_refuses_a_function_that_reaches_its_argument_through_the_module(is_frozen):
    model = nn.Linear(2, 1).requires_grad_(not is_frozen)
    x = xp.ones((1, 2))
    arguments = [model.parameters()] + [[*model.state_dict().values()]] * (not is_frozen)
    for parameters in arguments:
        with pytest.raises(ValueError, match="from its module"):
            xp.grad(lambda p: model(x).sum() + (0 if is_frozen else p[0].sum()))(parameters)
        weight, bias = xp.grad(lambda p: nn.linear(x, *p).sum())(parameters)
        assert (weight.tolist(), bias.tolist()) == ([[1, 1]], [1])


def test_a_state_dict_is_a_snapshot_that_refuses_writes():
    model = nn.Sequential(nn.Linear(2, 1), nn.BatchNorm(1)).eval()
    optimizer = nn.Adam(model.parameters(), 0.1)
    best, before = model.state_dict(), model[0].weight.tolist()
    train(model, optimizer)
    assert best["0.weight"].tolist() == before != model[0].weight.tolist()
    for value in (*best.values(), *optimizer.state_dict().values()):
        with xp.no_grad(), pytest.raises(ValueError, match="snapshot"):
            value *= 0


def test_a_list_of_parameters_does_not_rename_them():
    model = nn.Module()
    model.dense = nn.Linear(1, 1)
    model.trainable = model.dense.parameters()
    assert [name for name, _ in model.named_parameters()] == ["dense.weight", "dense.bias"]


def test_a_resumed_optimizer_may_have_its_parameters_in_another_order(tmp_path):
    path = tmp_path / "run.safetensors"
    model = nn.Sequential(nn.Linear(2, 2, False), nn.Linear(2, 2, False))
    twin = copy.deepcopy(model)
    saved, resumed = nn.Adam(model.parameters(), 0.1), nn.Adam(twin.parameters()[::-1], 0.1)
    train(model, saved)
    nn.save_checkpoint(path, model, saved)
    nn.load_checkpoint(path, twin, resumed)
    train(model, saved)
    train(twin, resumed)
    assert [x.tolist() for x in twin.parameters()] == [x.tolist() for x in model.parameters()]

    first, second = (nn.Adam([x]) for x in model.parameters())
    nn.save_checkpoint(path, model, first, second)
    with pytest.raises(ValueError, match="other parameters"):
        nn.load_checkpoint(path, model, second, first)


def test_a_checkpoint_that_names_no_members_loads_by_position(tmp_path):
    path = tmp_path / "run.safetensors"
    model = nn.Linear(2, 2)
    saved, resumed = nn.Adam(model.parameters()), nn.Adam(model.parameters())
    train(model, saved)
    nn.save_checkpoint(path, model, saved)
    values = xp.load(path, device="cpu")
    del values["optimizer.0.members"]
    xp.save(path, values)
    nn.load_checkpoint(path, model, resumed)
    assert resumed.state_dict()["0.exp_avg"].tolist() == saved.state_dict()["0.exp_avg"].tolist()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("lr", [0.1, nn.warmup_schedule(nn.cosine_schedule(0.1, 9), 3)])
def test_a_copy_of_a_model_and_its_optimizer_goes_on_alike(duplicate, lr):
    model = nn.Linear(2, 1)
    optimizer = nn.AdamW(model.parameters(), lr, betas=(0.5, 0.9))
    train(model, optimizer)
    twin, its_optimizer = duplicate((model, optimizer))
    before = model.weight.tolist()
    train(twin, its_optimizer)
    assert model.weight.tolist() == before
    train(model, optimizer)
    assert twin.weight.tolist() == model.weight.tolist() != before


def test_centred_rmsprop_survives_a_steady_gradient():
    p = nn.Parameter(xp.zeros(50))
    optimizer = nn.RMSprop([p], centered=True, alpha=0.9)
    for _ in range(250):
        p.grad = xp.linspace(0.1, 3, 50)
        optimizer.step()
    assert not xp.isnan(p).any()


def test_float16_autocast_keeps_small_gradients():
    model = nn.Sequential(nn.Linear(4, 8), xp.gelu, nn.Linear(8, 2))
    x = xp.reshape(xp.linspace(-1, 1, 12), (3, 4))

    def gradients(dtype):
        model.zero_grad()
        with xp.autocast(dtype):
            y = model(x)
        ((y + 1).astype("float32").sum() * 1e-9).backward()
        return [np.asarray(p.grad) * 1e9 for p in model.parameters()]

    for found, expected in zip(gradients("float16"), gradients(None), strict=True):
        np.testing.assert_allclose(found, expected, atol=0.02 * np.abs(expected).max())


def test_a_view_made_under_no_grad_is_a_constant():
    w = xp.ones(2).requires_grad_()
    with xp.no_grad():
        constant = w.reshape(-1)
    (w * constant[::-1]).sum().backward()
    assert w.grad.tolist() == [1, 1] and not constant.requires_grad
    with pytest.raises(ValueError, match="made under no_grad"):
        constant += 1
    with xp.no_grad():
        constant += 1
    assert w.tolist() == [2, 2]


@pytest.mark.parametrize(
    "change",
    [
        "scale[0] = 100",
        "scale *= 2",
        "scale = scale + 1",
        "number = 3.0",
        "array[0] = 4",
        "position = 1",
    ],
)
def test_a_checkpoint_refuses_captures_that_have_changed(change):
    names = {"xp": xp, "scale": xp.asarray([5.0, 6.0]), "number": 2.0, "position": 0}
    names["array"] = np.ones(2, np.float32)
    x = xp.asarray([3.0], requires_grad=True)
    function = eval("lambda a: xp.sin(a * scale[position:][:1] * number * array)", names)
    xp.checkpoint(function, x).sum().backward()
    assert_close(x.grad, [20 * np.cos(30)], 1e-4)
    y = xp.checkpoint(function, x)
    exec(change, names)
    with pytest.raises(ValueError, match="has changed"):
        y.sum().backward()


def test_a_checkpoint_may_fill_a_cache_and_read_views_of_pending_values():
    cache, table = {}, xp.reshape(xp.arange(6.0) * 2, (2, 3)).T
    x = xp.ones(2).requires_grad_()

    def function(a):
        if not cache:
            cache["ramp"] = xp.arange(2.0) + 1
        return a * a * cache["ramp"] * table[1]

    y = xp.checkpoint(function, x)
    xp.eval(table, y)
    y.sum().backward()
    assert_same(x.grad, [4, 32])


class Keeper:
    def double(self, x):
        return xp.sin(x), x * 2

    def rate(self, step):
        return 0.1


@pytest.mark.parametrize(
    "script",
    [
        "self.y = xp.checkpoint(self.double, x)[0]",
        "self.y, self.z = xp.checkpoint(lambda a, self=self: self.double(a), x)",
        "self.y = xp.checkpoint(xp.checkpoint, self.double, x)[0]; self.loss = self.y.sum()",
        "self.y = xp.custom_vjp(xp.sin, lambda *_, self=self: None)(x)",
        "self.optimizer = nn.SGD([x], nn.warmup_schedule(self.rate, 2))",
    ],
)
def test_a_cycle_through_a_function_is_collected(script):
    names = {"xp": xp, "nn": nn, "x": xp.ones(2).requires_grad_(), "self": Keeper()}
    alive = weakref.ref(names["self"])
    exec(script, names)
    del names["self"]
    gc.collect()
    assert alive() is None


def test_a_function_outlives_its_cycle_while_a_result_needs_it():
    def loss_of(x):
        owner = Keeper()
        owner.y = xp.checkpoint(xp.checkpoint, owner.double, x)[0]
        return owner.y.sum()

    x = xp.zeros(2).requires_grad_()
    loss = loss_of(x)
    _, pullback = xp.vjp(loss_of, x.detach())
    gc.collect()
    loss.backward()
    assert x.grad.tolist() == pullback(1.0)[0].tolist() == [1, 1]
