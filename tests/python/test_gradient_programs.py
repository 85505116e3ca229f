"""Random programs of views, writes and arithmetic, against finite differences in NumPy."""

import os

import numpy as np
import pytest

import plait

STATEMENTS = [
    "{a} = xp.tanh({b} * {c})",
    "{a} = {b} / (1 + {c} ** 2) - 0.5",
    "{a} = xp.sin({b} - {b}.mean({axis}, keepdims=True)) * {b}",
    "{a} = {b} / xp.sqrt(({b} * {b}).sum({axis}, keepdims=True) + 1)",
    "{a} = xp.where({b} > 0.123, {c}, xp.exp(-{b} * {b}))",
    "{a} = {b} @ {c} / 4",
    "{a} = xp.cumulative_sum({b}, axis={axis}) / 3",
    "{a} = {b}.T",
    "{a} = {b}[::-1]",
    "{a} = {b}[[{i}, {j}, {i}, {k}]]",
    "{a} = xp.concat([{b}[{i}:], {c}[:{i}]])",
    "{a} *= xp.cos({b})",
    "{a}[{i}] = {b}[:, {j}] * 0.7",
    "{a}[1:, ::2] += {b}[:-1, 1::2]",
    "{a}[[{i}, {j}], [{k}, {k}]] = {b}[{j}, :2] * 1",
    "{a}[{b} > 0.321] = {c}[{i}, {j}]",
    "total = total + ({a} * {b}[{i}]).sum()",
    "settle({a})",
]


def program_of(seed):
    random = np.random.default_rng(seed)
    lines = ["a, b, c, total = x * 1, y * 1, x * y, 0"]
    for statement in random.choice(STATEMENTS, 12):
        names = dict(zip("abc", random.choice(list("abc"), 3), strict=True))
        i, j, k = random.integers(4, size=3)
        lines.append(statement.format(**names, i=i, j=j, k=k, axis=i % 2))
    return "\n".join([*lines, "total = total + xp.sin(a + 2 * b.T + 3 * c).sum()"])


def run(program, xp, x, y):
    names = {"xp": xp, "x": x, "y": y, "settle": getattr(xp, "eval", id)}
    exec(program, names)
    return names["total"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAIT_TEST_PROGRAMS", 100))))
def test_a_random_program_has_the_right_gradients(seed):
    program = program_of(seed)
    x, y, dx, dy = np.random.default_rng(seed).uniform(-1, 1, (4, 4, 4))
    ahead, behind = (run(program, np, x + h * dx, y + h * dy) for h in (1e-7, -1e-7))
    leaves = [plait.asarray(each, device="cpu", requires_grad=True) for each in (x, y)]
    total = run(program, plait, *leaves)
    if seed % 2:
        plait.eval(total)
    total.backward()
    slopes = [
        0 if t.grad is None else (t.grad * d).sum().item()
        for t, d in zip(leaves, (dx, dy), strict=True)
    ]
    assert total.item() == pytest.approx(run(program, np, x, y), 1e-9), program
    assert sum(slopes) == pytest.approx((ahead - behind) / 2e-7, 1e-5, 1e-5), program
