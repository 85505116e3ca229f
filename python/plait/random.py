"""Random numbers. A seed gives the same stream on every device, and draws fuse with what follows.

The functions here draw from one shared generator, and take what its methods take. `plait.nn`
draws its weights and its dropout from it too. In a forked process, such as a data loader's worker,
it has a stream of its own, which a seed given before the fork still determines.
"""

import os
from typing import Any

from ._core import Generator as Generator
from ._core import Tensor, _default_generator, _seed


def default_rng(seed: int | None = None) -> Generator:
    """A new generator. Without a seed it gets one from the operating system."""
    return Generator(int.from_bytes(os.urandom(8)) if seed is None else seed)


_shared = _default_generator()


def seed(seed: int | None = None) -> None:
    """Starts the shared generator afresh."""
    _seed(default_rng(seed).seed)


def random(*args: Any, **kwargs: Any) -> Tensor:
    """Floats from [0, 1): `random(size)`."""
    return _shared.random(*args, **kwargs)


def uniform(*args: Any, **kwargs: Any) -> Tensor:
    """Floats from [low, high): `uniform(low, high, size)`."""
    return _shared.uniform(*args, **kwargs)


def standard_normal(*args: Any, **kwargs: Any) -> Tensor:
    """`normal` with a mean of 0 and a deviation of 1: `standard_normal(size)`."""
    return _shared.standard_normal(*args, **kwargs)


def normal(*args: Any, **kwargs: Any) -> Tensor:
    """Normally distributed floats: `normal(loc, scale, size)`."""
    return _shared.normal(*args, **kwargs)


def integers(*args: Any, **kwargs: Any) -> Tensor:
    """Integers from [low, high): `integers(low, high, size)`."""
    return _shared.integers(*args, **kwargs)


def permutation(*args: Any, **kwargs: Any) -> Tensor:
    """The numbers up to a count, or the rows of a tensor, in a random order: `permutation(x)`."""
    return _shared.permutation(*args, **kwargs)
