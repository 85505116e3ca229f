"""Linear algebra on the last two axes, as `numpy.linalg` has it; the other axes are a batch.

The factorisations are those of `plait.linalg`, and run on the devices that it names.
"""

from numpy.linalg import LinAlgError as LinAlgError

from ._factorisations import *  # noqa: F403
from ._norms import *  # noqa: F403
from ._products import *  # noqa: F403
from ._systems import *  # noqa: F403

globals()["__all__"] = [name for name in globals() if not name.startswith("_")]
