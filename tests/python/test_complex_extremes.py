"""Complex functions overflow only where their results do, and keep their digits on subnormals."""

import numpy as np
import pytest
from checks import keeps_subnormals

import plait

FUNCTIONS = "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p sin sinh sqrt tan tanh"


def assert_right(name, points, dtype):
    z = np.array(points, dtype)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(z.astype(np.clongdouble)).astype(dtype)
    if name == "log1p":  # NumPy's adds one first, which loses all of a tiny real part.
        exact = np.where(abs(z) < 1e-20, z, exact)
    found = np.asarray(getattr(plait, name)(plait.asarray(z)))
    limits = np.finfo(dtype)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(
            part(found), part(exact), rtol=20 * limits.eps, atol=4 * limits.smallest_subnormal
        )


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", ["exp", "expm1", "sinh", "cosh", "sin", "cos"])
def test_beside_overflow(device, name, dtype):
    edge = np.log(np.finfo(dtype).max) + (0.2 if name.startswith("exp") else 0.9)
    points = np.array([edge + 0.8j, edge + 20 + 1e-20j, 3 * edge + 0j])
    assert_right(name, points * 1j if name in ("sin", "cos") else points, dtype)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_subnormals(device, name, dtype):
    if not keeps_subnormals():
        pytest.skip("it may flush subnormals")
    least = float(np.finfo(dtype).smallest_subnormal)
    assert_right(name, [complex(3 * least, 5 * least), complex(-700 * least, 90 * least)], dtype)


def test_whole_powers_and_roots_leave_zeros_exact():
    z = plait.asarray([1j, -4 + 0j], dtype="complex64")
    assert [(z**n).tolist() for n in (1, 4, -1, 5)] == [
        [1j, -4],
        [1, 256],
        [-1j, -0.25],
        [1j, -1024],
    ]
    assert (z**0.5).tolist()[1] == 2j
