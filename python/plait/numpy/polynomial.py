"""`numpy.polynomial` itself. It computes on the host, with copies, and gives NumPy's arrays."""

import sys

import numpy.polynomial
from numpy.polynomial import *  # noqa: F403

__all__ = list(numpy.polynomial.__all__)

# For imports such as `from plait.numpy.polynomial.legendre import leggauss`.
for _name in ("chebyshev", "hermite", "hermite_e", "laguerre", "legendre", "polynomial"):
    sys.modules[f"{__name__}.{_name}"] = getattr(numpy.polynomial, _name)
