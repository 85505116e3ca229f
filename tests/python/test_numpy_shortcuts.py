"""The short ways of plait.numpy's commonest calls, and the edges at which they give way."""

import gc
import hashlib
import io
import weakref

import numpy
import pytest
from beside_numpy import agree, drawn
from checks import is_imitated
from numpy_lines import check, rows

import plait
import plait.numpy as np

pytestmark = pytest.mark.usefixtures("device")
needs_doubles = pytest.mark.usefixtures("doubles")


@pytest.fixture
def doubles(device):
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("it lacks float64")


# The first of two like calls teaches a ufunc its way, and the second takes it.
@rows("""
    [(ints * 0.5, ints / 3, mask + 1, small * 1j, np.sqrt(small * small // 99)) for _ in "12"]
    [(np.float64(0.1) * single, single * np.int8(3), small + np.uint8(200)) for _ in "12"]
    [(np.exp(np.float32(1)), np.sin(np.int64(1)), np.sqrt(v[0] * v[0])) for _ in "12"]
    [(-octets, ~mask, abs(z), np.complex128(2j) * v, z[1] * z, z[-1]) for _ in "12"]
    single += ints; single += ints; single *= np.float64(0.1); z[::2] *= z[1]; z -= v; z -= v
    z[:, None] * z - z[::-1], z.astype("F")[::2] * z[:4].astype("F"), z * z + 1j
    v @ v[::-1], m[:, 1] @ m[:, 2], np.dot(m[1], m[2]), small @ small, mask[0] @ mask[1]
    v[:0] @ v[:0], np.dot(z, z), np.dot(m, m[0]), np.dot(point, v), z.real @ z.imag
    np.zeros(()), np.ones((2, 1), np.int8), np.zeros(2, bool), np.ones_like(point, int)
    np.zeros_like(m.T).strides, m.T.astype(np.float32).strides, m.T.copy().strides
    np.concatenate([v]), np.concatenate((m, m), -1), np.stack([point, point]), np.hstack([m, ints])
    m.reshape(-1, 2), m.T.reshape(12), m.T, np.flip(cube), np.flip(point)
    cube.sum((0, 2)), cube.max(()), mask.any((1,), keepdims=True), mask.cumsum(0), small.cumprod()
    bytearray(ints), bytes(m.T), bytearray(z[::2]), b"".join([octets, small])
""")
def test_short_ways_give_numpys_results(line):
    check(line)


@rows("""
    np.zeros(-1)
    np.zeros(2, 3)
    m.reshape(5, 2)
    v @ v[1:]
    np.dot(v, v[1:])
    np.concatenate([v, v], 1)
    np.concatenate([m, v])
    m.sum((0, 0))
    [octets + number for number in (1, 300)]
    [ints**number for number in (1, -1)]
""")
def test_short_ways_leave_errors_to_the_general_way(line):
    check(line, fails=True)


@needs_doubles
def test_an_array_that_is_made_again_keeps_nothing_of_its_last_life():
    x = np.ones(3)
    view, reference = x[1:], weakref.ref(x)
    view.flags.writeable = False
    del x
    assert reference() is view.base
    del view
    assert reference() is None
    fresh = [np.ones(3) for _ in range(200)]
    assert all(each.base is None and gc.is_tracked(each) for each in fresh)
    with pytest.raises(ValueError, match="WRITEABLE"):
        np.broadcast_to(fresh[0], (2, 3)).flags.writeable = True


@needs_doubles
def test_arrays_serve_as_buffers(device):
    host = numpy.arange(6, dtype="u4")
    x = np.asarray(host)
    assert hashlib.sha1(x).digest() == hashlib.sha1(host).digest()
    with pytest.raises(TypeError, match=r"x\.data"):
        memoryview(x)
    numpy.asarray(x)[0] = 9
    assert x[0] == 0
    if device == plait.Device("cpu"):
        io.BytesIO(host[::-1].tobytes()).readinto(x)
        assert x.tolist() == [5, 4, 3, 2, 1, 0]


def substitute(np, a, b):
    for i in range(len(a)):
        for j in range(len(b)):
            b[i, j] -= a[i, :i] @ b[:i, j]


@needs_doubles
def test_dot_products_in_a_loop_over_elements_take_few_transfers(device, ready_to_fetch):
    a, b = drawn((2, 50, 50)) / 8
    plait.reset_stats()
    agree(substitute, a, b)
    assert plait.stats().host_transfers < 100
    assert device == plait.Device("cpu") or plait.stats().kernels_launched < 200


@needs_doubles
def test_dot_products_alone_fetch_nothing():
    x = np.asarray(drawn((8, 8)))
    plait.reset_stats()
    plait.synchronize(*(x[i % 8] @ x[:, 1] for i in range(40)))
    assert plait.stats().host_transfers == 0


@needs_doubles
@pytest.mark.parametrize("name", ["maximum", "fmin", "add"])
def test_many_terms_are_combined_by_their_indices(name):
    if is_imitated():
        pytest.skip("it takes many kernels")
    random = numpy.random.default_rng(0)
    terms, places = drawn(6000), random.integers(-90, 90, 6000)
    with_nan = numpy.where(random.random(6000) < 0.002, numpy.nan, terms)
    for values in (with_nan, numpy.sort(terms), -numpy.sort(terms)):
        agree(lambda np, *all: getattr(np, name).at(*all), drawn(90, seed=1), places, values)
    many = numpy.tile(places, 6), drawn(36_000)
    agree(lambda np, *all: getattr(np, name).at(*all), drawn(90, seed=1), *many)
    uneven = numpy.array([0, 1, 1, 5000, 7, 9, *range(5900, 6000)])
    for starts in (uneven, numpy.arange(0, 6000, 7)):
        agree(lambda np, *all: getattr(np, name).reduceat(*all), with_nan, starts)
    agree(lambda np, *all: getattr(np, name).reduceat(*all), terms.reshape(-1, 2), uneven // 2)


@needs_doubles
def test_long_runs_of_a_mask_are_read_and_written():
    mask = numpy.arange(1000) % 300 > 20
    agree(lambda np, x, m: (x[m], x[::-1][m], x.__setitem__(m, x[m] * 2)), drawn(1000), mask)
    agree(lambda np, x, m: x.__setitem__(m, 1), drawn(1000, "i"), mask)


@needs_doubles
def test_a_large_covariance_is_put_together_from_its_corners():
    if not is_imitated():
        agree(lambda np, x: np.cov(x), drawn((321, 330), complex))


@needs_doubles
@pytest.mark.parametrize("dtype", ["i4", "u8", "f4", "f8"])
def test_long_rows_are_sorted_by_their_bits(dtype):
    if is_imitated():
        pytest.skip("it is the CPU's way")
    values = drawn(700, dtype)
    if values.dtype.kind == "f":
        values[:4] = numpy.inf, -numpy.inf, -0.0, 1e-40
        agree(lambda np, x: np.sort(x), numpy.append(values, -values[:1] * numpy.nan), ulps=0)
    agree(lambda np, x: np.sort(x), values, ulps=0)


@needs_doubles
def test_pages_that_serve_a_loop_poorly_are_seldom_fetched(ready_to_fetch):
    table, x, y = np.ones((400, 2100)), np.zeros(400), np.zeros((2, 2))
    plait.synchronize(table.__iadd__(np.arange(2100)), x.__iadd__(np.arange(400)))
    plait.reset_stats()
    for i in range(400):
        x[i] = 1.0
        y[0] += table[i, i] * table[0, 0]
    assert plait.stats().host_transfers < 100
    assert (x.sum(), y[0, 0]) == (400, 400 * 401 / 2)
