"""Sums over pairs, such as attention, in one kernel that stores no scores. Beside float64."""

import numpy as np
import pytest
from checks import is_imitated, wide

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")

TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 3e-3, "bfloat16": 2.5e-2}


def drawn(seed, *shape, dtype="float32"):
    if dtype == "float64" and plait.default_device().backend == "webgpu":
        pytest.skip("no float64")
    x = plait.asarray(np.random.default_rng(seed).standard_normal(shape, np.float32)).astype(dtype)
    plait.eval(x)
    return x


def assert_near(x, expected, dtype="float32"):
    assert x.shape == expected.shape
    assert np.abs(wide(x) - expected).max() <= TOLERANCES[dtype] * np.abs(expected).max()


def summed_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(i for i, extent in enumerate(shape) if extent == 1), keepdims=True)


def reference(q, k, v, g, formula=lambda s: (s, 1), factor=1):
    """The result, and the gradients of q, k, v and the scores. `formula` also gives its slope."""
    q, k, v, g = map(wide, (q, k, v, g))
    scores, slope = formula(q @ k.mT)
    top = scores.max(-1, keepdims=True)
    powers = np.exp(scores - np.where(top == -np.inf, 0, top))
    weights = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)
    y = (weights * factor) @ v
    of_scores = weights * (g @ v.mT * factor - (g * y).sum(-1, keepdims=True))
    of_dots = of_scores * slope
    gradients = of_dots @ k, of_dots.mT @ q, (weights * factor).mT @ g
    return y, *(summed_to(d, x.shape) for d, x in zip(gradients, (q, k, v), strict=True)), of_scores


def run(attend, leaves, g):
    """The result and the gradients, and the bytes that they took to make."""
    leaves = [x.detach().requires_grad_() for x in leaves]
    plait.reset_stats()
    y = attend(*leaves)
    y.backward(g)
    results = y, *(x.grad for x in leaves)
    plait.eval(*results)
    return results, plait.stats().bytes_written


def causal(queries, keys):
    return np.tril(np.ones((queries, keys), bool), keys - queries)


def scaled_and_masked(depth, seen):
    return lambda s: (np.where(seen, s / np.sqrt(depth), -np.inf), 1 / np.sqrt(depth))


# The heads of queries and of keys, their lengths, the depth, the width and the dtype.
CASES = {
    "ragged": (2, 2, 150, 203, 20, 12, "float32"),
    "grouped": (4, 2, 100, 100, 13, 16, "float16"),
    "one query": (6, 2, 1, 333, 32, 32, "bfloat16"),
}
MORE_CASES = {
    "heads of 64": (3, 3, 1000, 1000, 64, 64, "bfloat16"),
    "heads of 80": (2, 1, 701, 701, 80, 80, "float16"),
    "heads of 128": (9, 3, 520, 777, 128, 128, "bfloat16"),
    "heads of 256": (2, 2, 300, 300, 256, 256, "bfloat16"),
    "odd heads": (2, 2, 257, 321, 37, 51, "float16"),
    "more queries than keys": (2, 2, 500, 130, 32, 32, "bfloat16"),
    "short": (5, 5, 13, 13, 8, 8, "bfloat16"),
    "wide values": (1, 1, 130, 140, 16, 300, "bfloat16"),
    "deep": (1, 1, 70, 90, 300, 8, "float32"),
    "narrow values": (2, 2, 100, 300, 8, 1, "float32"),
    "single": (4, 4, 600, 600, 128, 96, "float32"),
    "double": (2, 2, 130, 270, 24, 72, "float64"),
    "long cache": (8, 2, 3, 20000, 64, 64, "bfloat16"),
    "one key": (2, 2, 5, 1, 4, 4, "float32"),
}


