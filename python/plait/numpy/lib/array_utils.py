"""Checks of axes. They touch no array, and so are NumPy's own."""

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

__all__ = ["normalize_axis_index", "normalize_axis_tuple"]
