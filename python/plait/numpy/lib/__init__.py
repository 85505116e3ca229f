"""The parts of `numpy.lib` that work on arrays of numbers."""

import sys

from numpy.lib import NumpyVersion as NumpyVersion

from .. import emath as scimath
from . import array_utils, stride_tricks

__all__ = ["NumpyVersion", "array_utils", "scimath", "stride_tricks"]

sys.modules[f"{__name__}.scimath"] = scimath
