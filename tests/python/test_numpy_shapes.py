"""New arrays, views, joins, padding and grids of plait.numpy, beside NumPy's."""

import itertools

import numpy
import pytest
from beside_numpy import DTYPES, agree, drawn
from checks import is_imitated

import plait
import plait.numpy as np

# Each text is an expression in a vector `v` of 5, a matrix `m` of 3 by 4 and a cube `c` of 2 by 3
# by 4. Those in TYPED are tried with every dtype.
TYPED = """
np.zeros((2, 3), v.dtype); np.ones(3, v.dtype); np.full((2, 2), 2.5, v.dtype); np.full(3, v[1])
np.zeros_like(m); np.ones_like(m); np.full_like(m, 3); np.full_like(m, m[0]); np.empty_like(m).dtype
np.eye(3, 4, 1, v.dtype); np.identity(2, v.dtype); np.tri(3, 4, -1, v.dtype); np.vander(v, 3)
np.diag(v); np.diag(v, 2); np.diagflat(m[:2, :2], -1); np.tril(c, 1); np.triu(v)
np.arange(7, dtype=v.dtype); np.arange(9, 1, -2, v.dtype); np.arange(0.5, 4, 1.3, v.dtype)
np.linspace(v, 7, 3); np.linspace(1, 9, 4, dtype=v.dtype); np.indices((2, 2), v.dtype)
np.concatenate([v, np.ones(2, "i1")]); np.concatenate([v, 1], None); np.stack([v, v], 1)
np.append(v, 1); np.insert(v, [1, 1, 4], 1); np.delete(v, [0, 3]); np.r_[v, 1, 0]; np.r_[v, 0.5]
np.tile(v, 2); np.repeat(v, [1, 0, 2, 0, 1]); np.roll(m, 5); np.resize(v, (2, 4))
np.pad(v, 1); np.pad(v, 2, constant_values=(1, 3)); np.pad(v, 7, "reflect", reflect_type="odd")
np.pad(m, 1, "mean"); np.pad(m, 1, "maximum"); np.pad(v, 4, "linear_ramp", end_values=5)
np.trim_zeros(np.pad(v, 2)); np.copyto(v, 1); np.copyto(v, m[0, 0], where=v != v[0])
"""

NEW = """
np.zeros(None); np.full(None, 1); np.eye(2**70); np.tril(m, None); np.linspace(0, 1, 2**70)
np.zeros(()); np.zeros(-1); np.zeros(2.0); np.zeros(v.shape, like=v); np.ones(2, like=[])
np.empty((0, 3), "i2"); np.ones((2, 3), order="F").strides; np.zeros(2, order="K")
np.full(2, True); np.full(2, 1j); np.full((), 2**63); np.full(2, 300, "u1"); np.full(2, [1, 2, 3])
np.full((2, 5), v); np.full(5, v[None], "f4"); np.full((2, 3), 1, order="F").strides
np.zeros_like(c.transpose(1, 2, 0)).strides; np.ones_like(m.T, order="C").strides
np.full_like(m.T, 1, int, "A", shape=(2, 3, 4)).strides; np.ones_like([1, 2], shape=3)
np.zeros_like(2.0); np.eye(2, order="F").strides; np.eye(3, k=9); np.eye(2.0); np.eye(-1)
np.diag(m, 1); np.diag(c); np.diag(v[:0], 1); np.diag(v, -1); np.tril(1); np.triu(m, -1); np.tri(2)
np.vander(v); np.vander(v, 2, True); np.vander(v, 1); np.vander(v, 0); np.vander(m)
np.fromfunction(lambda i, j, k: i * k + j, (2, 3), dtype=int, k=5); np.fromiter(v, "f4", 3)
np.fromiter(range(4), float); np.fromiter(range(2), int, 3); np.fromiter(m, (float, 4))
np.fromiter(itertools.count(), "i1", 3); np.fromstring("1, 2", int, sep=","); np.fromstring("12")
np.frombuffer(b"abcdefgh", "i2", 2, 1); np.frombuffer(b"abcd", "u1").flags.writeable
np.ndarray((2, 2), "i2", bytearray(b"abcdefghij"), 2, order="F"); np.ndarray(9, float, b"")
np.arange(5); np.arange(5, 0, -2); np.arange(3, 1); np.arange(stop=3); np.arange(); np.arange(v)
np.arange(0, 3, 0); np.arange(np.nan); np.arange(np.inf); np.arange(0, 1, np.inf); np.arange(True)
np.arange(250, 260, dtype="u1"); np.arange(np.float32(3)); np.arange(np.array(3), 6)
np.arange(0, 4 + 4j); np.arange(2**63, 2**63 + 3); np.arange(-3, 3, 0.5, int)
np.linspace(0, 1, 0); np.linspace(2, 3, 1, retstep=True); np.linspace(0, 1, 4, False, True)
np.linspace(0, 1, -1); np.linspace(0, 1, 2.0); np.linspace(1, 1, 3); np.linspace(0, 1j, 3)
np.linspace(np.float32(0), 1, 3); np.linspace(m, m[0], 3, retstep=True, axis=-1)
np.linspace(-5, 0, 4, dtype=int); np.linspace(0, 1, axis=1); np.linspace(0, 5e-324 * 3, 9)
np.logspace(0, 2, 3); np.logspace(0, v, 3, False, 2, "f4", 1); np.logspace(0, 1, 3, base=[2, 3])
np.geomspace(1, 1000, 4); np.geomspace(-1, -v * v, 3, False, axis=1); np.geomspace(1j, -8, 4)
np.geomspace(0, 1); np.geomspace(2, 3, 1); np.geomspace(2, 3, 0); np.geomspace(1, 9, 3, dtype="f4")
"""

