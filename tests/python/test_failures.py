"""A failure comes once, and destroys nothing."""

import os
import subprocess
import sys

import pytest
from checks import assert_same

import plait
from plait import nn


def test_the_cpu_refuses_an_index_at_the_call():
    x = plait.ones((3, 2), device="cpu")
    for call in (lambda i: x[i], lambda i: x.take(i, 0), lambda i: nn.embedding(i, x)):
        with pytest.raises(IndexError, match="index 7"):
            call(plait.asarray([7], device="cpu"))


@pytest.mark.parametrize(
    "write",
    [
        "x[[1, 9]] = -1",
        "x[1:][[1, 9]] = -1",
        "x[:2] = x[[1, 9]]",
        "x[1:][:2] = x[[1, 9]]",
        "x += x[[9]]",
        "x[[0, 1]] = x[[1, 9]]",
        "x[x > x[[9]]] = 0",
        "x[...] = x[[9]]",
    ],
)
def test_a_write_that_depends_on_a_bad_index_does_not_happen(device, write):
    x = plait.arange(5.0)
    with pytest.raises(IndexError, match="index 9"):
        exec(write, {"x": x})
    assert x.tolist() == [0, 1, 2, 3, 4]


def test_a_bad_label_costs_one_batch(device, tmp_path):
    def trained(batches):
        plait.random.seed(0)
        model = nn.Linear(2, 3)
        optimizer, failures = nn.AdamW(model.parameters(), 0.1), 0
        for labels in batches:
            try:
                nn.cross_entropy(model(plait.eye(2)), plait.asarray(labels)).backward()
                optimizer.step()
                optimizer.zero_grad()
            except IndexError:
                failures += 1
        nn.save_checkpoint(tmp_path / "run.safetensors", model, optimizer)
        return model.weight.tolist(), optimizer.steps, failures

    weights, _, _ = trained([[0, 1], [2, 1]])
    assert trained([[0, 1], [0, 3], [2, 1]]) == (weights, 2, 1)


def test_a_step_refuses_a_gradient_that_depends_on_a_bad_index(device):
    first, second = nn.Parameter(plait.ones(1)), nn.Parameter(plait.ones(1))
    optimizer = nn.SGD([first, second], 1.0)
    with pytest.raises(IndexError):
        first.grad = plait.ones(1)
        second.grad = plait.ones(3)[[5]]
        optimizer.step()
    assert (first.item(), second.item(), optimizer.steps) == (1, 1, 0)


def test_an_integer_has_no_negative_power(device):
    with pytest.raises(ValueError, match="negative power"):
        (10 ** plait.arange(-3, 0)).tolist()
    assert_same(10 ** plait.arange(3), [1, 10, 100])


def test_a_step_without_room_changes_nothing():
    script = """
import resource, plait
from plait import nn
parameters = [nn.Parameter(plait.ones(n)) for n in (10, 20_000_000, 10)]
plait.eval(*parameters)
optimizer = nn.Adam(parameters, 0.5)
sum(x.sum() for x in parameters).backward()
plait.ones(99_999).sum().item()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (used + 60 * 2**20, limits[1]))
try:
    optimizer.step()
except MemoryError:
    print([x[0].item() for x in parameters], optimizer.steps)
resource.setrlimit(resource.RLIMIT_AS, limits)
optimizer.step()
print([round(x[0].item(), 3) for x in parameters], optimizer.steps)
"""
    environment = os.environ | {"PLAIT_DEVICE": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.splitlines() == ["[1.0, 1.0, 1.0] 0", "[0.5, 0.5, 0.5] 1"]
