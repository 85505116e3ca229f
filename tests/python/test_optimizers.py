"""Groups of parameters, and optimizers of a user's own."""

import copy
import pickle
from collections import deque

import numpy as np
import pytest
from checks import assert_close

import plait as xp
from plait import nn

pytestmark = pytest.mark.usefixtures("device")


def make_model():
    return nn.Sequential(nn.Linear(2, 3), xp.tanh, nn.Linear(3, 1))


def train(model, optimizer, steps=2):
    for _ in range(steps):
        optimizer.zero_grad()
        (model(xp.asarray([[1.0, 2.0], [0.5, -1.0]])) ** 2).sum().backward()
        optimizer.step()
    return [x.tolist() for x in model.parameters()]


class Lion(nn.Optimizer):
    """As it would be written for PyTorch, with state of every kind and in every place."""

    def __init__(self, params, lr=0.01, beta=0.9):
        super().__init__(params, {"lr": lr, "beta": beta})
        self.noise, self.recent, self.log = xp.Generator(3), deque(maxlen=2), print

    @xp.no_grad()
    def step(self):
        for group in self.param_groups:
            group["total"] = group.get("total", 0.0) + group["lr"]
            for p in group["params"]:
                state = self.state[p]
                if not state:
                    state.update(step=0, average=xp.zeros_like(p), past=[], scale=np.ones(1, "f"))
                state["step"] += 1
                state["average"] *= group["beta"]
                state["average"] += p.grad
                state["past"].append((state["step"], p.grad.sum()))
                state["scale"] *= 0.9
                self.recent.append(self.noise.random(()))
                size = group["total"] / state["step"] + sum(self.recent) * state["past"][0][1] / 99
                p -= xp.sign(state["average"]) * size * state["scale"][0].item()


class ClippedAdam(nn.Adam):
    limit = None

    def step(self):
        norm = nn.clip_grad_norm(self.parameters(), self.limit or 1.0)
        self.limit = norm.item() / 3
        super().step()
        for p in self.parameters():
            self.state[p]["last"] = p.detach()


class Lookahead(nn.Optimizer):
    def __init__(self, params):
        self.base = nn.RMSprop(params)
        super().__init__(self.base.param_groups)
        self.slow = [p.detach() for p in self.parameters()]

    @xp.no_grad()
    def step(self):
        self.base.step()
        for i, p in enumerate(self.parameters() if self.steps % 3 == 2 else []):
            p[...] = self.slow[i] = (self.slow[i] + p) / 2


class Cycled(nn.SGD):
    def step(self):
        self.param_groups[0]["momentum"] += 0.1
        super().step()


def grouped(parameters):
    groups = [{"params": parameters[::2]}, {"params": parameters[1::2], "lr": 0.03, "name": "bias"}]
    return nn.AdamW(groups, nn.warmup_schedule(nn.cosine_schedule(0.1, 9), 3))


MAKERS = [Lion, ClippedAdam, Lookahead, Cycled, grouped]


@pytest.mark.parametrize("make", MAKERS)
def test_a_resumed_run_has_the_same_bits(make, tmp_path):
    model, resumed = make_model(), make_model()
    first, second = make(model.parameters()), make(resumed.parameters())
    train(model, first)
    nn.save_checkpoint(tmp_path / "run.safetensors", model, first)
    expected = train(model, first, 3)
    for each, optimizer in ((resumed, second), (model, first)):
        nn.load_checkpoint(tmp_path / "run.safetensors", each, optimizer)
        assert optimizer.steps == 2
        assert train(each, optimizer, 3) == expected


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_alike_and_apart(make, duplicate):
    model = make_model()
    optimizer = make(model.parameters())
    train(model, optimizer)
    assert train(*duplicate((model, optimizer))) == train(model, optimizer)


@pytest.mark.parametrize("make", MAKERS)
def test_a_state_dict_and_a_shallow_copy_keep_the_state_that_was(make):
    model = make_model()
    optimizer = make(model.parameters())
    train(model, optimizer)
    weights, state, twin = model.state_dict(), optimizer.state_dict(), copy.copy(optimizer)
    expected = train(model, optimizer)
    optimizer.load_state_dict(state)
    for each in (optimizer, twin):
        model.load_state_dict(weights)
        assert train(model, each) == expected


@pytest.mark.parametrize(
    ("saved", "loaded"),
    [(Lion, nn.Adam), (nn.Adam, Lion), (nn.Adam, nn.SGD), (grouped, nn.AdamW), (Lookahead, Lion)],
)
def test_another_optimizers_state_changes_nothing(saved, loaded, tmp_path):
    model, other = make_model(), make_model()
    first, second = saved(model.parameters()), loaded(other.parameters())
    train(model, first, 1)
    train(other, second)
    nn.save_checkpoint(tmp_path / "run.safetensors", model, first)
    untouched = copy.deepcopy((other, second))
    with pytest.raises(ValueError, match="optimizer"):
        nn.load_checkpoint(tmp_path / "run.safetensors", other, second)
    assert train(other, second) == train(*untouched)


