"""Layers, losses and optimizers. Parameters have PyTorch's names and layouts."""

from .._nn import *  # noqa: F403
from . import init as init
from ._checkpoints import *  # noqa: F403
from ._functional import *  # noqa: F403
from ._layers import *  # noqa: F403
from ._module import *  # noqa: F403
from ._optimizer import *  # noqa: F403
from ._optimizers import *  # noqa: F403
from ._schedules import *  # noqa: F403
