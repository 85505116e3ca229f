"""Each expression gives the same under plait and NumPy."""

import numpy as np
import pytest
from checks import assert_close

import plait

pytestmark = pytest.mark.usefixtures("device")

DATA = {
    "x": np.random.default_rng(0).normal(size=(3, 4, 5)),
    "v": np.array([3, 1, 3, 0, 2]),
    "z": np.array([1 + 2j, -3j, 0.5]),
}


@pytest.mark.parametrize(
    "expression",
    [
        "2 ** x - 1 / x + x // 0.5 % 3",
        "(v << 2 | 1) ^ ~v & 6",
        "xp.where(x > 0, x, 0.5 * v)",
        "x.clip(-0.5, 0.25).round()",
        "x @ x.mT",
        "xp.tensordot(x, x.T, axes=([0, 2], [2, 0]))",
        "xp.tensordot(x, x[0], axes=2)",
        "xp.vecdot(z, z * 1j)",
        "x.sum(1) + x.mean(axis=(1,)) * x.std(1) - x.max(axis=-2)",
        "xp.var(x, axis=0, correction=1, keepdims=True)",
        "xp.count_nonzero(x > 0, axis=(0, 1))",
        "xp.cumulative_sum(x, axis=1, include_initial=True)",
        "xp.cumulative_prod(z)",
        "xp.diff(x, n=2, axis=1, prepend=0.1)",
        "xp.sort(x, axis=0)",
        "xp.take_along_axis(x, xp.argsort(x, axis=1), axis=1)",
        "xp.searchsorted(xp.sort(v), x * 2, side='right')",
        "xp.stack(xp.nonzero(x > 1))",
        "xp.isin(v, xp.asarray([3, 2]), invert=True)",
        "xp.concat(xp.unique_all(v))",
        "x[x > 0]",
        "x[1, [3, 0], v > 2]",
        "x[v[3:, None], :, v[:3]]",
        "x[True, ..., -1]",
        "x[[]]",
        "xp.take(x, v)",
        "xp.repeat(x, v, axis=2)",
        "xp.repeat(v, 2)",
        "xp.tile(x[0], (2, 1, 3))",
        "xp.roll(x, (1, -7), axis=(0, 2))",
        "xp.roll(x, 3)",
        "xp.tril(x, k=1) - xp.triu(x)",
        "xp.stack(xp.meshgrid(v, v[:2], v[:3]))",
        "xp.concat([x, v], axis=None)",
        "xp.pad(x, ((1, 0), (0, 2), (3, 3)), mode='reflect')",
        "xp.diagonal(x, 1)",
        "x.transpose(2, 0, 1)[None].squeeze()",
        "xp.linspace(0, 1, 7, dtype=xp.float64) + xp.eye(7, k=-1, dtype=xp.float64)",
        "xp.full_like(v, 2.9) + xp.arange(10, 0, -2)",
    ],
)
def test_an_expression_gives_numpys_result(expression):
    ours = eval(expression, {"xp": plait} | {k: plait.asarray(v) for k, v in DATA.items()})
    theirs = eval(expression, {"xp": np} | DATA)
    assert ours.dtype.name == theirs.dtype.name
    assert_close(ours, theirs, 1e-12)


def test_top_k():
    values, indices = plait.top_k(plait.asarray(DATA["v"]), 3)
    assert (values.tolist(), indices.tolist()) == ([3, 3, 2], [0, 2, 4])
    assert plait.top_k(DATA["v"], 1, largest=False).indices.tolist() == [3]


def test_a_formula_is_one_kernel():
    x = plait.asarray(DATA["x"])
    plait.reset_stats()
    e = plait.exp(x - x.max(axis=-1, keepdims=True))
    e /= e.sum(axis=-1, keepdims=True)
    assert "kernel 2" not in plait.explain(e)
    plait.synchronize(e)
    assert plait.stats().kernels_launched == 1
    assert plait.stats().bytes_written == x.nbytes


def test_random_numbers_follow_their_seed():
    plait.random.seed(5)
    first = plait.random.normal(size=(2, 3))
    assert_close(first, np.asarray(plait.random.default_rng(5).normal(size=(2, 3), device="cpu")))
    assert set(plait.random.integers(3, size=100).tolist()) == {0, 1, 2}
    assert 2 <= plait.random.uniform(2, 3).item() < 3
    shuffled = plait.random.permutation(50).tolist()
    assert shuffled != sorted(shuffled) == list(range(50))


def test_questions_about_dtypes():
    assert plait.result_type(plait.int8, plait.ones(1, dtype="uint8"), 7) == plait.int16
    assert plait.can_cast(plait.int16, plait.float32)
    assert not plait.can_cast(plait.int64, plait.float32)
    assert plait.isdtype(plait.bfloat16, ("integral", "real floating"))
    for name in ["float16", "float32", "complex128"]:
        for field in ["bits", "eps", "max", "min", "smallest_normal"]:
            assert getattr(plait.finfo(name), field) == getattr(np.finfo(name), field)
    assert (plait.iinfo(plait.int64).min, plait.iinfo(np.uint8).max) == (-(2**63), 255)
    info = plait.__array_namespace_info__()
    assert list(info.dtypes(kind="complex floating")) == ["complex64", "complex128"]
    with plait.FloatScope(plait.float64):
        assert info.default_dtypes()["complex floating"] == plait.complex128
