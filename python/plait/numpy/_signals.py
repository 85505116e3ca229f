"""Convolution of vectors, and window functions."""

from __future__ import annotations

import math
from typing import Any

import numpy

from .. import _core, _nn
from .. import numpy as np
from ._arguments import ArrayLike
from ._array import ndarray
from ._conversion import arrays_of, asarray, promoted

__all__ = ["bartlett", "blackman", "convolve", "correlate", "hamming", "hanning", "kaiser"]

_MODES = ("valid", "same", "full")


def _vectors(name: str, a: ArrayLike, v: ArrayLike, least_axes: int) -> list[ndarray]:
    both = promoted(*arrays_of(a, v))
    if not all(least_axes <= x.ndim <= 1 for x in both):
        raise ValueError(f"{name}: shapes {both[0].shape} and {both[1].shape} are not of vectors")
    for which, x in zip("av", both, strict=True):
        if x.size == 0:
            raise ValueError(f"{name}: {which} cannot be empty")
    return [x.reshape(-1) for x in both]


def _slid(name: str, signal: ndarray, taps: ndarray, mode: Any) -> ndarray:
    """The sums of products as the taps, which are no more than the signal, move along it."""
    if not isinstance(mode, str | int):
        raise TypeError(f"{name}: mode must be a string, not {type(mode).__name__}")
    mode = dict(enumerate(_MODES)).get(mode, mode)  # type: ignore[arg-type]
    if mode not in _MODES:
        raise ValueError(f"{name}: mode must be one of {_MODES}, not {mode!r}")
    padding = {"valid": 0, "same": len(taps) // 2, "full": len(taps) - 1}[mode]
    if padding > 0 and taps.dtype.kind in "fc" and not np.isfinite(taps).all():
        return _slid_apart(name, signal, taps, mode, padding)
    sums = _nn.conv1d(signal.reshape(1, 1, -1), taps.reshape(1, 1, -1), padding=padding)
    return asarray(_core.reshape(sums, -1)[: len(signal) if mode == "same" else None], copy=True)


def _slid_apart(name: str, signal: ndarray, taps: ndarray, mode: str, padding: int) -> ndarray:
    """Taps that are not finite go one by one, since they would make NaN of the padding."""
    is_finite = np.isfinite(taps)
    sums = _slid(name, signal, np.where(is_finite, taps, 0), mode)
    for tap in np.flatnonzero(~is_finite).tolist():
        sums += np.pad(signal * taps[tap], padding)[tap : tap + len(sums)]
    return sums


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> ndarray:
    """The linear convolution of two vectors: all of it, its middle, or where they overlap whole."""
    signal, taps = sorted(_vectors("convolve", a, v, 0), key=len, reverse=True)
    return _slid("convolve", signal, taps[::-1], mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> ndarray:
    """For each lag k, the sum of `a[n + k] * conj(v[n])`."""
    first, second = _vectors("correlate", a, v, 1)
    if len(first) >= len(second):
        return _slid("correlate", first, second.conj(), mode)
    return asarray(_slid("correlate", second.conj(), first, mode)[::-1], copy=True)


def _places(count: Any) -> ndarray:
    """Evenly from -1 to 1, and exactly symmetric. A sole one is at 0."""
    count = float(count)
    twice = np.arange(1 - count, count if count >= 1 else 1 - count, 2, dtype=numpy.float64)
    return asarray(twice / (count - 1 or 1))


def bartlett(M: Any) -> ndarray:
    """A triangular window of `M` points."""
    return asarray(1 - abs(_places(M)))


def hanning(M: Any) -> ndarray:
    """A window of `M` points: a cosine that is raised so that its ends are 0."""
    return asarray(0.5 + 0.5 * np.cos(math.pi * _places(M)))


def hamming(M: Any) -> ndarray:
    """A window of `M` points: a cosine that is raised so that its ends are 0.08."""
    return asarray(0.54 + 0.46 * np.cos(math.pi * _places(M)))


def blackman(M: Any) -> ndarray:
    """A window of `M` points, from a constant and two cosines."""
    angles = math.pi * _places(M)
    return asarray(0.5 * np.cos(angles) + (0.42 + 0.08 * np.cos(2 * angles)))


def kaiser(M: Any, beta: ArrayLike) -> ndarray:
    """A window of `M` points from the Bessel function `i0`, which narrows as `beta` grows."""
    places, shape = promoted(_places(M), beta)
    return asarray(np.i0(shape * np.sqrt(1 - places * places)) / np.i0(shape))
