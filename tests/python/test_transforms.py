"""vmap, jvp, jacobian and hessian: each kind of operation, containers, misuse, and costs."""

import copy
import importlib.util
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from checks import assert_close, assert_same, is_imitated, wide

import plait
import plait.numpy as pnp
from plait import grad, hessian, jacobian, jvp, linalg, nn, vmap


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype("float32")


def sample(*shape, seed=0):
    return plait.asarray(draw(*shape, seed=seed))


def positive(x):
    return x @ x.mT + plait.eye(x.shape[0], dtype=x.dtype)


def turned(x):
    return x + 1j * plait.flip(x * x)


def picks(x):
    return plait.argsort(x.reshape(-1))[:3] % 2


def written(x, y):
    out = plait.zeros((3, 4), dtype=x.dtype)
    out[1] = x[0]
    out[::2, 1:] += y[:2, 1:]
    out.T[picks(y)] = x[:, :3] * 2
    out[out > 0.3] = 0
    return out


def eigenvectors(x):
    values, vectors = linalg.eig(x)
    return ((vectors * plait.exp(values)) @ linalg.inv(vectors)).real


def spectral(factors):
    """Does not depend on the vectors' phases."""
    left, values, right = factors
    k = values.shape[0]
    return (left[:, :k] * plait.cos(values)) @ right[:k]


def hermitian_function(x):
    values, vectors = linalg.eigh(x + plait.conj(x).T)
    return spectral((vectors, values, plait.conj(vectors).T))


product_and_sine = plait.custom_vjp(
    lambda x, y: (x * y, plait.sin(y)),
    lambda inputs, _, g: (g[0] * inputs[1], g[0] * inputs[0] + g[1] * plait.cos(inputs[1])),
)

