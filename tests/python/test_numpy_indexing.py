"""Subscripts, the functions that pick and put, and the iterators, beside NumPy's."""

import pytest
from numpy_lines import check, check_each_dtype, check_gradient, check_laziness, rows

import plait.numpy as np

pytestmark = pytest.mark.usefixtures("device")


@rows("""
    np.where(mask, x, y), np.where(x, 1, y), np.where(mask, x, 2.5), np.where(mask, single, x)
    np.where(x), np.nonzero(x), np.flatnonzero(x), np.argwhere(x)
    np.take(x, picks, 1), np.take(x, 5), np.compress([1, 0, 1], x, 0), np.extract(x, y)
    np.choose(mask, [x, y]), np.select([mask, ints > 0], [x, y])
    np.put(x, [0, -1, 5], y[0, :2]); np.putmask(y, mask, x[0]); np.place(x, mask, y[1, :3])
    x[0] = 1.75; x[1, 1:] = abs(v[:3]); x[2, [0, 1]] = [True, 2.5]; y[mask] = np.float32(3)
""")
def test_every_dtype(line):
    check_each_dtype(line)


@rows("""
    np.where(mask, 1, 0), np.where(mask, 1.0, 0), np.where(mask, True, False), np.where(mask, 1j, 0)
    np.where(True, 1, 2), np.where(point, point, 3), np.where([True, False], [[1], [2]], 0.5)
    np.where(mask, single, numpy.float64(1)), np.where(True, v, v), np.where(odd_z, 1, 0)
    np.argwhere(point), np.argwhere(0), np.argwhere(none), np.nonzero(odd), np.flatnonzero(point)
    np.take(m, [[0, 11], [-1, 3]]), np.take(cube, 1, -2), m.take([], 1), np.take(point, [0], 0)
    np.take(v, small, mode="wrap"), np.take(v, small, mode="clip"), np.take(v, mask)
    np.take(none, [1], 1), np.take([1, 2], 1), np.take(m, [1, 2], 0, cube[0, :2])
    np.take_along_axis(m, np.argsort(m)), np.take_along_axis(m, picks, None)
    np.take_along_axis(cube, picks[None, :, None], 1), np.take_along_axis(m[:1], octets % 4, 1)
    np.compress([0, 1], m), m.compress([0, 1, 0, 0], 0), np.compress([], v), np.extract(mask, m.T)
    np.choose(ints, m, mode="wrap"), ints.choose([1, 2.5], mode="clip"), np.choose(1, [3, 4])
    np.choose(mask, (single, 2), out=m), np.choose(picks * 0, [m])
    np.select([m > 0, m > -1], [ints, 2], -1.5), np.select([mask], [single]), np.select([True], [1])
""")
def test_picking(line):
    check(line)


@rows("""
    np.put(m.T, picks[:3], [1, 2]); np.put(v, [9, -8], 0, "wrap"); small.put([-3, 50], 1.5, "clip")
    np.put(v, [0], []); np.put(point, 0, 3); np.put(m, [], [1])
    np.put_along_axis(m, np.argmax(m, 1, keepdims=True), 9, 1)
    np.put_along_axis(cube, np.argsort(cube, 1), m, -2); np.put_along_axis(ints, picks, 7, None)
    np.putmask(m.T, mask, [1, 2, 3, 4, 5]); np.putmask(v, v > 0, -v); np.putmask(ints, mask, [])
    np.place(m.T, mask, v[:2]); np.place(v, v > 9, []); np.place(ints, mask, 2.5)
    np.fill_diagonal(m, [1, 2]); np.fill_diagonal(cube[:, :2, :2], 0); np.fill_diagonal(ints.T, 9)
    np.fill_diagonal(m.reshape(6, 2), v, wrap=True); np.fill_diagonal(ints.reshape(6, 2), 50)
""")
def test_writing(line):
    check(line)


