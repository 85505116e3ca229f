"""NumPy's functions and dtypes, on plait's devices: `import plait.numpy as np`.

Operations are recorded and run fused, and have gradients, as plait's own do.
"""

import importlib as _importlib
import sys as _sys
from typing import Any as _Any

import numpy as _numpy

from .. import __array_api_version__ as __array_api_version__
from .. import _arrays
from . import _methods
from . import emath as emath
from . import fft as fft
from . import lib as lib
from . import linalg as linalg
from . import random as random
from . import special as special
from ._array import *  # noqa: F403
from ._assembly import *  # noqa: F403
from ._calculus import *  # noqa: F403
from ._conversion import *  # noqa: F403
from ._creation import *  # noqa: F403
from ._dtypes import *  # noqa: F403
from ._elementwise import *  # noqa: F403
from ._files import *  # noqa: F403
from ._from_numpy import *  # noqa: F403
from ._functional import *  # noqa: F403
from ._grids import *  # noqa: F403
from ._histograms import *  # noqa: F403
from ._indexing import *  # noqa: F403
from ._iteration import *  # noqa: F403
from ._memory import *  # noqa: F403
from ._nans import *  # noqa: F403
from ._nditer import *  # noqa: F403
from ._padding import *  # noqa: F403
from ._polynomials import *  # noqa: F403
from ._positions import *  # noqa: F403
from ._products import *  # noqa: F403
from ._quantiles import *  # noqa: F403
from ._ranges import *  # noqa: F403
from ._reductions import *  # noqa: F403
from ._sets import *  # noqa: F403
from ._settings import *  # noqa: F403
from ._signals import *  # noqa: F403
from ._sorting import *  # noqa: F403
from ._statistics import *  # noqa: F403
from ._tables import *  # noqa: F403
from ._ufunc import *  # noqa: F403
from ._ufuncs import *  # noqa: F403
from ._views import *  # noqa: F403

__version__ = _numpy.__version__
"""That of the NumPy whose dtypes and rules these are."""

_names = globals()["__all__"] = [name for name in globals() if not name.startswith("_")]
for _value in map(globals().get, _names):
    # Pickles and messages name these by their public home.
    if str(getattr(_value, "__module__", "")).startswith(f"{__name__}._"):
        _value.__module__ = __name__

_methods.borrow_functions()
_arrays.install_shortcuts(_sys.modules[__name__])


def __getattr__(name: str) -> _Any:
    if name in ("polynomial", "testing", "typing"):
        return _importlib.import_module(f"{__name__}.{name}")
    if name in _numpy.__all__:
        raise AttributeError(
            f"plait.numpy has no {name}, since it has plain arrays of numbers only; import numpy "
            f"itself for numpy.{name}"
        )
    raise AttributeError(f"module 'plait.numpy' has no attribute {name!r}")