SMALL = [(3, 4), (3, 4)]
SQUARE = [(3, 3), (3, 3)]
IMAGE = [(2, 4, 6, 5), (4, 2, 3, 2)]
OPERATIONS = {
    "broadcasts": (lambda x, y: plait.tanh(x[0] * y) / (2 + y[:, :1]) + x.sum(), SMALL),
    "maths": (lambda x, y: plait.atan2(x, y) + (x + 2) ** y + plait.hypot(x, y) + x % 0.7, SMALL),
    "activations": (lambda x, y: plait.gelu(x) * plait.softmax(y) + plait.log_softmax(x), SMALL),
    "kinks": (lambda x, y: plait.relu(x) + plait.clip(x, y, 0.9) + plait.maximum(x, y), SMALL),
    "complex": (
        lambda x, y: abs(plait.exp(turned(x)) / (2 + turned(y))) + (turned(x) * y).imag,
        SMALL,
    ),
    "reductions": (lambda x, y: x.max(0) * y.prod(0) + plait.std(x * y) + y.min(), SMALL),
    "views": (lambda x, y: x.T[::-2].reshape(-1)[1:4] * plait.diagonal(y), SMALL),
    "pieces": (lambda x, y: plait.pad(plait.stack([x, y]), 1, mode="reflect"), SMALL),
    "picks": (lambda x, y: x[picks(y)] + x[:, picks(y)].sum() + x[picks(x), picks(y), None], SMALL),
    "embedding": (lambda x, y: nn.embedding(picks(x), y), SMALL),
    "writes": (written, SMALL),
    "index_add": (lambda x, y: plait.index_add(x, picks(y), y), SMALL),
    "scans": (
        lambda x, y: plait.cumulative_sum(x, axis=0) * plait.cumulative_prod(y, axis=1),
        SMALL,
    ),
    "sorts": (
        lambda x, y: plait.sort(x, axis=0)[:, :2] * plait.top_k(y, 2)[0] + plait.median(x),
        SMALL,
    ),
    "selection": (lambda x, y: plait.top_k(x, 3)[0] * y, [(300,), ()]),
    "searchsorted": (lambda x, y: plait.searchsorted(plait.sort(x[0]), y) * y, SMALL),
    "vectors": (lambda x, y: (x @ y[0]) * (x[1] @ y[1]) + y[:, 0] @ x[:, :3], SMALL),
    "einsum": (lambda x, y: plait.einsum("ij,kj,kl,ll->i", x, y, x, y.T @ y), SMALL),
    "solve": (lambda x, y: linalg.solve(positive(x), y) + linalg.inv(positive(y)), SQUARE),
    "det": (lambda x, y: linalg.det(x) * linalg.slogdet(positive(y))[1], SQUARE),
    "cholesky": (lambda x, y: linalg.cholesky(positive(x + y)), SQUARE),
    "qr": (
        lambda x, y: linalg.qr(x.T)[0] @ linalg.qr(y)[1] + linalg.qr(y.T, mode="complete")[1].sum(),
        SMALL,
    ),
    "complex qr": (lambda x, y: (linalg.qr(turned(x).T)[0] @ linalg.qr(turned(y))[1]).real, SMALL),
    "eigh": (lambda x, y: hermitian_function(x) + hermitian_function(turned(y)).imag, SQUARE),
    "eig": (lambda x, y: eigenvectors(x + y), SQUARE),
    "svd": (lambda x, y: spectral(linalg.svd(x)) + spectral(linalg.svd(turned(y).T)).real.T, SMALL),
    "lstsq": (lambda x, y: linalg.lstsq(x.T, y.T)[0] + linalg.matrix_norm(x, ord=2), SMALL),
    "fft": (lambda x, y: plait.fft.irfft(plait.fft.fftn(x) * plait.fft.fft(y), axis=0), SMALL),
    "conv": (lambda x, w: nn.conv2d(x, w, stride=(2, 1), padding=1, groups=2), IMAGE),
    "transposed conv": (lambda x, w: nn.conv_transpose2d(x, w, stride=2), IMAGE),
    "pools": (lambda x, w: nn.max_pool2d(x, 3, 2, 1) * nn.avg_pool2d(x, 3, 2, 1) * w.sum(), IMAGE),
    "norms": (
        lambda x, w: nn.batch_norm(nn.layer_norm(x, 5), None, None, w[:, 0, 0, 0], training=True),
        IMAGE,
    ),
    "cross-entropy": (lambda x, y: nn.cross_entropy(x * y, picks(y)), SMALL),
    "attention": (lambda q, k: nn.attention(q, k, k * k, causal=True), [(2, 5, 4), (2, 6, 4)]),
    "long attention": (lambda q, v: nn.attention(q, q, v, causal=True), [(2, 70, 4), (2, 70, 4)]),
    "attention by hand": (lambda q, v: plait.softmax(q @ q.T) @ v, [(70, 4), (70, 4)]),
    "kernel sum": (
        lambda x, w: plait.exp(-((x[:, None] - x) ** 2).sum(-1)) @ w,
        [(70, 2), (70, 2)],
    ),
    "custom_vjp": (lambda x, y: plait.stack(product_and_sine(x, y)), SMALL),
    "checkpoint": (lambda x, y: plait.checkpoint(lambda x: plait.sin(x * y) @ y.T, x) * 2, SMALL),
    "checkpointed vmap": (
        lambda x, y: plait.checkpoint(vmap(lambda x: plait.sin(y @ x)), x),
        SMALL,
    ),
    "moves": (lambda x, y: (x.to("cpu") * 2).to(y.device) * y, SMALL),
}


@pytest.fixture(params=OPERATIONS)
def operation(request, device):
    """A function, and three examples of each of its two arguments."""
    if is_imitated() and list(OPERATIONS).index(request.param) % 6:
        pytest.skip("too slow to compile")
    function, shapes = OPERATIONS[request.param]
    return function, *(sample(3, *shape, seed=i) for i, shape in enumerate(shapes))