@rows("""
    np.diag_indices(3), np.diag_indices(2, 3), np.diag_indices_from(m[:, :3])
    np.tril_indices(4), np.tril_indices(3, -1, 5), np.tril_indices_from(m, 1), np.tril_indices(0)
    np.triu_indices(4), np.triu_indices(3, 2, 5), np.triu_indices_from(m.T, -1)
    np.mask_indices(3, np.triu), np.mask_indices(4, np.tril, -1)
    np.unravel_index(octets, (5, 7, 8)), np.unravel_index(octets, (5, 7, 8), order="F")
    np.unravel_index(np.argmax(m), m.shape), np.unravel_index(np.array(3), (2, 2))
    np.unravel_index(picks + 1, 4), np.unravel_index(picks[:0], (0, 2))
    np.ravel_multi_index(abs(ints), (10, 11, 12)), np.ravel_multi_index((1, 2), (3, 4), order="F")
    np.ravel_multi_index((ints, picks), (4, 3), ("wrap", "clip"), "F")
""")
def test_arrays_of_indices(line):
    check(line)


@rows("""
    m[1], m[1, 2], m[..., 1], m[None, ::-1], m[1, 2, ...], m[()], point[()], point[...], point[None]
    m[mask], m[[2, 0]], m[[0, 1], [1, 2]], cube[:, [0], ::2], cube[[1], :, picks]
    m[[]], m[mask[:, 0]], cube[:, mask], cube[0, mask[:, 1], 1:]
    m[np.array(1)], m[np.array(1), np.array(2)], m[np.array(1), 1:], v[np.array(1), ...]
    m[True], m[False], m[np.array(True)], m[numpy.True_, 1], point[True], point[np.array(False)]
    m[numpy.array([1, 0])], v[numpy.array(1)], m[numpy.int8(1)], m[numpy.eye(3, 4) > 0], m[range(2)]
    v[np.array(1) : np.array(5)], v[-(2**70) : 2**70], v[(1, 2),], v[octets % 7], v[np.argmax(v)]
    m[mask] = 0; v[[1, 2]] = [[8, 9]]; cube[..., 0] = m[:2, :3]
    point[()] = 2; ints[np.array(1)] = 2.9
    v[1:] = v[:-1]; m[[0, 1]] = m[[1, 0]]; ints[mask] += 1; small[picks] += 1; cube[True] = 1
""")
def test_subscripts(line):
    check(line)


@rows("""
    list(m.flat), list(m.T.flat), list(point.flat), list(none.flat), len(m.T.flat), m.flat.base
    m.flat[5], m.flat[2:9:3], m.flat[...], m.flat[picks], m.flat[[[1], [2]]], m.flat[mask.ravel()]
    t = m.T.flat; t[-1], t[::-2], t[picks], t[[]], t[mask.ravel()], t[1,], t.copy(), t[np.array(2)]
    t = cube.T.flat; next(t); next(t); next(t); t.index, t.coords
    m.flat == m.flat, m.flat > 0, m.T.flat <= small, np.asarray(m.T.flat), np.sum(m.flat)
    m.flat = [1, 2, 3, 4, 5]; ints.T.flat = 2.5; v.flat[::2] = [1, 2]; cube.flat[3] = 0
    m.T.flat[1::2] = v; ints.T.flat[picks[:3]] = [7, 8]; cube[:, 1].flat[-1] = 0; v.flat[:2] = []
    m.T.flat[mask.ravel()] = v[:2]; point.flat[:] = 4; v.flat[1:] = m.flat
""")
def test_flat(line):
    check(line)


