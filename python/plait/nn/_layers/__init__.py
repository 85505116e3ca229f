"""Modules for nn's functions, with PyTorch's arguments, parameter names and initial values."""

from ._activations import *  # noqa: F403
from ._attention import *  # noqa: F403
from ._containers import *  # noqa: F403
from ._convolution import *  # noqa: F403
from ._dense import *  # noqa: F403
from ._losses import *  # noqa: F403
from ._norms import *  # noqa: F403
from ._recurrent import *  # noqa: F403
from ._spatial import *  # noqa: F403
from ._transformer import *  # noqa: F403