def assert_near(found, expected, tolerance=2e-4):
    assert found.shape == expected.shape
    scale = max(np.abs(expected).max(), 1)
    np.testing.assert_allclose(wide(found), expected, tolerance, tolerance * scale)


@pytest.mark.parametrize("in_axes", [(0, None), (None, 0), (0, 0)], ids=["x", "y", "both"])
def test_values_and_gradients_are_those_of_a_loop(operation, in_axes):
    function, *stacks = operation
    given = [x[0] if axis is None else x for x, axis in zip(stacks, in_axes, strict=True)]
    examples = [
        [x[0 if axis is None else i] for x, axis in zip(stacks, in_axes, strict=True)]
        for i in range(3)
    ]

    def loss(x, y):
        return plait.sin(function(x, y)).sum()

    assert_near(
        vmap(function, in_axes)(*given), np.stack([wide(function(*each)) for each in examples])
    )
    gradients = [grad(loss, (0, 1))(*each) for each in examples]
    own = vmap(grad(loss, (0, 1)), in_axes)(*given)
    summed = grad(lambda x, y: vmap(loss, in_axes)(x, y).sum(), (0, 1))(*given)
    for i, axis in enumerate(in_axes):
        expected = np.stack([wide(each[i]) for each in gradients])
        assert_near(own[i], expected)
        assert_near(summed[i], expected.sum(0) if axis is None else expected)


@pytest.mark.parametrize("moved", [(0,), (1,), (0, 1)], ids=["x", "y", "both"])
def test_tangents_are_finite_differences(operation, moved):
    function, xs, ys = operation
    primals, tangents = (xs[0], ys[0]), (xs[1], ys[1])

    def of_moved(*own, at=primals):
        given = dict(enumerate(at)) | dict(zip(moved, own, strict=True))
        return function(given[0], given[1])

    with plait.DeviceScope("cpu"):
        at, by = ([plait.asarray(wide(x)) for x in pair] for pair in (primals, tangents))
        ahead, behind = (
            of_moved(*(at[i] + h * by[i] for i in moved), at=at) for h in (1e-6, -1e-6)
        )
    expected = wide(ahead - behind) / 2e-6
    own, directions = ([pair[i] for i in moved] for pair in (primals, tangents))
    assert_near(jvp(of_moved, own, directions)[1], expected, 1e-3)
    # With a gradient to give later, the tangents follow the values and do not go along with them.
    leaves = [x.detach().requires_grad_() for x in own]
    assert_near(jvp(of_moved, leaves, directions)[1], expected, 1e-3)


def test_axes_nest_as_the_arguments_do():
    x, y = draw(2, 3), draw(3, 2)

    def f(tree, scale, *, shift):
        return {
            "sum": tree["x"] + tree["rest"][0] * scale + shift,
            "more": (tree["rest"][1], 7, None),
        }

    axes = ({"rest": [-1, None], "x": 0}, None)
    found = vmap(f, axes, {"sum": 1, "more": (None, 0, 0)})(
        {"x": x, "rest": [y, "word"]}, 2, shift=x
    )
    assert_close(found["sum"], (2 * x + 2 * y.T).T)
    assert found["more"][0] == "word"
    assert_same(found["more"][1], [7, 7])
    assert found["more"][2] is None


def test_there_may_be_no_examples_or_empty_ones(device):
    def f(x):
        out = plait.zeros(2)
        out[x.argmax() % 2] = plait.sort(x)[0]
        return out @ plait.ones((2, 3)) * x

    assert vmap(f)(plait.zeros((0, 3))).shape == (0, 3)
    assert vmap(grad(lambda x: f(x).sum()))(plait.zeros((0, 3))).shape == (0, 3)
    assert_same(vmap(plait.sum)(plait.zeros((2, 0))), [0, 0])
    assert jacobian(plait.sin)(plait.zeros(0)).shape == (0, 0)


