import pickle
import random

import numpy as np
import pytest
from checks import assert_same

import plait


def random_case(chance):
    """With ellipses, broadcasts, repeats and empty axes. NumPy refuses some of them."""
    sizes = {label: chance.choice([0, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6]) for label in "abcAB"}
    batch = [chance.randint(1, 3) for _ in range(2)]
    terms, arrays = [], []
    for _ in range(chance.randint(1, 4)):
        labels = chance.choices(list(sizes), k=chance.randint(0, 3))
        shape = [sizes[label] for label in labels]
        if chance.random() < 0.3:
            at = chance.randint(0, len(labels))
            labels.insert(at, "...")
            shape[at:at] = batch[chance.randint(0, 2) :]
        shape = [1 if extent and chance.random() < 0.1 else extent for extent in shape]
        dtype = chance.choice(["int32", "int64", "float64", "complex128"])
        values = np.arange(np.prod(shape, dtype=int)) % 5 - 1
        terms.append("".join(labels))
        arrays.append(values.reshape(shape).astype(dtype))
    equation = ",".join(terms)
    if chance.random() < 0.7:
        kept = [label for label in [*sizes, "..."] if label in equation and chance.random() < 0.6]
        equation += "->" + " ".join(chance.sample(kept, len(kept)))
    return equation, arrays


def test_random_equations_agree_with_numpy(device):
    for seed in range(2000 if device == "cpu" else 60):
        equation, arrays = random_case(random.Random(seed))
        tensors = [plait.asarray(array) for array in arrays]
        try:
            expected = np.einsum(equation, *arrays)
        except ValueError:
            with pytest.raises(ValueError, match="einsum: "):
                plait.einsum(equation, *tensors)
        else:
            found = np.asarray(plait.einsum(equation, *tensors))
            np.testing.assert_array_equal(found, expected, strict=True, err_msg=equation)


def test_numpys_other_forms(device):
    a, b = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
    x, y = plait.asarray(a), plait.asarray(b)
    assert_same(plait.einsum(x, [0, 1], y, [1, 2]), a @ b)
    assert_same(plait.einsum(x, [..., 1], b, (1, 2), [2, ...]), (a @ b).T)
    assert_same(plait.einsum("ij,jk", x, y, dtype="float32"), (a @ b).astype("float32"))
    path = np.einsum_path("ij,jk,lk", a, b, b)[0]
    for optimize in [False, "greedy", path, [(0, 1, 2)]]:
        assert_same(plait.einsum("ij,jk,lk", x, y, y, optimize=optimize), a @ b @ b.T)
    out = plait.zeros((2, 4), dtype="float64")
    assert plait.einsum("ij,jk", x, y, out=out) is out
    assert_same(out, a @ b)
    with pytest.raises(TypeError, match="a label is an integer"):
        plait.einsum(x, [0, 1.5])


def test_a_diagonal_is_a_view_that_can_be_written(device):
    x = plait.zeros((2, 2))
    plait.einsum("ii->i", x)[:] = 1
    assert x.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("name", ["dot", "outer", "kron"])
def test_its_kin_agree_with_numpy(device, name):
    for left, right in [((3,), (3,)), ((2, 3), (4, 3, 2)), ((), (2,)), ((2, 1, 3), (3,))]:
        a, b = (np.arange(np.prod(shape, dtype=int)).reshape(shape) for shape in (left, right))
        assert_same(getattr(plait, name)(plait.asarray(a), b), getattr(np, name)(a, b))
    assert_same(plait.asarray(a).trace(1, 0, 2), a.trace(1, 0, 2))


def test_a_plan_is_saved_and_passed_back(device):
    sizes = dict(i=6, j=50, k=60, l=5)
    plan = plait.einsum_path(["ij", "jk", "kl"], "il", sizes, memory_limit=100)
    assert plan.path == [(1, 2), (0, 1)]
    assert {chr(label) for label in plan.sliced_labels} <= set(sizes) and plan.slices > 1
    assert plait.Plan.from_json(plan.to_json()) == pickle.loads(pickle.dumps(plan)) == plan

    arrays = [np.ones((6, 50)), np.ones((50, 60)), np.ones((60, 5))]
    calls = []
    found = plait.einsum(
        "ij,jk,kl", *arrays, optimize=plan, progress=lambda *now: calls.append(now)
    )
    assert_same(found, np.full((6, 5), 3000.0))
    assert (len(calls), calls[-1][:2]) == (plan.slices, ("contracting", 1))


def test_ctrl_c_in_a_progress_callback_ends_a_search():
    def stop(*_):
        raise KeyboardInterrupt

    ring = [[i, (i + 1) % 40] for i in range(40)]
    with pytest.raises(KeyboardInterrupt):
        plait.einsum_path(ring, [], dict.fromkeys(range(40), 3), seconds=1000, progress=stop)


def test_an_empty_axis_keeps_an_operands_index_check(device):
    with pytest.raises(IndexError):
        bad = plait.ones((3, 2))[plait.asarray([7])]
        plait.einsum("ij,k->ij", bad, plait.ones(0)).tolist()