def test_state_that_cannot_be_saved_is_refused():
    p = nn.Parameter(xp.ones(1))
    optimizer = Lion([p])
    optimizer.state[p]["seen"] = {1, 2}
    with pytest.raises(TypeError, match=r"0\.own\.seen is a set"):
        optimizer.state_dict()
    optimizer.state.clear()
    optimizer.pairs = [(p, xp.zeros(1))]
    with pytest.raises(TypeError, match="pairs mixes parameters"):
        optimizer.state_dict()


def test_each_groups_rate_is_a_number_or_a_schedule():
    a, b, c = (nn.Parameter(xp.zeros(())) for _ in range(3))
    optimizer = nn.SGD([{"params": a}, {"params": [b], "lr": 10}], nn.step_schedule(4, 1, 0.5))
    for step in range(3):
        if step == 1:
            optimizer.add_param_group({"params": [c]})
            optimizer.zero_grad()
            optimizer.param_groups[1]["lr"] *= 10
        (a + b + c).backward()
        optimizer.step()
        optimizer.zero_grad()
    assert (a.item(), b.item(), c.item()) == (-7, -210, -3)
    assert [group["lr"] for group in optimizer.param_groups] == [0.5, 100, 0.5]


@pytest.mark.parametrize(
    ("groups", "error", "message"),
    [
        ("[{'params': [p]}, {'params': p}]", ValueError, "is in two groups"),
        ("[{'params': [p], 'weight_deacy': 0}]", ValueError, "a group has 'weight_deacy'"),
        ("[{'params': [p], 'eps': -1}]", ValueError, "eps is -1"),
        ("[{'params': [p], 'betas': 0.9}]", TypeError, "Adam: one of .* has a wrong type"),
        ("[{'params': [p], 'lr': -1}]", ValueError, "the learning rate is -1"),
        ("[{'parameters': [p]}]", TypeError, 'under "params"'),
        ("[{'params': []}]", ValueError, "there are no parameters"),
        ("[p * 2]", ValueError, "parameter 0 is the result"),
        ("nn.Linear(1, 1)", TypeError, r"such as model\.parameters\(\)"),
    ],
)
def test_bad_groups_are_refused(groups, error, message):
    with pytest.raises(error, match=message):
        nn.Adam(eval(groups, {"nn": nn, "p": nn.Parameter(xp.ones(1))}))


def test_a_step_that_fails_in_one_group_changes_no_other():
    a, b = nn.Parameter(xp.ones(1)), nn.Parameter(xp.ones(1))
    optimizer = nn.Adam([{"params": a}, {"params": b, "lr": lambda step: -1}])
    (a + b).sum().backward()
    with pytest.raises(ValueError, match="the learning rate is -1"):
        optimizer.step()
    assert (a.item(), optimizer.steps, optimizer.state[a]) == (1, 0, {})


@pytest.mark.parametrize(
    ("name", "options"),
    [("SGD", {"momentum": 0.5}), ("AdamW", {"betas": (0.5, 0.6)}), ("RMSprop", {"centered": True})],
)
def test_groups_give_pytorchs_numbers(name, options):
    torch = pytest.importorskip("torch")

    def run(make, optimizers, clip):
        a, b, c = (make([1.0, -2.0, i]).requires_grad_() for i in range(3))
        groups = [{"params": [a]}, {"params": [b], "lr": 0.2, "weight_decay": 0.3, **options}]
        optimizer = getattr(optimizers, name)(groups, lr=0.05)
        for step in range(5):
            if step == 2:
                optimizer.add_param_group({"params": c, "lr": 0.1})
            optimizer.zero_grad()
            ((a * b - c) ** 2).sum().backward()
            clip(optimizer.param_groups[1]["params"], 0.5)
            optimizer.step()
            for group in optimizer.param_groups:
                group["lr"] *= 0.9
        state = {key: x for key, x in sorted(optimizer.state[b].items()) if key != "step"}
        return {"a": a, "b": b, "c": c, **state}

    ours = run(xp.asarray, nn, nn.clip_grad_norm)
    theirs = run(torch.tensor, torch.optim, torch.nn.utils.clip_grad_norm_)
    assert ours.keys() == theirs.keys()
    for key, x in ours.items():
        assert_close(x.detach(), theirs[key].detach().numpy(), 1e-4)
