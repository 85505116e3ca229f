"""Views with any strides."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_tuple

from ... import _arrays
from ... import numpy as np
from .._arguments import ArrayLike, refuse
from .._layout import as_view

if TYPE_CHECKING:
    from .._array import ndarray

__all__ = ["as_strided", "sliding_window_view"]


def as_strided(
    x: ArrayLike,
    shape: Iterable[int] | None = None,
    strides: Iterable[int] | None = None,
    subok: bool = False,
    writeable: bool = True,
    *,
    check_bounds: bool | None = None,
) -> ndarray:
    """A view with a shape, and strides in bytes. It is read-only if its elements may overlap.

    Its bounds are always checked.
    """
    # The strides are meant for the memory as it is, which a copy would lay out afresh.
    source = np.asarray(x, copy=False if isinstance(x, numpy.ndarray) else None)
    extents = source.shape if shape is None else tuple(shape)
    if strides is not None:
        steps = [operator.index(stride) for stride in strides]
    elif not source.flags.c_contiguous:
        steps = list(source.strides)
    else:
        steps = [source.itemsize * math.prod(extents[i + 1 :]) for i in range(len(extents))]
    unit = _arrays.placement(source)[3]
    if any(step % unit and n > 1 for step, n in zip(steps, extents, strict=False)):
        refuse("as_strided", "strides that split an element", f"use multiples of {unit}")
    elements = [step // unit for step in steps]
    view = as_view(_arrays.strided(source, extents, elements), source)
    if not writeable:
        view.setflags(write=False)
    return view


def sliding_window_view(
    x: ArrayLike,
    window_shape: Any,
    axis: Any = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> ndarray:
    """A view of every window of a shape, with the window's axes last."""
    source, window = np.asarray(x), numpy.broadcast_shapes(window_shape)
    every = range(source.ndim)
    axes = every if axis is None else normalize_axis_tuple(axis, source.ndim, allow_duplicate=True)
    if len(axes) != len(window):
        raise ValueError(f"sliding_window_view: window {window} does not fit {len(axes)} axes")
    places, strides = list(source.shape), source.strides
    for along, width in zip(axes, window, strict=True):
        if width > places[along]:
            raise ValueError(f"sliding_window_view: window {window} exceeds shape {source.shape}")
        places[along] += 1 - width
    strides += tuple(strides[along] for along in axes)
    view = as_strided(source, (*places, *window), strides, writeable=writeable)
    if writeable and source.flags.writeable and not view.flags.writeable:
        refuse("sliding_window_view", "writes to windows that overlap", "write to slices of `x`")
    return view
