"""plait and PyTorch behind the same calls, for the whole programs."""

import contextlib
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import peers
from peers import Function

import plait

Array = Any


class Library(ABC):
    """`xp` and `nn` have the functions that both libraries name alike."""

    name: str
    device: str
    on_gpu: bool
    xp: Any
    nn: Any
    silu: Function
    gelu: Function
    permute: Function
    top_k: Function

    @abstractmethod
    def upload(self, array: Any, dtype: str) -> Array: ...

    @abstractmethod
    def download(self, x: Array) -> Any:
        """As float32."""

    @abstractmethod
    def cast(self, x: Array, dtype: str) -> Array: ...

    @abstractmethod
    def attention(self, q: Array, k: Array, v: Array) -> Array:
        """Causal. Several heads of `q` may share one of `k` and `v`."""

    @abstractmethod
    def mixed_precision(self) -> contextlib.AbstractContextManager[Any]:
        """bfloat16 on a GPU, and nothing on a CPU."""

    @abstractmethod
    def adamw(self, weights: list[Array], rate: float) -> Any: ...

    @abstractmethod
    def wait(self, *results: Array) -> None: ...

    @abstractmethod
    def release_memory(self) -> None: ...

    def for_convolution(self, x: Array) -> Array:
        return x

    def compiled(self, function: Function) -> Function:
        return function

    def replayed(self, step: Function) -> Function:
        return step


class Plait(Library):
    def __init__(self, device: str) -> None:
        plait.set_default_device(device)
        self.name, self.device, self.on_gpu = "plait", device, device != "cpu"
        self.xp, self.nn = plait, plait.nn
        self.silu, self.gelu = plait.silu, plait.gelu
        self.permute, self.top_k = plait.permute_dims, plait.top_k

    def upload(self, array: Any, dtype: str) -> Array:
        x = plait.asarray(array, dtype)
        plait.synchronize(x)
        return x

    def download(self, x: Array) -> Any:
        return np.asarray(x.detach().astype("float32"))

    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype)

    def attention(self, q: Array, k: Array, v: Array) -> Array:
        return self.nn.attention(q, k, v, causal=True)

    def mixed_precision(self) -> contextlib.AbstractContextManager[Any]:
        return plait.autocast() if self.on_gpu else contextlib.nullcontext()

    def adamw(self, weights: list[Array], rate: float) -> Any:
        return self.nn.AdamW(weights, rate)

    def wait(self, *results: Array) -> None:
        plait.eval(*results)
        plait.synchronize()

    def release_memory(self) -> None:
        plait.release_cached_memory(self.device)


class Torch(Library):
    def __init__(self, device: str, mode: str) -> None:
        torch = peers.tuned_torch()
        self.name, self.device, self.on_gpu = mode, peers.torch_device(device), device != "cpu"
        self.xp, self.nn = torch, torch.nn.functional
        self.silu, self.gelu = self.nn.silu, self.nn.gelu
        self.permute, self.top_k = torch.permute, torch.topk

    def upload(self, array: Any, dtype: str) -> Array:
        return self.xp.tensor(array, device=self.device, dtype=getattr(self.xp, dtype))

    def download(self, x: Array) -> Any:
        return x.detach().float().cpu().numpy()

    def cast(self, x: Array, dtype: str) -> Array:
        return x.to(getattr(self.xp, dtype))

    def attention(self, q: Array, k: Array, v: Array) -> Array:
        # PyTorch's mask begins at the first key, so it would hide the cache from a lone query.
        return self.nn.scaled_dot_product_attention(
            q, k, v, is_causal=q.shape[-2] > 1, enable_gqa=q.shape[1] != k.shape[1]
        )

    def mixed_precision(self) -> contextlib.AbstractContextManager[Any]:
        scope: contextlib.AbstractContextManager[Any] = self.xp.autocast(
            self.device, self.xp.bfloat16, enabled=self.on_gpu
        )
        return scope

    def adamw(self, weights: list[Array], rate: float) -> Any:
        return peers.adamw_for(self.name, weights, rate)

    def wait(self, *results: Array) -> None:
        if self.on_gpu:
            self.xp.cuda.synchronize()

    def release_memory(self) -> None:
        self.xp.compiler.reset()
        if self.on_gpu:
            self.xp.cuda.empty_cache()

    def for_convolution(self, x: Array) -> Array:
        return peers.channels_last(x)

    def compiled(self, function: Function) -> Function:
        return peers.compiled_for(self.name, function, dynamic=False)

    def replayed(self, step: Function) -> Function:
        return peers.replayed_for(self.name, step)
