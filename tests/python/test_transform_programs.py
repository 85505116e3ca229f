"""Random programs under each transform, against plain loops and finite differences in NumPy."""

import os

import numpy as np
import pytest
from checks import is_imitated, wide
from test_gradient_programs import STATEMENTS

import plait
from plait import grad, hessian, jacobian, jvp, vmap

# How many elements a mask sets may not differ between examples.
MAPPABLE = [line for line in STATEMENTS if not line.startswith("{a}[{b} >")] + [
    "{a} = xp.sort({b} + RAMP, axis={axis})",
    "{a} = {b} * ({b} + RAMP).max({axis}, keepdims=True)",
    "{a} = {b}[(RAMP + {c})[{i}].argmax()] * {b}",
    "{a}[(RAMP + {b})[{i}].argmin()] = {c}[{j}] * 0.9",
    "{a} = xp.take_along_axis({b}, xp.argsort({c} + RAMP, axis=1), axis=1)",
    "{a} = xp.einsum('ij,kj->ik', {b}, {c}) / 4",
    "{a} = xp.linalg.solve(xp.tanh({b}) + 5 * EYE, {c})",
    "{a} = xp.fft.irfft(xp.fft.rfft({b}) * xp.fft.rfft({c})) / 4",
    "{a} = xp.cumulative_prod(xp.cos({b}), axis={axis})",
    "{a} = xp.roll({b}, {i}, axis={axis}) + xp.zeros((4, 4), dtype={b}.dtype)",
]
EXAMPLES = 3
STEP = 1e-5


class Program:
    """A function of two matrices, which gives a number and a matrix, in NumPy and in plait."""

    def __init__(self, seed, device):
        self.random = random = np.random.default_rng(seed)
        has_doubles = plait.float64 in plait.device_info(device).dtypes
        self.dtype, self.tolerance = ("float64", 1e-5) if has_doubles else ("float32", 3e-3)
        lines = ["a, b, c, total = x * 1, y * 1, x * y, 0"]
        for statement in random.choice(MAPPABLE, 4 if is_imitated() else 9):
            names = dict(zip("abc", random.choice(list("abc"), 3), strict=True))
            i, j, k = random.integers(4, size=3)
            lines.append(statement.format(**names, i=i, j=j, k=k, axis=i % 2))
        lines += ["last = xp.sin(a + 2 * b.T + 3 * c)", "total = total + last.sum()"]
        self.text = "\n".join(lines)
        # It breaks ties, at which there is no slope.
        self.constants = {"RAMP": random.uniform(0, 0.1, (4, 4)), "EYE": np.eye(4)}

    def draw(self, *shape):
        return self.random.uniform(-1, 1, (*shape, 4, 4))

    def tensor(self, x):
        return plait.asarray(x, self.dtype)

    def __call__(self, x, y):
        xp, convert = (np, np.asarray) if isinstance(x, np.ndarray) else (plait, self.tensor)
        names = {name: convert(value) for name, value in self.constants.items()}
        names.update(xp=xp, x=x, y=y, settle=getattr(xp, "eval", id))
        exec(self.text, names)
        return names["total"], names["last"]

    def total(self, x, y):
        return self(x, y)[0]

    def check(self, found, expected, looser=1):
        tolerance = self.tolerance * looser
        scale = max(np.abs(expected).max(), 1)
        np.testing.assert_allclose(
            wide(found), expected, tolerance, tolerance * scale, err_msg=self.text
        )


def slope(function, x, direction, step=STEP / 10):
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


def slopes(function, x):
    """With the axes of `x` last."""
    columns = [slope(function, x, unit) for unit in np.eye(x.size).reshape(-1, *x.shape)]
    return np.stack(columns, -1).reshape(np.shape(columns[0]) + x.shape)


@pytest.fixture(params=range(int(os.environ.get("PLAIT_TEST_PROGRAMS", 12))))
def program(request, device):
    if is_imitated() and request.param > 1 and "PLAIT_TEST_LARGE" not in os.environ:
        pytest.skip("too slow to compile")
    return Program(request.param, device)


def test_vmap_does_what_a_loop_does(program):
    xs, ys = program.draw(EXAMPLES), program.draw(2)
    # Each argument has a level of its own, so every mix of the two meets every rule.
    found = vmap(vmap(program, (None, 2)), (0, None))(
        program.tensor(xs), program.tensor(ys.transpose(1, 2, 0))
    )
    for part in range(2):
        program.check(found[part], [[program(x, y)[part] for y in ys] for x in xs])


def test_each_example_has_its_own_gradients(program):
    xs, y = program.draw(EXAMPLES), program.draw()
    of_x, of_y = vmap(grad(program.total, (0, 1)), (0, None))(program.tensor(xs), program.tensor(y))
    program.check(of_x, [slopes(lambda x: program.total(x, y), x) for x in xs])
    program.check(of_y, [slopes(lambda y, x=x: program.total(x, y), y) for x in xs])


def test_backward_goes_through_vmap(program):
    xs, y, dxs, dy = program.draw(EXAMPLES), program.draw(), program.draw(EXAMPLES), program.draw()
    leaves = [program.tensor(each).requires_grad_() for each in (xs, y)]
    plait.sin(vmap(program.total, (0, None))(*leaves)).sum().backward()

    def along(t):
        return sum(np.sin(program.total(x, y + t * dy)) for x in xs + t * dxs)

    moves = zip(leaves, map(program.tensor, (dxs, dy)), strict=True)
    found = sum((x.grad * move).sum() for x, move in moves if x.grad is not None)
    program.check(found, slope(along, 0, 1), 10)


def test_jvp_nests_with_vmap_either_way(program):
    xs, y, dxs, dy = program.draw(EXAMPLES), program.draw(), program.draw(EXAMPLES), program.draw()

    def last(x, y):
        return program(x, y)[1]

    expected = slope(lambda t: np.stack([last(x, y + t * dy) for x in xs + t * dxs]), 0, 1)
    xs, y, dxs, dy = map(program.tensor, (xs, y, dxs, dy))
    program.check(jvp(vmap(last, (0, None)), (xs, y), (dxs, dy))[1], expected)
    program.check(vmap(lambda x, dx: jvp(last, (x, y), (dx, dy))[1])(xs, dxs), expected)


def test_a_jacobian_is_the_same_in_either_mode(program):
    x, y = program.draw(), program.draw()
    expected = slopes(lambda x: program(x, y)[1], x)
    x, y = program.tensor(x), program.tensor(y)
    program.check(jacobian(lambda x: program(x, y)[1])(x), expected)
    # With more results than arguments it goes forward.
    program.check(jacobian(program)(x, y)[1], expected)


def test_second_derivatives_agree_in_every_order(program):
    x, y, u, v = (program.draw() for _ in range(4))
    expected = slope(lambda x: slope(lambda x: program.total(x, y), x, u, 3 * STEP), x, v, 3 * STEP)
    x, y, u, v = map(program.tensor, (x, y, u, v))

    def f(x):
        return program.total(x, y)

    def along_u(x):
        return jvp(f, (x,), (u,))[1]

    for found in (
        jvp(along_u, (x,), (v,))[1],
        (grad(along_u)(x) * v).sum(),
        (jvp(grad(f), (x,), (v,))[1] * u).sum(),
        plait.einsum("ijkl,ij,kl", hessian(f)(x), u, v),
    ):
        program.check(found, expected, 30)
