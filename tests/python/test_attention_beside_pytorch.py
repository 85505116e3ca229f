"""Attention's error against float64 is no more than twice that of PyTorch on the CPU."""

from typing import NamedTuple

import numpy as np
import pytest
from checks import is_imitated, wide

import plait
from plait import nn

torch = pytest.importorskip("torch")


class Case(NamedTuple):
    heads: int
    groups: int
    queries: int
    keys: int
    depth: int
    is_causal: bool = False
    bias: tuple[int, ...] | None = None


CASES = {
    "causal": Case(2, 2, 200, 200, 32, is_causal=True),
    "grouped": Case(6, 2, 128, 128, 16, is_causal=True),
    "odd": Case(2, 2, 161, 333, 37),
    "one query": Case(32, 32, 1, 200, 128),
    "long": Case(1, 1, 16, 40000, 4),
    "bias": Case(2, 2, 128, 128, 16, bias=(2, 128, 128)),
    "bias for each key": Case(2, 2, 128, 128, 16, bias=(1, 128)),
}


def drawn(case, dtype):
    """Weights that are far from even, and values whose mean is not zero, show errors best."""
    normal = np.random.default_rng(0).normal
    of_queries, of_keys = (
        (1, case.heads, case.queries, case.depth),
        (1, case.groups, case.keys, case.depth),
    )
    arrays = [normal(0, 1, of_queries), normal(0, 3, of_queries), normal(0, 1, of_keys)]
    arrays += [normal(2, 1, of_keys), *([normal(0, 1, case.bias)] if case.bias else [])]
    return [torch.tensor(x).to(getattr(torch, dtype)).float().numpy() for x in arrays]


def by_hand(xp, case, q, k, v, bias=0):
    grouped = q.reshape(1, case.groups, -1, case.queries, case.depth)
    scores = (grouped @ k[:, :, None].mT).reshape(1, case.heads, case.queries, case.keys)
    scores = scores * case.depth**-0.5 + bias
    if case.is_causal:
        scores = xp.where(xp.arange(case.keys) <= xp.arange(case.queries)[:, None], scores, -np.inf)
    scores = scores.reshape(*grouped.shape[:-1], case.keys)
    return (xp.softmax(scores, -1) @ v[:, :, None]).reshape(q.shape)


def built_in(xp, case, q, k, v, bias=None):
    if xp is plait:
        return nn.attention(q, k, v, mask=bias, causal=case.is_causal)
    return torch.nn.functional.scaled_dot_product_attention(
        q, k, v, bias, is_causal=case.is_causal, enable_gqa=case.heads != case.groups
    )


@pytest.fixture(autouse=True)
def pytorch_on_one_thread():
    """Its threads spin, which is slow while other tests run."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("attend", [built_in, by_hand])
@pytest.mark.parametrize("name", CASES)
def test_the_result_and_the_gradients_are_as_accurate(device, name, attend, dtype):
    case = CASES[name]
    if is_imitated() and (name, attend) != ("causal", built_in):
        pytest.skip("too slow to compile")
    if device.backend != "cpu" and case.bias and attend is built_in and dtype != "float32":
        pytest.skip("PyTorch's CPU computes these in float32 throughout")

    def results(xp, convert):
        g, *leaves = map(convert, drawn(case, dtype))
        y = attend(xp, case, *(x.requires_grad_() for x in leaves))
        y.backward(g)
        return [y.detach(), *(x.grad for x in leaves)]

    exact = results(torch, lambda x: torch.tensor(x).double())
    theirs = results(torch, lambda x: torch.tensor(x).to(getattr(torch, dtype)))
    ours = results(plait, lambda x: plait.asarray(x, dtype=dtype))
    # The long case has few results, and so its ratios scatter: an H100's reach 2.1.
    most = 3 if name == "long" and device.backend != "cpu" else 2
    for right, their, our in zip(exact, theirs, ours, strict=True):
        assert np.linalg.norm(wide(our) - right.numpy()) <= most * torch.dist(their.double(), right)
