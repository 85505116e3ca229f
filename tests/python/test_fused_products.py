"""Formulas before and after a product go into its kernel, and change no result."""

import numpy as np
import pytest
from checks import is_imitated, wide

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")

TOLERANCES = {"float64": 1e-13, "float32": 3e-6, "float16": 1e-3, "bfloat16": 8e-3}


def drawn(*shape, dtype="float32"):
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return stored(plait.asarray(values).astype(dtype))


def whole_numbers(*shape, dtype="float32", low=-4, high=5):
    """Their products are exact, in whatever order they are summed."""
    return stored(plait.asarray(np.random.default_rng(shape).integers(low, high, shape), dtype))


def stored(x):
    plait.eval(x)
    return x


def kernels_and_bytes(work):
    plait.reset_stats()
    result = stored(work())
    return result, plait.stats().kernels_launched, plait.stats().bytes_written


# The CPU multiplies smaller ones at once, with no formula.
SIZES = [(70, 40, 88), (37, 45, 83)]
MORE_SIZES = [
    *[(512, 256, 768), (1300, 1032, 1416), (200, 8, 328), (257, 515, 129), (4000, 32, 32)],
    *[(64, 9000, 72), (8, 2048, 1000), (1000, 520, 24), (2, 4096, 1024), (130, 132, 134)],
    *[(2296, 520, 4040), (2100, 1032, 3000), (1, 1000, 777), (13, 264, 7001), (40, 90000, 5)],
]


@pytest.fixture(params=SIZES + MORE_SIZES, ids=str)
def sizes(request):
    if request.param in MORE_SIZES and is_imitated():
        pytest.skip("too slow to compile")
    return request.param


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_operands_in_each_order(sizes, dtype):
    m, k, n = sizes
    lefts = drawn(m, k, dtype=dtype), drawn(k, m, dtype=dtype).T
    rights = (
        drawn(k, n, dtype=dtype),
        drawn(n, k, dtype=dtype).T,
        drawn(k, n, 2, dtype=dtype)[..., 1],
    )
    pairs = [(a, b) for a in lefts for b in rights]
    for a, b in pairs[::4] if is_imitated() else pairs:
        expected = wide(a) @ wide(b)
        assert np.abs(wide(a @ b) - expected).max() <= TOLERANCES[dtype] * np.abs(expected).max()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_epilogue_has_the_bits_of_its_formula_after_the_product(sizes, dtype):
    m, k, n = sizes
    x, w = whole_numbers(m, k, dtype=dtype), whole_numbers(k, n, dtype=dtype)
    bias, residual = drawn(n, dtype=dtype), drawn(n, m, dtype=dtype).T

    def formula(product):
        return plait.gelu(product / 64 + bias) + residual

    expected = formula(stored(x @ w))
    y, kernels, written = kernels_and_bytes(lambda: formula(x @ w))
    assert (kernels, written) == (1, y.nbytes)
    np.testing.assert_array_equal(wide(y), wide(expected))


def test_a_gate_takes_two_kernels():
    x, gate, up = whole_numbers(70, 40), whole_numbers(40, 88), whole_numbers(88, 40).T
    y, kernels, _ = kernels_and_bytes(lambda: plait.silu(x @ gate) * (x @ up))
    assert kernels == 2
    np.testing.assert_array_equal(wide(y), wide(plait.silu(stored(x @ gate)) * stored(x @ up)))


def test_an_epilogue_stores_each_value_that_is_held():
    x, w = whole_numbers(3, 20, 40, dtype="float16"), whole_numbers(40, 24, dtype="float16")
    plait.reset_stats()
    product = x @ w
    signs = product.reshape(3, 20, 4, 6).transpose(0, 2, 1, 3) > plait.arange(6)
    plait.eval(signs, product)
    assert plait.stats().kernels_launched == 1
    expected = wide(x) @ wide(w)
    np.testing.assert_array_equal(wide(product), expected)
    np.testing.assert_array_equal(
        np.asarray(signs), expected.reshape(3, 20, 4, 6).transpose(0, 2, 1, 3) > np.arange(6)
    )


def test_a_product_that_is_read_in_two_orders_is_still_right():
    x = whole_numbers(40, 40)

    def symmetrised(product):
        return product + product.T

    np.testing.assert_array_equal(wide(symmetrised(x @ x)), symmetrised(wide(x) @ wide(x)))


def test_both_operands_may_be_formulas(sizes):
    m, k, n = sizes
    x, w = whole_numbers(k, m), whole_numbers(k, n, dtype="int8")
    # Neither is zero where its input is, as past a ragged end of k.
    y, kernels, _ = kernels_and_bytes(lambda: (x.T + 1) @ (w.astype("float32") * 2 - 1))
    assert kernels == 1
    np.testing.assert_array_equal(wide(y), (wide(x).T + 1) @ (wide(w) * 2 - 1))


UNPACKINGS = {
    "bytes": lambda xp, w: w,
    "shifts": lambda xp, w: (w[..., None] >> xp.asarray([0, 4], dtype=xp.uint8)) & 15,
    "stack": lambda xp, w: xp.stack([w & 15, w >> 4], axis=-1),
    "concat": lambda xp, w: xp.concat(
        [(w & 15).astype("int8") - 8, (w >> 4).astype("int8") - 8], axis=-1
    ),
}