def test_each_example_draws_its_own_numbers(device):
    plait.random.seed(1)
    found = vmap(vmap(lambda: plait.random.uniform(size=5), axis_size=3), axis_size=2)()
    after = plait.random.uniform(size=2)
    plait.random.seed(1)
    assert_same(found, np.asarray(plait.random.uniform(size=(2, 3, 5))))
    assert_same(after, np.asarray(plait.random.uniform(size=2)))


def test_draws_stay_the_same_for_derivatives(device):
    def dropped(x):
        return plait.checkpoint(lambda x: nn.dropout(x, 0.5) ** 2, x)

    x = plait.ones((4, 16)).requires_grad_()
    y = vmap(dropped)(x)
    y.sum().backward()
    assert_same(x.grad, 2 * wide(y))
    assert len({tuple(row) for row in y.tolist()}) == 4
    found, y = jacobian(lambda x: (y := dropped(x), y), has_aux=True)(plait.ones(16))
    assert_same(found, np.diag(2 * wide(y)))


READS = {
    "branch": lambda x: 1 if x[0] > 0 else 0,
    "float": lambda x: float(x.sum()),
    "index": lambda x: range(x.argmax()),
    "slice": lambda x: x[: x.argmax()],
    "shape": lambda x: plait.zeros(x.argmax()),
    "mask": lambda x: x[x > 0],
    "mask of a shared tensor": lambda x: plait.ones(3)[x > 0],
    "unique": plait.unique_values,
    "tolist": lambda x: x.tolist(),
    "format": lambda x: f"{x[0]:.2f}",
    "in": lambda x: 1 in x,
    "numpy": np.asarray,
    "dlpack": np.from_dlpack,
    "pickle": pickle.dumps,
    "backward": lambda x: (x * plait.ones(3).requires_grad_()).sum().backward(),
    "grad": lambda x: setattr(plait.ones(3).requires_grad_(), "grad", x),
}


@pytest.mark.parametrize("read", READS)
def test_a_mapped_value_cannot_be_read(read, device):
    with pytest.raises(ValueError, match="vmap"):
        vmap(READS[read])(sample(2, 3))
    assert_same(vmap(plait.sum)(plait.ones((2, 3))), [3, 3])


def test_a_mapped_tensor_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="vmap"):
        vmap(lambda x: plait.save(tmp_path / "x.npy", x))(sample(2, 3))
    assert not list(tmp_path.iterdir())


def test_printing_shows_every_example():
    assert "[[1, 2],\n" in vmap(repr)(plait.asarray([[1, 2], [3, 4]]))


def test_a_tensor_that_escapes_is_refused():
    kept = []
    vmap(kept.append)(sample(2, 3))
    for use in (plait.sin, vmap(lambda x: x + kept[0][0], axis_size=3), vmap(lambda _: kept[0])):
        with pytest.raises(ValueError, match="vmap: a mapped tensor is used outside its function"):
            use(kept[0] if use is plait.sin else sample(3))

    def on_a_thread(x):
        with ThreadPoolExecutor() as pool:
            return pool.submit(abs, x).result()

    with pytest.raises(ValueError, match="another thread"):
        vmap(on_a_thread)(sample(2, 3))


WRITES = [
    "out[0] = x[0]",
    "out[:] = x",
    "out += x",
    "out[1:] *= x[1:]",
    "out[x.argmax()] = 5",
    "out[x > 0] = 5",
    "out[[0, 1]] = x[:2]",
]


@pytest.mark.parametrize("write", WRITES)
def test_only_local_tensors_take_mapped_values(write, device):
    def run(out, x):
        exec(write, {"out": out, "x": x})
        return out

    xs, outside = draw(2, 3), plait.ones(3)
    with pytest.raises(ValueError, match="from outside the function"):
        vmap(run, (None, 0))(outside, xs)
    found = vmap(lambda x: run(copy.copy(outside), x))(xs)
    assert_close(found, [run(np.ones(3), x) for x in xs])
    assert_same(outside, [1, 1, 1])