VIEWS = """
np.reshape(m, (2, -1)); np.reshape(m, (2, 6), "F"); np.reshape(m.T, 12); np.reshape(m, 5)
np.reshape(m.T, (6, 2), "A"); np.reshape(m, 12, copy=True); np.reshape(m.T, 12, copy=False)
np.reshape(m, 12, "K"); v[:4].reshape(2, 2, order="F"); v[:4].reshape(2, 2, order="A")
np.reshape(v[0], ()); m.reshape(12, copy=0); m.T.reshape(2, 6).base is m; m[1:].T.base is m
[np.ravel(x, o) for o in "CFAK" for x in (m, m.T, m[::2], v[::-1], c.swapaxes(0, 1), 1)]
[x.flatten(o) for o in "CFAK" for x in (m.T, c.swapaxes(0, 1)[:, ::-1], np.broadcast_to(v, (2, 5)))]
np.transpose(c); np.permute_dims(c, (1, -1, 0)); np.transpose(c, (0, 1)); np.transpose(v[0])
np.matrix_transpose(c); np.matrix_transpose(v); np.swapaxes(c, 0, -1); np.swapaxes(m, 0, 2)
np.moveaxis(c, 0, -1); np.moveaxis(c, [0, 1], [2, 0]); np.moveaxis(c, [0, 1], 0)
[np.rollaxis(c, i, j) for i in range(-3, 3) for j in range(-3, 4)]; np.rollaxis(c, 0, 4)
np.squeeze(c[:1, :1]); np.squeeze(c[:1, :1], 1); np.squeeze(m, 0); np.squeeze(v[:1])
np.expand_dims(m, -1); np.expand_dims(m, (0, 3)); np.expand_dims(m, 3); np.expand_dims(m, (0, 0))
np.atleast_1d(1, v); np.atleast_2d(v); np.atleast_3d(1, v, m, c); np.atleast_1d()
np.broadcast_to(v, (2, 5)); np.broadcast_to(v, 4); np.broadcast_to(1, 2).flags.writeable
np.broadcast_arrays(m, m[0], 1); np.broadcast_arrays(m, v); np.broadcast_arrays()
np.flip(c); np.flip(c, (0, -1)); np.flip(1); np.flip(m, 2); np.fliplr(c); np.fliplr(v); np.flipud(v)
[np.rot90(c, k, (2, 0)) for k in range(-1, 4)]; np.rot90(v); np.rot90(m, 1, (0, 0))
np.diagonal(c, 1, 2, 0); np.diagonal(m, -9); np.diagonal(v); m.diagonal().flags.writeable
np.split(m, 2, 1); np.split(m, 2); np.split(v, [1, 9, -2]); np.split(v, np.array([2]))
np.array_split(v, 3); np.array_split(v, 7); np.array_split(v, 0); np.split(m, 1, 2)
np.hsplit(m, 2); np.hsplit(v, [1]); np.vsplit(m, 3); np.vsplit(v, 1); np.dsplit(c, 2)
np.squeeze(1, 0); np.split(v, 0); np.dsplit(m, 1); np.broadcast_to(v, None)
np.unstack(c, axis=1); np.unstack(v); np.unstack(np.array(1)); np.trim_zeros([0, 1, 0], "f")
np.trim_zeros(np.pad(m, 1), "b"); np.trim_zeros(np.pad(m, 1), axis=1); np.trim_zeros(m * 0, "f")
np.trim_zeros(v, "x"); m.view(); m.view(np.ndarray); m.resize(2, 6); m.view().resize(9)
[[x.flags[key] for key in ("C", "F", "O", "W", "B", "CA", "FNC")] for x in (m, m.T, m[::2], m[:1])]
tricks.as_strided(v, (2, 2), (24, 8)); tricks.as_strided(m, (4, 3)); tricks.as_strided(m.T)
tricks.as_strided(v[3:], (3,), (-8,)); tricks.as_strided(v, writeable=False).flags.writeable
tricks.sliding_window_view(m, (2, 3)); tricks.sliding_window_view(m.T, (2, 2), (0, 0))
tricks.sliding_window_view(v, 6); tricks.sliding_window_view(m, 2); tricks.sliding_window_view(v, 0)
np.lib.array_utils.normalize_axis_index(-1, 3); np.lib.scimath is np.emath
np.require(m.T, None, "C"); np.require(m.T, None, ["F", "W"]); np.require(m[1:], None, ["OWNDATA"])
np.require(m, "f4"); np.require(m, None, "CF"); np.require(m, None, "Z")
np.copyto(m, v[:4]); np.copyto(v[1:], v[:-1]); np.copyto(v, v[None]); np.copyto(v, m)
np.copyto(v, 1j); np.copyto(v, [1], "no"); np.copyto(v, 0, where=v); np.copyto([1], 1)
np.copyto(m, 2, where=[1, 0, 0, 1]); np.copyto(np.ones(1, "u1"), -1)
"""