@pytest.mark.parametrize("rows", [1, 8, 100])
@pytest.mark.parametrize("unpacking", UNPACKINGS)
def test_quantised_weights_are_not_stored_unpacked(unpacking, rows):
    if is_imitated() and rows != 8:
        pytest.skip("too slow to compile")
    n, blocks = (72, 9) if is_imitated() else (1000, 130)
    dtype = "float16" if rows == 8 else "bfloat16"
    w = whole_numbers(n, blocks, 32 if unpacking == "bytes" else 16, dtype="uint8", low=0, high=256)
    x, scales = drawn(rows, blocks * 32, dtype=dtype), stored(drawn(n, blocks, 1, dtype=dtype) / 64)

    def weights(unpacked):
        return (unpacked.reshape(n, blocks, 32).astype(dtype) * scales).reshape(n, -1)

    y, kernels, written = kernels_and_bytes(
        lambda: nn.linear(x, weights(UNPACKINGS[unpacking](plait, w)))
    )
    assert (kernels, written) == (1, y.nbytes)
    expected = wide(x) @ wide(weights(plait.asarray(UNPACKINGS[unpacking](np, np.asarray(w))))).T
    assert np.abs(wide(y) - expected).max() <= TOLERANCES[dtype] * np.abs(expected).max()


WEIGHT_FORMULAS = {
    "signed": lambda w, s: w.astype("int8").astype(s.dtype) * s,
    "offset": lambda w, s: (w ^ 85).astype(s.dtype) * s - s * 3,
    "bits": lambda w, s: (((w << 3) | (w >> 9)) + w - 77).astype(s.dtype) + s,
    "other": lambda w, s: plait.tanh(w.astype(s.dtype) * s),
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("formula", WEIGHT_FORMULAS)
def test_unpacked_weights_have_the_bits_of_their_formula(formula, dtype):
    if is_imitated():
        pytest.skip("too slow to compile")
    w = whole_numbers(500, 9, 32, dtype="uint8", low=0, high=256)
    scales = stored(drawn(500, 9, 1, dtype=dtype) / 64)
    picks = np.arange(16) * 19
    x = stored(plait.asarray(np.eye(288)[picks], dtype))
    y = stored(nn.linear(x, WEIGHT_FORMULAS[formula](w, scales).reshape(500, 288)))
    expected = wide(WEIGHT_FORMULAS[formula](w, scales)).reshape(500, 288)
    np.testing.assert_array_equal(wide(y), expected.T[picks])


def test_a_batch_of_large_products_with_an_epilogue():
    if is_imitated():
        pytest.skip("too slow to compile")
    x, w = (
        whole_numbers(5, 1000, 200, dtype="float16"),
        whole_numbers(5, 1512, 200, dtype="float16"),
    )
    np.testing.assert_array_equal(wide(plait.relu(x @ w.mT)), np.maximum(wide(x) @ wide(w).mT, 0))


def write_rows(w):
    w[3:5] = 2


def write_by_index(w):
    w[plait.asarray([7, 1])] = 3


def write_in_place(w):
    w += 1


def write_from_numpy(w):
    np.from_dlpack(w)[2] = 5


@pytest.mark.parametrize("write", [write_rows, write_by_index, write_in_place, write_from_numpy])
@pytest.mark.parametrize("origin", ["own", "exported", "imported"])
def test_a_weight_that_is_used_often_is_read_again_after_a_write(device, write, origin):
    if device.backend != "cpu":
        pytest.skip("only the CPU keeps a packed form")
    x, w = whole_numbers(24, 200), whole_numbers(150, 200)
    if origin != "own":
        outside = np.from_dlpack(w) if origin == "exported" else np.array(w)
        w = w if origin == "exported" else plait.from_dlpack(outside)
    values = np.array(w.copy())

    def check():
        for _ in range(4):
            np.testing.assert_array_equal(wide(x @ w.T), wide(x) @ values.T)

    check()
    write(w)
    before, values = values, np.array(w.copy())
    assert not np.array_equal(before, values)
    check()
    if origin != "own":
        outside[9] = values[9] = -1
        check()


def test_integers_wrap_before_an_epilogue():
    x, w = (whole_numbers(*s, dtype="int8", low=-99, high=99) for s in [(40, 50), (50, 30)])
    np.testing.assert_array_equal(np.asarray((x @ w) // 3), (np.asarray(x) @ np.asarray(w)) // 3)


def test_an_activations_derivative_is_the_epilogue_of_the_next_layers():
    x, first, second = drawn(64, 32), drawn(32, 48).requires_grad_(), drawn(48, 16)
    y, g = stored(plait.tanh(x @ first) @ second), drawn(64, 16)
    plait.reset_stats()
    y.backward(g)
    plait.eval(first.grad)
    # Two more look for NaN and infinities among the saved operands.
    assert plait.stats().bytes_written < 4 * (64 * 48 + first.size + 16)
    slope = 1 - np.tanh(wide(x) @ wide(first)) ** 2
    expected = wide(x).T @ (wide(g) @ wide(second).T * slope)
    np.testing.assert_allclose(wide(first.grad), expected, atol=1e-3)


@pytest.mark.parametrize("transposed", [False, True])
def test_tf32_is_used_only_when_asked_for(device, transposed):
    x, w = drawn(264, 520), drawn(520, 136).requires_grad_()
    x = stored(x.T.copy()).T if transposed else x
    g = drawn(264, 136)

    def errors():
        y = x @ w
        return y, np.abs(wide(y) - wide(x) @ wide(w)).max()

    with plait.allow_tf32():
        y, rounded = errors()
    y.backward(g)
    assert errors()[1] < 3e-4
    assert max(rounded, np.abs(wide(w.grad) - wide(x).T @ wide(g)).max()) < 5e-2
    assert rounded < 3e-4 or device.backend == "cuda"
