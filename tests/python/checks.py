import os

import numpy as np
import pytest

import plait


def assert_same(tensor, expected):
    """The shape and the values, with NaN equal to NaN."""
    assert tensor.shape == np.shape(expected)
    np.testing.assert_array_equal(np.asarray(tensor), expected)


def assert_close(tensor, expected, tolerance=1e-5):
    assert tensor.shape == np.shape(expected)
    np.testing.assert_allclose(np.asarray(tensor), expected, rtol=tolerance, atol=tolerance / 100)


def wide(tensor):
    """As NumPy's float64."""
    return np.asarray(tensor.detach().to("cpu").astype("float64"))


def skip_unless_large(reason):
    if "PLAIT_TEST_LARGE" not in os.environ:
        pytest.skip(reason)


def keeps_subnormals():
    return plait.default_device().backend not in ("vulkan", "webgpu")


def is_imitated():
    """Whether the default device is a GPU that the CPU imitates, which compiles slowly."""
    return "llvmpipe" in plait.device_info(plait.default_device()).name