JOINS = """
np.concatenate([m, m[:1]]); np.concat((m, m), axis=-1); np.concatenate(c); np.concatenate([v])
np.concatenate([m, v], None); np.concatenate([m, v]); np.concatenate([]); np.concatenate([1, 2])
np.concatenate([v, v], 1); np.concatenate(x for x in m); np.concatenate([v, [1]], dtype="f4")
np.concatenate([v], dtype=int); np.concatenate([v], dtype=int, casting="unsafe")
np.concatenate([v[:2], v[3:]], out=m[0]); np.concatenate([v], out=m[0]); np.stack([v, v[1:]])
np.concatenate([v], out=v, dtype=float); np.stack([1, 2.0]); np.stack([m, m], -1); np.stack([v], 2)
np.stack([m, m], out=c); np.hstack([v, 1]); np.hstack([m, m], dtype="f4"); np.hstack(c)
np.vstack([m, v[:4]]); np.dstack([v, v]); np.column_stack([v[:3], m])
getattr(np, "row_stack", np.vstack)([1, 2])
np.block([[m, m], [np.ones(8, int)]]); np.block([v, 1]); np.block(m); np.block([[[1]], [[2]]])
np.block([[1], 2]); np.block([(1, 2)]); np.block([[]]); np.block([c, c])
np.append(m, v); np.append(m, m[:1], 0); np.append(m, v[:4], 0); np.append([], [])
np.insert(m, 1, 9); np.insert(m, -1, v[:3], 1); np.insert(m, [1], m[:, :2], 1); np.insert(v, 6, 0)
np.insert(m, 3, m, 0); np.insert(v, [5, -5, 2, 0], m[0]); np.insert(m, slice(0, 4, 2), [1, 2], 1)
np.insert(v, v > 0, 0); np.insert(v, [], []); np.insert(v, [0, 6], 0); np.insert(v, [[1]], 0)
np.insert(v, np.array(2), [1, 2]); np.insert(v, np.array([1.0, 2]), 0); np.insert(m, 0, 0, 2)
np.delete(m, 5); np.delete(m, -1, 1); np.delete(v, slice(1, 3)); np.delete(v, slice(3, 1))
np.delete(v, slice(None, None, -2)); np.delete(m, [[0, 0], [-1, 0]], 1); np.delete(v, v > 0)
np.delete(v, []); np.delete(v, 5); np.delete(v, [0, 5]); np.delete(v, [True]); np.delete(v, v)
np.resize(m, 3); np.resize(v[:0], 2); np.resize(v, (0, 2)); np.resize(v, -1); np.resize(v, ())
np.tile(m, (2, 1, 2)); np.tile(m, 1); np.tile(1, ()); np.tile(v, 0); np.tile(v, -1)
np.repeat(m, 2); np.repeat(m, [2], 0); m.repeat(np.arange(4), -1); np.repeat(1, 3); v.repeat(1)
np.repeat(v, -1); np.repeat(v, [1, 2]); np.repeat(v, v); np.repeat(v, v > 0); np.repeat(m, 2, 2)
np.roll(m, -1, 1); np.roll(c, (1, 2, 1), (0, 2, 2)); np.roll(m, 1, (0, 1)); np.roll(m, (1, 2))
np.roll(v, 0); np.roll(v, 2**70); np.roll(v[:0], 1); np.roll(v, 1, 1); np.roll(v, np.array(2))
np.meshgrid(v, [1, 2], m); np.meshgrid(v, m[0], indexing="ij"); np.meshgrid(v, 1, sparse=True)
np.meshgrid(v, m[0], copy=False); np.meshgrid(); np.meshgrid(v); np.meshgrid(v, indexing="x")
np.indices((2, 3)); np.indices((2, 3), sparse=True); np.indices(()); np.indices((-1,))
np.ix_([0, 2], v > 0, []); np.ix_(m); m[np.ix_([2, 0], [1, 3])]
np.mgrid[:4]; np.mgrid[0:1:3j]; np.mgrid[1:3, 0:1:0.3]; np.mgrid[0:2, 5:6:1j]; np.mgrid[0:3,]
np.ogrid[1:9:3]; np.ogrid[:2, -1:1:3j]; np.mgrid[0 : np.float32(1) : 3j, :2]
np.r_[1:4, 0, v]; np.r_[0:1:3j, [5] * 2]; np.r_["-1", m, m]; np.r_["0,2", v, v]; np.r_[1]
np.r_["1,2,0", v, v]; np.r_["0,3,1", v, 0:5]; np.r_["x", v]; np.r_[v, "0"]; np.c_[v, v]
np.c_[m, 0:3]; np.c_[m[:1], 0, 1]
np.pad(m, ((1, 0), (0, 2))); np.pad(m, [[1], [2]]); np.pad(m, {-1: (1, 2), 0: 1}); np.pad(m, 0)
np.pad(m, 1, constant_values=((1, 2), (3, 4))); np.pad(v, 1, constant_values=m[0, :2])
np.pad(np.arange(2), 1, constant_values=np.nan); np.pad(v, 1.0); np.pad(v, -1); np.pad(v, (1, 2, 3))
np.pad(v, 1, "x"); np.pad(v, 1, "edge", stat_length=1); np.pad(1, 1); np.pad(v, 1, "empty")[1:-1]
np.pad(m, 2, "median", stat_length=(2, 9)); np.pad(v, 1, "minimum", stat_length=0)
np.pad(m[:0], 1, "mean"); np.pad(m[:0], ((0, 0), (1, 1)), "reflect"); np.pad(m[:0], 1)
np.pad(m, 3, "linear_ramp", end_values=((1, 2), (3, 4)))
np.pad(m, (1, 2), lambda line, widths, axis, options: line[:1].fill(axis + options["k"]), k=3)
"""


