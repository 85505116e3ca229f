"""Layers, losses and optimizers. Parameters have PyTorch's names and layouts."""

from .._nn import *  # noqa: F403
from . import init as init
from ._checkpoints import load_checkpoint as load_checkpoint
from ._checkpoints import save_checkpoint as save_checkpoint
from ._layers import *  # noqa: F403
from ._module import Module as Module
from ._module import Sequential as Sequential
from ._optimizers import *  # noqa: F403
