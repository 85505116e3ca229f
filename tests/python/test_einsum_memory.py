"""`memory_limit` holds in both passes, and changes no gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plait

pytestmark = pytest.mark.usefixtures("device")


def drawn(*shapes):
    rng = np.random.default_rng(0)
    return [plait.asarray(rng.normal(size=shape).astype("float32")) for shape in shapes]


@pytest.mark.parametrize(
    ("equation", "shapes", "limit"),
    [
        ("ab,ac,ad,bc,bd,cd->", [(5, 5)] * 6, 40),
        ("aab,bcx,cd,dey->ea", [(3, 3, 4), (4, 5, 2), (1, 4), (4, 3, 1)], 8),
        ("ab,bc,cd,de,ef,fg->ag", [(4, 4)] * 6, 32),
    ],
)
def test_a_limit_changes_no_gradient(equation, shapes, limit):
    def derivatives(**options):
        def loss(some):
            return (plait.einsum(equation, fixed, *some, **options) ** 2).sum()

        second = plait.grad(lambda some: plait.grad(loss)(some)[0].sum())
        return [*plait.grad(loss)(rest), *second(rest)]

    fixed, *rest = drawn(*shapes)
    for found, expected in zip(derivatives(memory_limit=limit), derivatives(), strict=True):
        assert_allclose(found, expected, atol=1e-4 * float(abs(expected).max()))


def peak_bytes(equation, operands, limit):
    for x in operands:
        x.requires_grad = True
    plait.synchronize(*operands)
    plait.reset_stats()
    before = plait.stats().bytes_in_use
    plait.einsum(equation, *operands, **limit).sum().backward()
    plait.synchronize(*[x.grad for x in operands])
    return plait.stats().peak_bytes - before


def test_slices_are_not_saved():
    used = peak_bytes("ab,ac,ad,bc,bd,cd->", drawn(*[(40, 40)] * 6), {"memory_limit": 10_000})
    assert used < 4 * (4 * 10_000 + 2 * 6 * 40 * 40)


def test_a_long_chain_is_not_saved():
    letters = "bcdefghijklmnopqrstuv"
    equation = ",".join(["ab", *(letters[i : i + 2] for i in range(20))]) + "->av"
    in_order = [(0, 1)] + [(0, last) for last in range(19, 0, -1)]
    operands = drawn((2000, 8), *[(8, 8)] * 20)
    used = peak_bytes(equation, operands, {"memory_limit": 32_000, "optimize": in_order})
    assert used < 4 * 5 * 32_000
