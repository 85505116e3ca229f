"""The libraries in the race, each behind the same few calls."""

import os
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import peers
from peers import Function

import plait


@dataclass
class Contender:
    name: str
    upload: Function  # From a NumPy array.
    prepare: Function  # From a formula to a function of arrays.
    wait: Function  # For a tuple of results.
    download: Function = np.asarray
    replayed: Function = lambda call: call  # From a function of no arguments to a faster one.


def with_numpy(device: str) -> list[Contender]:
    if device != "cpu":
        return []
    return [Contender("NumPy", np.asarray, lambda f: partial(f, np), lambda results: None)]


def with_torch(device: str) -> list[Contender]:
    torch, device = peers.tuned_torch(), peers.torch_device(device)
    # Its `max` and `min` give positions too, which the others are spared.
    names = ["exp", "log", "sqrt", "tanh", "where", "sum", "mean"]
    xp = SimpleNamespace(max=torch.amax, min=torch.amin, **{n: getattr(torch, n) for n in names})

    def contender(mode: str) -> Contender:
        return Contender(
            mode,
            lambda array: torch.from_numpy(array).to(device),
            lambda f: partial(peers.compiled_for(mode, f, dynamic=False), xp),
            lambda results: None if device == "cpu" else torch.cuda.synchronize(),
            lambda tensor: tensor.cpu().numpy(),
            partial(peers.replayed_for, mode),
        )

    return [contender(mode) for mode in peers.torch_modes(device)]


def with_jax(device: str) -> list[Contender]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    place = jax.devices("cpu" if device == "cpu" else "gpu")[0]
    upload = partial(jax.device_put, device=place)
    return [
        Contender(
            "jax.jit", upload, lambda f: jax.jit(partial(f, jax.numpy)), jax.block_until_ready
        )
    ]


def installed(devices: list[str]) -> list[Contender]:
    """plait on each device, and then each peer that is there. A GPU's peers go through CUDA."""
    device = devices[0]
    found = [
        Contender(
            f"plait {each}" if len(devices) > 1 else "plait",
            partial(plait.asarray, device=each),
            lambda f: partial(f, plait),
            lambda results: plait.synchronize(*results),
        )
        for each in devices
    ]
    for module, make in [("numpy", with_numpy), ("torch", with_torch), ("jax", with_jax)]:
        if peers.is_installed(module):
            found += make(device)
    return found
