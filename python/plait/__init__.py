"""Tensors that fuse by themselves, on any device.

The functions are those of the Array API standard, so `import plait as xp` works under code that
is written to it. Operations are recorded, and run fused once a value is needed.
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _collation, _core
from . import distributed as distributed
from . import fft as fft
from . import linalg as linalg
from . import nn as nn
from . import random as random
from . import webgpu as webgpu
from ._autograd import *  # noqa: F403
from ._core import *  # noqa: F403
from ._core import Tensor
from ._einsum import einsum as einsum
from ._einsum import einsum_path as einsum_path
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._profiling import *  # noqa: F403
from ._results import top_k as top_k
from ._results import unique_all as unique_all
from ._results import unique_counts as unique_counts
from ._results import unique_inverse as unique_inverse
from ._scopes import DeviceScope as DeviceScope
from ._scopes import FloatScope as FloatScope
from ._spellings import *  # noqa: F403
from ._transforms import *  # noqa: F403

__version__: str = vars(_core)["__version__"]
__array_api_version__: str = vars(_core)["__array_api_version__"]
newaxis = None

# Pickles and messages name these by their public home.
for _type in (
    Tensor,
    _core.dtype,
    _core.Device,
    _core.Generator,
    _core.Place,
    _core.Plan,
    _core.ProfileRow,
    _core.Quantized,
    _core.TensorFile,
    _core.AxisError,
    _core.DeviceError,
):
    _type.__module__ = __name__


_collation.install()


def _unpickle(data: bytearray, dtype: str, shape: tuple[int, ...], device: str) -> Tensor:
    """Saved pickles call this, so its name and its arguments must stay as they are."""
    is_present = device == "cpu" or _core.Device(device) in _core.devices()
    return _core._from_bytes(data, dtype, shape, device if is_present else "cpu")


def _unpickle_trained(x: Tensor, requires_grad: object, is_parameter: object) -> Tensor:
    """The same holds for this."""
    return (nn.Parameter(x, False) if is_parameter else x).requires_grad_(requires_grad is True)