def test_a_write_is_not_lost_in_a_row_that_a_mapped_index_picked():
    def mark(i):
        out = plait.zeros((2, 2))
        out[i][0] = 1

    with pytest.raises(ValueError, match=r"under vmap x\[i\] is a copy"):
        vmap(mark)(plait.arange(2))


def test_an_index_out_of_range_in_one_example_is_found(device):
    with pytest.raises(IndexError, match="index 5 is out of range"):
        vmap(lambda i: plait.ones(3)[i])(plait.asarray([0, 5, 1])).tolist()


def test_a_singular_example_is_named():
    with pytest.raises(linalg.LinAlgError, match=r"at \(1,\) of the batch is singular"):
        vmap(linalg.inv)(plait.stack([plait.eye(2), plait.ones((2, 2))]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: vmap(plait.add)(x, x.T), ValueError, "vmap: there are 2 examples, but"),
        (
            lambda x: vmap(plait.add, (0,))(x, x),
            ValueError,
            "a tuple of 2 in the place of a tuple of 1",
        ),
        (lambda x: vmap(plait.add)(x, 1.0), ValueError, r"of shape \(\) cannot lie along axis 0"),
        (lambda x: vmap(plait.sin, "0")(x), TypeError, "vmap: in_axes holds integers"),
        (lambda x: vmap(plait.sin, None)(x), ValueError, "vmap: no tensor is mapped"),
        (lambda x: vmap(plait.sin, 0, None)(x), ValueError, "needs an axis"),
        (lambda x: vmap(plait.sin, 0, 2)(x), ValueError, "cannot lie along axis 2"),
        (lambda x: vmap(lambda m, x: m(x))(nn.Linear(3, 1), x), TypeError, "vmap: a module"),
        (lambda x: vmap(lambda x: x @ x[:2])(x), ValueError, r"multiply \(3,\) by \(2,\)"),
        (lambda x: jvp(plait.sin, x, x), TypeError, "jvp: the primals and the tangents are tuples"),
        (lambda x: jvp(plait.sin, (x,), (x, x)), ValueError, "jvp: the tangents are not nested"),
        (lambda x: jvp(plait.sin, (x,), (x.T,)), ValueError, "jvp: a tangent of shape"),
        (lambda x: jvp(abs, (x.argmax(),), (1,)), TypeError, "jvp: int.* has no gradients"),
        (lambda x: jacobian(plait.argmax)(x), TypeError, "jacobian: a result of int"),
        (lambda x: jacobian(plait.sin)(x * 1j), TypeError, "cannot both be complex"),
        (lambda x: hessian(plait.sum, 1)(x), TypeError, "argnums is 1"),
    ],
)
def test_bad_calls_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(sample(2, 3))


def test_jacobians_nest_results_outside_arguments():
    def f(p, scale):
        return (p["a"] * p["b"] * scale, 1.0), "note"

    (of_product, of_constant), note = jacobian(f, (0, 1), has_aux=True)(
        {"a": plait.ones(2), "b": 3.0}, 2.0
    )
    assert_same(of_product[0]["a"], 6 * np.eye(2))
    assert_same(of_product[0]["b"], [2, 2])
    assert_same(of_product[1], [3, 3])
    assert_same(of_constant[0]["a"], [0, 0])
    assert note == "note"
    found = hessian(lambda x, y: x * x * y, (0, 1))(3.0, 5.0)
    assert [[block.item() for block in row] for row in found] == [[10, 6], [6, 0]]
    assert_close(jacobian(lambda t: plait.exp(1j * t))(0.0), 1j)


def test_tangents_of_nested_calls_are_not_confused():
    def derivative(f):
        return lambda x: jvp(f, (x,), (1.0,))[1]

    for outer in (derivative, grad):
        for inner in (derivative, grad):
            assert outer(lambda x, d=inner: x * d(lambda y: x + y)(1.0))(1.0).item() == 1
            found = outer(lambda x, d=inner: d(lambda y: plait.sin(x) * y * y)(3.0))(0.0)
            assert found.item() == 6
            assert not found.requires_grad