@pytest.mark.parametrize("is_causal", [True, False])
@pytest.mark.parametrize("case", CASES | MORE_CASES)
def test_attention_and_its_gradients(case, is_causal):
    if is_imitated() and (case in MORE_CASES or not is_causal):
        pytest.skip("too slow to compile")
    heads, groups, queries, keys, depth, width, dtype = (CASES | MORE_CASES)[case]
    q = drawn(0, 2, queries, heads, depth, dtype=dtype).transpose(0, 2, 1, 3)
    k = drawn(1, 2, groups, keys + 9, depth, dtype=dtype)[:, :, :keys]
    v = drawn(2, 2, groups, keys, width, dtype=dtype)
    g = drawn(3, 2, heads, queries, width, dtype=dtype)

    def attend(q, k, v):
        return nn.attention(q, k, v, causal=is_causal)

    def grouped(x):
        return x.reshape(2, groups, -1, *x.shape[2:])

    results, _ = run(attend, (q, k, v), g)
    formula = scaled_and_masked(depth, causal(queries, keys) | (not is_causal))
    *expected, _ = reference(*map(grouped, (q, k, v, g)), formula)
    scale = np.abs(expected[0]).max()
    for result, again, right in zip(results, run(attend, (q, k, v), g)[0], expected, strict=True):
        error = np.abs(wide(result) - right.reshape(result.shape)).max()
        assert error <= TOLERANCES[dtype] * max(np.abs(right).max(), scale)
        np.testing.assert_array_equal(wide(result), wide(again))