def texts_in(table):
    return [text for line in table.strip().splitlines() for text in line.split("; ")]


def sampled(cases, every=40):
    return list(cases)[:: every if is_imitated() else 1]


def check(text, dtype=float):
    def run(np, v, m, c):
        return eval(text, {"itertools": itertools, "tricks": np.lib.stride_tricks, **locals()})

    try:
        agree(run, drawn(5, dtype), drawn((3, 4), dtype, 1), drawn((2, 3, 4), dtype, 2), ulps=8)
    except BaseException as error:
        error.add_note(f"in {text}, with {numpy.dtype(dtype)}")
        raise


@pytest.fixture(autouse=True)
def _with_64_bits(device):
    if device.backend == "webgpu":
        pytest.skip("WebGPU has no 64-bit dtypes")


@pytest.mark.parametrize("table", [NEW, VIEWS, JOINS], ids=["new", "views", "joins"])
def test_values_errors_and_aliasing_are_numpys(table):
    for text in sampled(texts_in(table)):
        check(text)


def test_every_dtype_gives_numpys():
    for text, dtype in sampled(itertools.product(texts_in(TYPED), DTYPES), 100):
        check(text, dtype)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_ranges_have_numpys_lengths_and_bits(dtype):
    for a, b, step in sampled([(1, 1.3, 0.1), (0.1, 7, 0.07), (5.3, -2, -0.3), (1e3, 1001, 0.01)]):
        agree(lambda np, *ends: np.arange(*ends, dtype=dtype), a, b, step, ulps=0)
        ends = numpy.dtype(dtype).type(a), b
        agree(lambda np, *ends: np.linspace(*ends, 37), *ends, ulps=0)


