"""Fourier transforms, in O(n log n) at any length, on every device, with derivatives."""

from ._fft import *  # noqa: F403