def by_hand(s):
    e = plait.exp(s - s.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


N, DEPTH = 400, 8
ROWS, COLUMNS = np.ogrid[:N, :N]


def positions():
    return plait.arange(N)[:, None], plait.arange(N)


def in_window(i, j):
    return (j <= i) & (i - j < 90)


def capped(s):
    return 5 * np.tanh(s / 8), 5 / 8 / np.cosh(s / 8) ** 2


# The weights in plait, and the scores and their slope in NumPy.
PATTERNS = {
    "capped": (lambda s: plait.softmax(5 * plait.tanh(s / 8), -1), capped),
    "window by hand": (
        lambda s: by_hand(plait.where(in_window(*positions()), s * 0.5, -np.inf)),
        lambda s: (np.where(in_window(ROWS, COLUMNS), s / 2, -np.inf), 0.5),
    ),
    "added mask": (
        lambda s: plait.softmax(
            s + plait.where(plait.less(*positions()), -np.inf, 0).astype(s.dtype), -1
        ),
        lambda s: (np.where(ROWS < COLUMNS, -np.inf, s), 1),
    ),
    "linear bias": (
        lambda s: by_hand(s - (abs(plait.subtract(*positions())) / 16).astype(s.dtype)),
        lambda s: (s - abs(ROWS - COLUMNS) / 16, 1),
    ),
    "every 41st by division": (
        lambda s: plait.softmax(
            plait.where((d := plait.subtract(*positions()) / 41) == plait.floor(d), s, -np.inf), -1
        ),
        lambda s: (np.where((ROWS - COLUMNS) % 41 == 0, s, -np.inf), 1),
    ),
    "no shift": (lambda s: (e := plait.exp(s)) / e.sum(-1)[..., None], lambda s: (s, 1)),
}


def operands(dtype="float32"):
    return [drawn(seed, 3, N, DEPTH, dtype=dtype) for seed in range(4)]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_plain_operators_store_no_scores(pattern, dtype):
    if is_imitated() and (dtype != "float32" or pattern not in ("capped", "window by hand")):
        pytest.skip("too slow to compile")
    weights_of, formula = PATTERNS[pattern]
    *leaves, g = operands(dtype)
    results, written = run(lambda q, k, v: weights_of(q @ k.mT) @ v, leaves, g)
    assert written < N * N * 2
    for result, expected in zip(results, reference(*leaves, g, formula), strict=False):
        # Scores are rounded to 16 bits here.
        assert_near(result, expected, dtype if dtype == "float32" else "bfloat16")


def test_attention_by_hand_is_one_kernel_while_its_scores_are_held():
    q, k, v, _ = operands()
    plait.reset_stats()
    scores = 5 * plait.tanh(q @ k.mT / 8)
    weights = plait.softmax(scores, -1)
    y = weights @ v
    plait.eval(y)
    assert (plait.stats().kernels_launched, plait.stats().bytes_written) == (1, y.nbytes)
    assert_near(y, wide(weights) @ wide(v))


def test_a_bias_gets_its_gradient():
    *leaves, g = operands()
    bias = drawn(5, N, N)
    results, _ = run(lambda q, k, v, b: nn.attention(q, k, v, mask=b, scale=1), [*leaves, bias], g)
    *expected, of_scores = reference(*leaves, g, lambda s: (s + wide(bias), 1))
    for result, right in zip(results, [*expected, of_scores.sum(0)], strict=True):
        assert_near(result, right)


def distances(xp):
    return abs(xp.arange(N)[:, None] - xp.arange(N)).astype("float32") / N


# The parameter's shape, the bias, and the bias's slope.
SMALL_BIASES = {
    "for each key": ((N,), lambda b, d: b, lambda b, d: 1),
    "for each head's keys": ((4, 1, N), lambda b, d: b, lambda b, d: 1),
    "slopes": ((4, 1, 1), lambda b, d: -b * d, lambda b, d: -d),
    "squared": ((4, 1, 1), lambda b, d: ((x := b * d) * x)[None], lambda b, d: 2 * b * d * d),
    "for each query": ((N, 1), lambda b, d: b * d, lambda b, d: d),
}


@pytest.mark.parametrize("is_by_hand", [False, True])
@pytest.mark.parametrize("kind", SMALL_BIASES)
def test_the_gradient_of_a_small_bias_that_layers_share_stores_no_scores(kind, is_by_hand):
    if is_imitated() and (kind != "slopes" or is_by_hand):
        pytest.skip("too slow to compile")
    shape, bias_of, slope_of = SMALL_BIASES[kind]
    q, k, v, g = (drawn(seed, 2, 4, N, 2) for seed in range(4))
    b = drawn(4, *shape)

    def layers(q, k, v, b):
        bias = bias_of(b, distances(plait))
        if is_by_hand:
            return by_hand(q @ k.mT + bias) @ v + by_hand(k @ q.mT + bias) @ v
        return nn.attention(q, k, v, mask=bias, scale=1) + nn.attention(k, q, v, mask=bias, scale=1)

    results, written = run(layers, [q, k, v, b], g)
    assert written < N * N * 4
    bias, slope = (f(wide(b), distances(np)) for f in (bias_of, slope_of))
    of_scores = sum(reference(*x, v, g, lambda s: (s + bias, 1))[-1] for x in [(q, k), (k, q)])
    assert_near(results[-1], summed_to(of_scores * slope, shape))


@pytest.mark.parametrize("is_by_hand", [False, True])
def test_dropout_is_drawn_again_for_the_gradients(is_by_hand):
    if is_imitated() and not is_by_hand:
        pytest.skip("too slow to compile")
    *leaves, g = operands("float32" if is_by_hand else "bfloat16")

    def attend(q, k, v):
        plait.random.seed(7)
        if is_by_hand:
            return nn.dropout(plait.softmax(q @ k.mT, -1), 0.25) @ v
        return nn.attention(q, k, v, dropout=0.25, scale=1)

    results, written = run(attend, leaves, g)
    assert written < N * N * 2
    plait.random.seed(7)
    factor = wide(nn.dropout(plait.ones((3, N, N)), 0.25))
    for result, expected in zip(results, reference(*leaves, g, factor=factor), strict=False):
        assert_near(result, expected, str(g.dtype))


@pytest.mark.parametrize("width", [None, 3, 24])
def test_a_kernel_sum_stores_no_distances(width):
    if is_imitated() and width != 3:
        pytest.skip("too slow to compile")
    x, y = drawn(0, 700, 3), drawn(1, 900, 3)
    w = drawn(2, 900, *[width] * bool(width))
    plait.reset_stats()
    total = plait.exp(-((x[:, None] - y[None]) ** 2).sum(-1)) @ w
    plait.eval(total)
    assert (plait.stats().kernels_launched, plait.stats().bytes_written) == (1, total.nbytes)
    assert_near(total, np.exp(-((wide(x)[:, None] - wide(y)) ** 2).sum(-1)) @ wide(w))


def test_a_kernel_sum_of_dots_and_its_gradients():
    *leaves, g = operands()
    results, written = run(lambda q, k, v: plait.tanh(q @ k.mT) @ v, leaves, g)
    assert written < N * N * 2
    q, k, v, g = map(wide, (*leaves, g))
    weights = np.tanh(q @ k.mT)
    of_dots = g @ v.mT * (1 - weights**2)
    expected = weights @ v, of_dots @ k, of_dots.mT @ q, weights.mT @ g
    for result, right in zip(results, expected, strict=True):
        assert_near(result, right)


def kernels_for(*results):
    plait.reset_stats()
    plait.eval(*results)
    return plait.stats().kernels_launched


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_two_sums_over_the_same_pairs_share_a_kernel(dtype):
    q, k, v, w = (drawn(seed, 300, 16, dtype=dtype) for seed in range(4))
    weights = plait.tanh(q @ k.mT)
    sums = weights @ v, (weights * weights) @ w
    assert kernels_for(*sums) == 1
    weights = np.tanh(wide(q) @ wide(k).T)
    assert_near(sums[0], weights @ wide(v), dtype)
    assert_near(sums[1], weights**2 @ wide(w), dtype)


def test_sums_along_other_axes_or_of_each_other_stay_apart():
    q, k, v = drawn(0, 300, 8), drawn(1, 300, 8), drawn(2, 300, 1)
    weights = plait.tanh(q @ k.mT)
    first = weights @ v
    sums = first, weights.mT @ v, (weights * first) @ v
    assert kernels_for(*sums) == 3
    weights, v = np.tanh(wide(q) @ wide(k).T), wide(v)
    for result, expected in zip(
        sums, [weights @ v, weights.T @ v, (weights @ v) ** 2], strict=True
    ):
        assert_near(result, expected)


def test_the_gradients_of_keys_and_values_share_a_kernel():
    def kernels(of_values):
        q, k, v, g = operands()
        leaves = [k, v] if of_values else [k]
        for x in leaves:
            x.requires_grad_()
        plait.reset_stats()
        nn.attention(q, k, v, causal=True).backward(g)
        plait.eval(*(x.grad for x in leaves))
        return plait.stats().kernels_launched

    assert kernels(of_values=True) == kernels(of_values=False)


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize(("width", "is_fused"), [(4, True), (40, False)])
def test_only_a_narrow_mlp_is_a_kernel_sum(width, is_fused, is_linear):
    if is_imitated() and not is_linear:
        pytest.skip("too slow to compile")
    x, g, w1, w2 = drawn(0, N, width), drawn(1, N, width), drawn(2, width, N), drawn(3, N, width)
    weights = [plait.contiguous(w.mT) if is_linear else w for w in (w1, w2)]
    plait.eval(*weights)
    layer = nn.linear if is_linear else plait.matmul

    def mlp(x, w1, w2):
        return layer(plait.tanh(layer(x, w1)), w2)

    plait.reset_stats()
    y = mlp(x, *weights)
    plait.eval(y)
    assert (plait.stats().bytes_written < N * N * 4) == is_fused
    hidden = np.tanh(wide(x) @ wide(w1))
    assert_near(y, hidden @ wide(w2))
    (_, of_x, *_), written = run(mlp, [x, *weights], g)
    assert written >= N * N * 4
    assert_near(of_x, (wide(g) @ wide(w2).T * (1 - hidden**2)) @ wide(w1).T)


def detached_total(s):
    e = plait.exp(s - s.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True).detach()


NEAR_MISSES = {
    "other axis": lambda s: plait.softmax(s, -2),
    "two axes": lambda s: plait.softmax(s, (-2, -1)),
    "transposed": lambda s: plait.softmax(s, -1).mT,
    "totals along the keys": lambda s: (e := plait.exp(s)) / e.sum(-1)[:, None],
    "other total": lambda s: plait.exp(s) / plait.exp(s / 2).sum(-1, keepdims=True),
    "shifted after": lambda s: plait.softmax(s, -1) + 1,
    "squared": lambda s: (p := plait.softmax(s, -1)) * p,
    "gated": lambda s: plait.softmax(s, -1) * plait.sigmoid(s),
    "detached total": detached_total,
    "detached": lambda s: plait.softmax(s, -1).detach() * s,
    "symmetric": lambda s: plait.softmax(s + s.mT, -1),
    "three dots": lambda s: plait.softmax(s + s.mT * s[::-1], -1),
    "reshaped": lambda s: plait.softmax(s.reshape(3, 2, N // 2, N).mT.reshape(3, N, N), -1),
    "rolled": lambda s: plait.softmax(plait.roll(s, 3, -1), -1),
}


@pytest.mark.parametrize("pattern", NEAR_MISSES)
def test_a_pattern_that_nearly_matches_is_right(pattern):
    if is_imitated():
        pytest.skip("too slow to compile")
    *leaves, g = operands()

    def attend(q, k, v, stores=False):
        weights = NEAR_MISSES[pattern](q @ k.mT / 4)
        if stores:
            plait.eval(weights)
        return weights @ v

    fused, _ = run(attend, leaves, g)
    plait.set_fusion_enabled(False)
    try:
        stepwise, _ = run(lambda *x: attend(*x, stores=True), leaves, g)
    finally:
        plait.set_fusion_enabled(True)
    for result, expected in zip(fused, stepwise, strict=True):
        assert_near(result, wide(expected))


def test_the_weights_may_keep_their_own_gradient():
    q, k, v, g = operands()
    weights = plait.softmax(q.requires_grad_() @ k.mT, -1)
    y = weights @ v
    weights.requires_grad_()
    y.backward(g)
    assert_near(weights.grad, wide(g) @ wide(v).mT)
    assert_near(q.grad, reference(q, k, v, g)[1])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_what_is_hidden_has_no_part_even_if_it_is_not_finite(dtype):
    if is_imitated() and dtype != "float32":
        pytest.skip("too slow to compile")
    q, k, v, g = operands(dtype)
    seen = (COLUMNS < 333) & (ROWS != 5)
    spoilt = [
        plait.where(plait.arange(N)[:, None] < 333, x, bad) for x, bad in [(k, np.nan), (v, np.inf)]
    ]
    mask = plait.asarray(seen)
    results, _ = run(lambda q, k, v: nn.attention(q, k, v, mask=mask), [q, *spoilt], g)
    for result, expected in zip(
        results, reference(q, k, v, g, scaled_and_masked(DEPTH, seen)), strict=False
    ):
        assert_near(result, expected, dtype)
    assert not wide(results[0])[:, 5].any()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_by_hand_gives_nan_where_numpy_does(dtype):
    if is_imitated() and dtype != "float32":
        pytest.skip("too slow to compile")
    q, k, v, _ = operands(dtype)
    i, j = positions()

    def nans():
        scores = plait.where((j <= i) & (i != 5), q @ k.mT, -np.inf)
        return np.isnan(wide(plait.softmax(scores, -1) @ v))

    expected = np.zeros((3, N, DEPTH), bool)
    expected[:, 5] = True
    np.testing.assert_array_equal(nans(), expected)
    v[1, -1, 2] = np.nan
    expected[1, :, 2] = True
    np.testing.assert_array_equal(nans(), expected)


def test_a_row_that_is_masked_by_a_large_number_has_the_right_gradient():
    q, k, v, g = operands()
    mask = plait.where(plait.arange(N)[:, None] < 100, -1e30, 0)
    results, _ = run(lambda q, k, v: nn.attention(q, k, v, mask=mask, scale=1), [q, k, v], g)
    assert_near(results[3], reference(q, k, v, g, lambda s: (s + wide(mask), 1))[3])


@pytest.mark.parametrize(("queries", "keys", "depth"), [(0, 5, 4), (5, 0, 4), (5, 6, 0)])
def test_empty_lengths(queries, keys, depth):
    q, k, v = (
        plait.ones((2, queries, depth)),
        plait.ones((2, keys, depth)),
        plait.ones((2, keys, 3)),
    )
    (y, *_, of_values), _ = run(nn.attention, [q, k, v], plait.ones((2, queries, 3)))
    np.testing.assert_allclose(wide(y), np.full((2, queries, 3), float(keys > 0)), 1e-6)
    np.testing.assert_allclose(wide(of_values), np.full((2, keys, 3), queries / max(keys, 1)), 1e-6)


def test_a_checkpoint_gives_the_same_gradients():
    if is_imitated():
        pytest.skip("too slow to compile")
    *leaves, g = operands()

    def attend(q, k, v):
        return by_hand(q @ k.mT) @ nn.attention(q, k, v, causal=True)

    plain, _ = run(attend, leaves, g)
    again, _ = run(lambda *x: plait.checkpoint(attend, *x), leaves, g)
    for result, expected in zip(again, plain, strict=True):
        np.testing.assert_array_equal(wide(result), wide(expected))


def test_memory_grows_with_the_length_alone(device):
    if is_imitated():
        pytest.skip("too slow")
    length = 8192 if device.backend == "cpu" else 65536
    q, k, v, g = (drawn(seed, 1, 2, length, 16, dtype="float16") for seed in range(4))
    plait.reset_stats()
    before = plait.stats().peak_bytes
    (y, *_), _ = run(lambda q, k, v: nn.attention(q, k, v, causal=True), [q, k, v], g)
    assert plait.stats().peak_bytes - before < 30 * q.nbytes
    last = q[:, :, -1:]
    assert_near(
        y[:, :, -1:], reference(last, k, v, last, scaled_and_masked(16, True))[0], "float16"
    )
