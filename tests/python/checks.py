import numpy as np


def assert_same(tensor, expected):
    """The shape and the values, with NaN equal to NaN."""
    assert tensor.shape == np.shape(expected)
    np.testing.assert_array_equal(np.asarray(tensor), expected)


def assert_close(tensor, expected, tolerance=1e-5):
    assert tensor.shape == np.shape(expected)
    np.testing.assert_allclose(np.asarray(tensor), expected, rtol=tolerance, atol=tolerance / 100)
