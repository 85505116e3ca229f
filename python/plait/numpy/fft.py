"""Discrete Fourier transforms, as `numpy.fft` has them, on every device and with gradients."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _core, _fft
from .. import numpy as np
from ._arguments import ArrayLike, DeviceLike, Result
from ._array import ndarray
from ._conversion import asarray, deliver, device_of
from ._layout import extent_of

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

Integers = Sequence[int] | None
Norm = str | None


def _transformed(name: str, a: ArrayLike, lengths: Any, axes: Any, norm: Norm, out: Any) -> Result:
    """By the function of that name in `plait.fft`."""
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"{name}: `norm` must be 'backward', 'ortho' or 'forward', not {norm!r}")
    x = asarray(a)
    value = getattr(_fft, name)(x if x.dtype.kind in "fc" else x.astype(float), lengths, axes, norm)
    if x.dtype == numpy.float16 and asarray(value).dtype.kind == "f" and numpy.size(axes) == 1:
        value = _core.astype(value, _core.float16)
    return deliver(name, value, out)


def _along_one(name: str, a: ArrayLike, n: int | None, axis: int, norm: Norm, out: Any) -> Result:
    length = None if n is None else extent_of(n)
    return _transformed(name, a, length, extent_of(axis), norm, out)


def _along_several(
    stem: str, a: ArrayLike, s: Integers, axes: Integers, norm: Norm, out: Any
) -> Result:
    x, name = asarray(a), f"{stem}n"
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    axes = [normalize_axis_index(axis, x.ndim) for axis in axes]
    given = [None] * len(axes) if s is None else list(s)
    if len(given) != len(axes):
        raise ValueError(f"{name}: the lengths {s} do not pair with the axes {axes}")
    lengths = [
        x.shape[axis] if n in (None, -1) else extent_of(n)
        for axis, n in zip(axes, given, strict=True)
    ]
    if stem == "irfft" and given[-1] is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if not axes and stem != "rfft":
        return deliver(name, x, out)
    if len(set(axes)) == len(axes) > 0:
        return _transformed(name, x, lengths, axes, norm, out)

    # An axis that is named twice is transformed twice. Real numbers come first or last.
    steps = [(stem.replace("r", ""), n, axis) for n, axis in zip(lengths, axes, strict=True)]
    steps[-1] = stem, lengths[-1], axes[-1]
    for step, n, axis in steps if stem == "irfft" else reversed(steps):
        x = _transformed(step, x, n, axis, norm, None)
    return deliver(name, x, out)


def fft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None
) -> Result:
    """The Fourier transform along an axis, which is first cut or padded to `n`."""
    return _along_one("fft", a, n, axis, norm, out)


def ifft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None
) -> Result:
    """The inverse of `fft`."""
    return _along_one("ifft", a, n, axis, norm, out)


def rfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None
) -> Result:
    """The first n // 2 + 1 terms of the transform of real numbers."""
    return _along_one("rfft", a, n, axis, norm, out)


def irfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None
) -> Result:
    """The `n` real numbers that have these terms. By default `n` is even."""
    return _along_one("irfft", a, n, axis, norm, out)


def hfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None
) -> Result:
    """The real spectrum of a Hermitian signal, from its first half."""
    return _along_one("hfft", a, n, axis, norm, out)


def ihfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None
) -> Result:
    """The inverse of `hfft`."""
    return _along_one("ihfft", a, n, axis, norm, out)


def fftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Any = None
) -> Result:
    """The Fourier transform along several axes, which are first cut or padded to `s`."""
    return _along_several("fft", a, s, axes, norm, out)


def ifftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Any = None
) -> Result:
    """The inverse of `fftn`."""
    return _along_several("ifft", a, s, axes, norm, out)


def rfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Any = None
) -> Result:
    """The transform of real numbers along several axes, of which the last is halved."""
    return _along_several("rfft", a, s, axes, norm, out)


def irfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Any = None
) -> Result:
    """The real numbers, of lengths `s`, that have this transform."""
    return _along_several("irfft", a, s, axes, norm, out)


def fft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Any = None
) -> Result:
    """`fftn`, by default along the last two axes."""
    return fftn(a, s, axes, norm, out)


def ifft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Any = None
) -> Result:
    """`ifftn`, by default along the last two axes."""
    return ifftn(a, s, axes, norm, out)


def rfft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Any = None
) -> Result:
    """`rfftn`, by default along the last two axes."""
    return rfftn(a, s, axes, norm, out)


def irfft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Any = None
) -> Result:
    """`irfftn`, by default along the last two axes."""
    return irfftn(a, s, axes, norm, out)


def _spacing(name: str, n: int, d: ArrayLike) -> Any:
    """Between one frequency and the next."""
    if not isinstance(n, numbers.Integral) or n < 0:
        raise ValueError(f"{name}: n should be an integer that is not negative, not {n!r}")
    return 1.0 / (n * d)


def fftfreq(n: int, d: ArrayLike = 1.0, device: DeviceLike = None) -> ndarray:
    """The frequency of each term of `fft`, for `n` samples that are `d` apart."""
    spacing = _spacing("fftfreq", n, d)
    k = np.arange(n, device=device or device_of(d))
    frequencies: ndarray = np.where(2 * k < n, k, k - n) * spacing
    return frequencies


def rfftfreq(n: int, d: ArrayLike = 1.0, device: DeviceLike = None) -> ndarray:
    """The frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    spacing = _spacing("rfftfreq", n, d)
    frequencies: ndarray = np.arange(n // 2 + 1, device=device or device_of(d)) * spacing
    return frequencies


def _shifted(a: ArrayLike, axes: Any, direction: int) -> ndarray:
    x = asarray(a)
    axes = normalize_axis_tuple(
        range(x.ndim) if axes is None else axes, x.ndim, allow_duplicate=True
    )
    return np.roll(x, [x.shape[axis] // 2 * direction for axis in axes], axes)


def fftshift(x: ArrayLike, axes: int | Integers = None) -> ndarray:
    """Moves the term of frequency zero to the middle of each axis."""
    return _shifted(x, axes, 1)


def ifftshift(x: ArrayLike, axes: int | Integers = None) -> ndarray:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1)