@rows("""
    list(np.ndenumerate(m.T)), list(np.ndenumerate(point)), list(np.ndenumerate(none))
    b = np.broadcast(m, picks, 1); b.shape, b.size, b.nd, b.ndim, b.numiter, list(b), b.index
    b = np.broadcast(np.broadcast(v, point), 2); next(b); b.reset(); next(b), list(b.iters[1])
    [[e[()] for e in np.nditer(cube.transpose(1, 2, 0)[::-1], order=o)] for o in "CFAK"]
    list(np.nditer([m, picks])), list(np.nditer(point)), list(np.nditer(none, ["zerosize_ok"]))
    t = np.nditer(m.T, ["multi_index", "c_index"]); [(t.multi_index, t.index) for _ in t]
    t = np.nditer(m, ["f_index"]); [(t.index, t[0], t.iternext(), t.finished) for _ in range(12)]
    t = np.nditer(m, op_flags=["readwrite"]).__enter__(); [e.fill(2 * e) for e in t], t.close()
    t = np.nditer([m, ints, None]); [c.fill(a + b) for a, b, c in t]; t.operands[2]
    t = np.nditer([m, v[:4]], ["reduce_ok"], ["readwrite"]); [b.fill(a + b) for a, b in t]
""")
def test_iterators(line):
    check(line)


@rows("""
    np.where(mask, m)
    np.where(mask, v, 0)
    np.nonzero(point)
    np.take(v, [7]).tolist()
    np.take(v, v)
    np.take(v, [0], 1)
    np.take(v, [0], mode="other")
    np.take(none, [0], 0, mode="wrap")
    np.take_along_axis(m, picks)
    np.take_along_axis(m, m)
    np.take_along_axis(m, ints[:2], 1)
    np.put([1], 0, 0)
    np.put(none, [0], 1)
    np.putmask(m, [True], 1)
    np.putmask(ints, mask, m)
    np.place(m, mask, [])
    np.compress(mask, m)
    np.choose(picks, [1, 2, 3])
    np.choose(v, [1, 2])
    np.select([ints], [m])
    np.select([], [])
    np.fill_diagonal(v, 0)
    np.fill_diagonal(cube, 0)
    np.diag_indices_from(m)
    np.tril_indices_from(cube)
    np.unravel_index(picks, (2, 2))
    np.unravel_index(v, (9,))
    np.ravel_multi_index((picks, picks), (3, 3))
    np.ravel_multi_index((picks,), (3, 3))
    m[1.0]
    m[v]
    m[0, 0, 0]
    m[mask.T]
    m["a"]
    m[1.5:]
    m[0] = v
    ints[0, 0] = nan
    small[0] = 300
    m[0, 0] = 1j
    m.flat[12]
    m.T.flat[-13]
    m.flat[0, 0]
    m.flat[v]
    m.flat[mask]
    m.flat[0] = [1, 2]
    np.broadcast(m, v)
    np.nditer(none)
    np.nditer(m).multi_index
    next(np.nditer(m))[...] = 0
    np.nditer([m, picks], op_flags=["readwrite"])
""")
def test_errors_are_numpys(line):
    check(line, fails=True)


@rows("""
    np.where(v > 0, v * v, 1) + np.select([v < 0], [v]) + np.choose(v > 0, [v, 2 * v])
    np.take(v, [1, 1, 9], mode="wrap") * np.compress([1, 0, 1, 1], v)
    np.put(v, [0, 1], v[5:]); np.putmask(v, v > 0, v * v); v[:6].reshape(2, 3).T.flat[::2] = 1; v
""")
def test_gradients(line):
    check_gradient(line)


@rows("""
    np.where(mask, m, 0), np.select([mask], [m]), np.choose(ints, m, mode="clip"), m.T.flat[::2]
    np.take(m, picks), np.put(m.T, picks, v), np.putmask(m, mask, v), np.fill_diagonal(m, 0)
""")
def test_nothing_is_read(line):
    check_laziness(line)


@pytest.mark.parametrize("keywords", [{"flags": ["external_loop"]}, {"op_dtypes": [complex]}])
def test_nditer_refuses_what_it_lacks(keywords):
    with pytest.raises(TypeError, match="plait.numpy has no"):
        np.nditer(np.ones(3, np.float32), **keywords)