def test_padding_of_any_width_is_numpys():
    modes = ["edge", "wrap", "linear_ramp", "minimum", "mean", "reflect", "symmetric"]
    ways = [(mode, {}) for mode in modes] + [(mode, {"reflect_type": "odd"}) for mode in modes[-2:]]
    widths = [(1, 2), (3, 0), ((4, 11), (9, 1))]
    for (mode, options), width, shape in sampled(itertools.product(ways, widths, [(1, 2), (3, 4)])):
        agree(
            lambda np, x, *how: np.pad(x, *how[:2], **how[2]),
            drawn(shape, int),
            width,
            mode,
            options,
        )


def test_overlap_is_exact():
    keys = numpy.s_[:, ::2, 1::2, ::-3, 1:, :1, 2:2, (..., 0), (..., slice(1, 3))]

    def overlaps(np, x):
        parts = [x[key] for key in keys] + [x.copy()]
        tests = np.shares_memory, np.may_share_memory
        return [test(a, b) for test in tests for a in parts for b in parts]

    agree(overlaps, drawn((6, 4)))


def test_memory_that_is_shared_with_numpy_or_a_buffer_counts():
    with plait.DeviceScope("cpu"):
        host, buffer, own = numpy.zeros(6), bytearray(4), np.zeros(2, "i4")
        evens, odds, tail = (np.asarray(x, copy=False) for x in (host[::2], host[1::2], host[3:]))
        np.frombuffer(buffer, "u1")[1] = 7
        assert buffer == b"\0\7\0\0"
        assert np.shares_memory(evens, tail) and np.shares_memory(host, odds)
        assert np.may_share_memory(evens, odds) and not np.shares_memory(evens, odds)
        octets = own.view("u1")
        assert np.shares_memory(octets[3:], own[:1]) and not np.shares_memory(octets[4:], own[:1])


def test_what_cannot_be_written_or_reached_is_refused():
    x, tricks = np.arange(4.0), np.lib.stride_tricks
    with pytest.raises(ValueError, match="leaves the array's memory"):
        tricks.as_strided(x, (5,), (8,))
    with pytest.raises(TypeError, match="multiples of 8"):
        tricks.as_strided(x, (2,), (4,))
    with pytest.raises(ValueError, match="may overlap"):
        tricks.as_strided(x, (2, 2), (8, 8))[0] = 1
    with pytest.raises(TypeError, match="windows that overlap"):
        tricks.sliding_window_view(x, 2, writeable=True)
    with pytest.raises(ValueError, match="read-only"):
        np.frombuffer(bytearray(4), ">i2")[0] = 1
    with pytest.raises(ValueError, match="no gradient"):
        plait.grad(lambda x: np.arange(x[0], 3).sum())(x)


LINEAR = """
np.full((2, 4), x); np.diag(x, 1); np.linspace(x, 2 * x[0:1], 3); np.r_[x, 1:3, x[::2]]
np.block([[x, 1], [2, x]]); np.insert(x, 1, x); np.delete(x, 2); np.resize(x, 7); np.roll(x, 1)
np.pad(x, 6, "symmetric", reflect_type="odd"); np.pad(x, 2, "mean"); np.meshgrid(x, x[:2])[1]
np.pad(x, 2, "linear_ramp", end_values=x[:2]); np.pad(x, 1, constant_values=x[1:2])
np.lib.stride_tricks.sliding_window_view(x, 2); np.rot90(np.tile(x, (2, 1))); np.repeat(x, 2)
"""


@pytest.mark.parametrize("text", texts_in(LINEAR))
def test_gradients_pass_and_nothing_is_downloaded(text, ready_to_fetch):
    def total(x, np=np):
        result = eval(text, {"np": np, "x": x}).ravel()
        return (result * np.arange(result.size)).sum()

    x = np.arange(1.0, 5)
    plait.eval(x)
    transfers = plait.stats().host_transfers
    eval(text.replace("[x, 1], [2, x]", "[x], [x]"), {"np": np, "x": x})
    assert plait.stats().host_transfers == transfers
    expected = [total(unit, numpy) - total(0 * unit, numpy) for unit in numpy.eye(4)]
    numpy.testing.assert_allclose(numpy.asarray(plait.grad(total)(x)), expected)
