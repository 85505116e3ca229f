import numpy as np
import pytest
from checks import assert_close, assert_same

import plait

pytestmark = pytest.mark.usefixtures("device")

OF_REAL = {"rfft", "ihfft", "rfftn", "rfft2"}


def assert_agrees(name, shape, dtype="float32", **options):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape).astype(dtype)
    if name not in OF_REAL:
        x = x + 1j * rng.standard_normal(shape).astype(dtype)
    found = np.asarray(getattr(plait.fft, name)(plait.asarray(x), **options))
    expected = getattr(np.fft, name)(x, **options)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.linalg.norm(found - expected) <= 20 * np.finfo(dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_along_one_axis(name):
    assert_agrees(name, (3, 12))
    assert_agrees(name, (3, 12), n=15, norm="ortho")
    assert_agrees(name, (12, 3), n=4, axis=0, norm="forward")
    assert_agrees(name, (0, 12))


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_along_several_axes(name):
    assert_agrees(name + "2", (2, 5, 6))
    assert_agrees(name + "n", (3, 2, 5, 4))
    assert_agrees(name + "n", (3, 4, 5), s=(4, 7), axes=(2, 0), norm="ortho")


@pytest.mark.parametrize("n", [4096, 10_007, 2 * 3 * 5 * 7 * 11 * 13])
def test_long_transforms(n):
    assert_agrees("fft", (2, n), "float64")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_every_route_through_the_cpu(device, name, dtype):
    if device != plait.Device("cpu"):
        pytest.skip("a GPU would make a plan for each length")
    for n in [*range(1, 140), 256, 61 * 61, 2 * 4099, 3**9, 1 << 17, 100_003]:
        assert_agrees(name, (19 if n < 5000 else 1, n), dtype, n=n)
    for shape in [(5000, 3), (67, 134), (300, 2), (2, 260, 3)]:
        assert_agrees(name + "n", shape, dtype)


def test_narrow_inputs_become_complex64():
    for dtype in [plait.int32, plait.float16]:
        assert plait.fft.fft(plait.ones(4, dtype=dtype)).dtype == plait.complex64


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_and_shifts(n):
    assert_close(plait.fft.fftfreq(n, d=0.1), np.fft.fftfreq(n, 0.1))
    assert_close(plait.fft.rfftfreq(n), np.fft.rfftfreq(n))
    x = np.arange(3 * n).reshape(3, n)
    assert_same(plait.fft.fftshift(x), np.fft.fftshift(x))
    assert_same(plait.fft.ifftshift(x, axes=-1), np.fft.ifftshift(x, -1))


def test_parsevals_theorem_has_its_gradient():
    x = plait.asarray([1.0, -2.0, 0.5])
    energy = plait.grad(lambda x: plait.sum(abs(plait.fft.fft(x, norm="ortho")) ** 2))
    assert_close(energy(x), [2, -4, 1])