def test_forward_mode_ignores_values_with_no_part_in_the_result():
    x = plait.asarray([-1.0, 0.0, 4.0])
    ones = plait.ones(3)
    assert_same(jvp(lambda x: plait.where(x > 0, plait.sqrt(x), 0), (x,), (ones,))[1], [0, 0, 0.25])
    assert_same(jvp(plait.sqrt, (x,), (plait.asarray([0, 0, 1.0]),))[1], [0, 0, 0.25])
    assert plait.isnan(jvp(lambda x: plait.sqrt(x) ** 2, (0.0,), (1.0,))[1])


def test_a_derivative_that_leaves_plait_is_refused_in_forward_mode():
    doubled = plait.custom_vjp(lambda x: x * 2, lambda _, __, g: np.asarray(g) * 2)
    with pytest.raises(ValueError, match="jvp: a derivative that was given to custom_vjp"):
        jvp(doubled, (1.0,), (1.0,))


def test_a_derivative_that_ignores_its_gradient_counts_for_each_example():
    constant = plait.custom_vjp(plait.add, lambda *_: (None, 1.0))
    assert grad(lambda w: vmap(constant, (0, None))(plait.ones(5), w).sum())(1.0).item() == 5


def test_forward_mode_keeps_no_tape(device):
    def simulated(x):
        for _ in range(200):
            x = plait.sin(x) + 0.1 * x
            plait.eval(x)
        return x

    x = plait.ones(1 << 16)
    plait.synchronize(x)
    plait.reset_stats()
    before = plait.stats().bytes_in_use
    plait.synchronize(*jvp(simulated, (x,), (x,)))
    assert plait.stats().peak_bytes - before < 50 * x.nbytes


def network():
    plait.random.seed(0)
    return nn.Sequential(nn.Linear(6, 8), plait.relu, nn.LayerNorm(8), nn.Linear(8, 3))


def loss_of(model, x, label):
    return nn.cross_entropy(model(x), label)


def test_a_module_has_a_dict_of_gradients(device):
    model, xs, labels = network(), sample(4, 6), plait.asarray([0, 2, 1, 2])
    model[0].bias.requires_grad = False
    by_module = vmap(grad(loss_of), (None, 0, 0))(model, xs, labels)
    by_name = vmap(
        grad(lambda p, x, label: nn.cross_entropy(nn.functional_call(model, p, x), label)),
        (None, 0, 0),
    )(model.state_dict(), xs, labels)
    trained = {name: x for name, x in model.named_parameters() if x.requires_grad}
    assert by_module.keys() == trained.keys()
    assert all(x.grad is None for x in trained.values())
    for i in range(4):
        model.zero_grad()
        loss_of(model, xs[i], labels[i]).backward()
        for name, x in trained.items():
            assert_near(by_module[name][i], wide(x.grad))
            assert_near(by_name[name][i], wide(x.grad))

    gradients = {name: x.grad for name, x in trained.items()}
    _, slope = jvp(lambda model: loss_of(model, xs[3], labels[3]), (model,), (gradients,))
    assert_near(slope, sum((wide(g) ** 2).sum() for g in gradients.values()))
    assert_near(jacobian(loss_of)(model, xs[3], labels[3])["3.bias"], wide(gradients["3.bias"]))
    assert hessian(loss_of)(model, xs[3], labels[3])["3.bias"]["0.weight"].shape == (3, 8, 6)


def test_an_ensemble_is_a_stack_of_parameters(device):
    models = [nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)) for _ in range(3)]
    states = [model.state_dict() for model in models]
    stacked = {name: plait.stack([state[name] for state in states]) for name in states[0]}
    x = sample(5, 3)
    found, after = vmap(lambda p: (nn.functional_call(models[0], p, x), p))(stacked)
    assert_near(found, np.stack([wide(model(x)) for model in models]))
    assert_near(after["1.running_mean"], np.stack([wide(m[1].running_mean) for m in models]))


