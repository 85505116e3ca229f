"""Runs one text with NumPy and with plait.numpy, and compares all that it does."""

import warnings

import numpy
import pytest

import plait
import plait.numpy

DTYPES = [numpy.dtype(code) for code in "?bhilBHILefdFD"]


def drawn(shape, dtype=float, seed=0):
    """Small numbers, with repeats among the integers."""
    random, dtype = numpy.random.default_rng(seed), numpy.dtype(dtype)
    if dtype.kind in "biu":
        low, high = {"b": (0, 2), "i": (-9, 10), "u": (0, 10)}[dtype.kind]
        return numpy.array(random.integers(low, high, shape), dtype)
    parts = random.normal(size=shape), random.normal(size=shape)
    return numpy.array(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0], dtype)


def _converted(np, value):
    if isinstance(value, numpy.ndarray):
        return np.array(value, order="C")
    if type(value) in (list, tuple):
        return type(value)(_converted(np, item) for item in value)
    return value


def _leaves(value):
    is_nested = isinstance(value, list | tuple)
    return [leaf for item in value for leaf in _leaves(item)] if is_nested else [value]


def assert_alike(ours, theirs, ulps=64):
    """In type, dtype, shape and values. Floats may differ by so many roundings of the largest."""
    if isinstance(theirs, list | tuple):
        assert isinstance(ours, list if isinstance(theirs, list) else tuple)
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for own, their in zip(ours, theirs, strict=True):
            assert_alike(own, their, ulps)
    elif isinstance(theirs, numpy.ndarray | numpy.generic):
        assert isinstance(ours, plait.numpy.ndarray) == isinstance(theirs, numpy.ndarray)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind not in "fc" or ulps == 0:
            numpy.testing.assert_array_equal(numpy.asarray(ours), theirs)
            return
        error = ulps * float(numpy.finfo(theirs.dtype).eps)
        largest = float(numpy.abs(theirs[numpy.isfinite(theirs)]).max(initial=0))
        numpy.testing.assert_allclose(numpy.asarray(ours), theirs, 0, error * largest)
    else:
        assert type(ours) is type(theirs)
        assert ours == (pytest.approx(theirs, nan_ok=True) if type(theirs) is float else theirs)


def _aliasing(np, result, arguments):
    results = [x for x in _leaves(result) if isinstance(x, np.ndarray)]
    inputs = [x for x in _leaves(arguments) if isinstance(x, np.ndarray)]
    return [[bool(np.shares_memory(x, y)) for y in inputs] for x in results]


def agree(text, *arguments, ulps=64):
    """Calls `text(np, *arguments)` with each module, on copies of the arrays among the arguments.

    The results, the arguments afterwards and which of them share memory must be alike. If NumPy
    raises, so must plait.numpy, and with the same class of Python's own.
    """
    theirs, ours = _converted(numpy, arguments), _converted(plait.numpy, arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = text(numpy, *theirs)
        except Exception as error:
            public = next(each for each in type(error).__mro__ if each.__name__[0] != "_")
            with pytest.raises(TypeError if isinstance(error, TypeError) else public) as raised:
                repr(text(plait.numpy, *ours))  # A GPU reports some errors at a read.
            assert "incompatible function arguments" not in str(raised.value)
            return
        found = text(plait.numpy, *ours)
    assert_alike(found, expected, ulps)
    for own, their in zip(_leaves(ours), _leaves(theirs), strict=True):
        if isinstance(their, numpy.ndarray):
            assert_alike(own, their, ulps)
    assert _aliasing(plait.numpy, found, ours) == _aliasing(numpy, expected, theirs)