def test_running_statistics_do_not_take_mapped_values():
    layer = nn.BatchNorm1d(3)
    with pytest.raises(ValueError, match="from outside the function"):
        vmap(layer)(sample(2, 4, 3))
    assert_same(layer.running_mean, [0, 0, 0])


def cost_of(work):
    plait.synchronize()
    plait.reset_stats()
    before = plait.stats().bytes_in_use
    plait.synchronize(*work())
    return plait.stats().kernels_launched, plait.stats().peak_bytes - before


def test_kernels_do_not_grow_with_the_batch(device):
    model = network()

    def kernels(count):
        xs, labels = sample(count, 6), plait.zeros(count, dtype="int32")
        plait.eval(xs, labels, *model.parameters())
        with plait.no_grad():
            each = vmap(grad(loss_of), (None, 0, 0))
            return cost_of(lambda: each(model, xs, labels).values())[0]

    assert max(kernels(256), kernels(4096)) <= 30


@pytest.mark.parametrize(
    "layer",
    [
        lambda w, x: w @ x,
        lambda w, x: w[x.argmax()],
        lambda w, x: plait.take_along_axis(w, x.argmax()[None, None], axis=0),
        lambda w, x: nn.conv1d(x[:, None], w[:, :, None]),
    ],
)
def test_a_shared_weight_gets_no_gradient_for_each_example(layer, device):
    w, xs = sample(128, 128), sample(64, 128)
    total = grad(lambda w: plait.sin(vmap(layer, (None, 0))(w, xs)).sum())
    assert cost_of(lambda: [total(w)])[1] < 16 * w.nbytes


def test_arrays_of_plait_numpy_stay_arrays():
    def f(x, y):
        out = pnp.zeros(3)
        for i in range(3):
            out[i] = x[i] * pnp.sum(y * x) + pnp.linalg.norm(y)
        return pnp.sin(out), out.mean()

    xs, y = np.random.default_rng(0).normal(size=(4, 3)), np.arange(3.0)
    expected = xs * (xs @ y)[:, None] + np.linalg.norm(y)
    found, means = vmap(f, (0, None))(pnp.asarray(xs), pnp.asarray(y))
    assert type(found) is type(means) is pnp.ndarray
    assert_close(found, np.sin(expected), 1e-12)
    assert_close(means, expected.mean(1), 1e-12)

    x = pnp.asarray(y)
    for result, known in [
        (jvp(pnp.square, (x,), (x,))[1], 2 * y * y),
        (jacobian(pnp.square)(x), np.diag(2 * y)),
        (hessian(lambda x: pnp.sum(x**3))(x), np.diag(6 * y)),
    ]:
        assert type(result) is pnp.ndarray
        assert_same(result, known)


def test_the_example_solves_its_equation(tmp_path):
    pytest.importorskip("matplotlib")
    path = Path(__file__).parents[2] / "examples" / "pinn.py"
    spec = importlib.util.spec_from_file_location("pinn", path)
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    plot = tmp_path / "poisson.png"
    assert (
        example.main(["--steps", "100", "--points", "128", "--device", "cpu", "--plot", str(plot)])
        < 0.2
    )
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_numpys_draws_differ_between_examples_or_are_refused(sampled_device):
    random = plait.numpy.random.default_rng(0)
    orders = plait.vmap(lambda: random.permutation(20), axis_size=3)()
    assert len({tuple(each) for each in orders.tolist()}) == 3
    for draw in random.random, random.normal, lambda: random.integers(9), plait.numpy.random.rand:
        with pytest.raises(ValueError, match="all examples would share a draw"):
            plait.vmap(draw, axis_size=3)()
        assert np.isfinite(draw())
