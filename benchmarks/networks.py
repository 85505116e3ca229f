"""Three real networks, written once for plait and PyTorch, with random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Function = Callable[..., Any]
Weights = dict[str, Any]


@dataclass
class Library:
    """Each library's own best function for each job."""

    linear: Function
    embedding: Function
    layer_norm: Function
    gelu: Function
    relu: Function
    attention: Function  # Causal.
    conv2d: Function
    batch_norm: Function
    max_pool2d: Function
    cross_entropy: Function
    permute: Function


def random_weights(shapes: dict[str, tuple[int, ...]]) -> Weights:
    """Scales and variances start near one, and the rest keep the activations' size."""
    random = np.random.default_rng(0)
    weights = {}
    for name, shape in shapes.items():
        noise = random.standard_normal(shape, np.float32)
        noise *= np.float32(0.1 if len(shape) == 1 else np.prod(shape[1:]) ** -0.5)
        weights[name] = noise + 1 if name.endswith(("scale", "variance")) else noise
    return weights


@dataclass
class Transformer:
    """GPT-2's architecture."""

    layers: int
    width: int
    heads: int
    context: int
    vocabulary: int

    def weights(self) -> Weights:
        width = self.width
        shapes: dict[str, tuple[int, ...]] = {
            "words": (self.vocabulary, width),
            "places": (self.context, width),
            "last.scale": (width,),
            "last.shift": (width,),
        }
        sizes = {"qkv": (3, 1), "out": (1, 1), "up": (4, 1), "down": (1, 4)}
        for i in range(self.layers):
            for name, (rows, columns) in sizes.items():
                shapes[f"{i}.{name}.weight"] = (rows * width, columns * width)
                shapes[f"{i}.{name}.bias"] = (rows * width,)
            for name in ("first.scale", "first.shift", "second.scale", "second.shift"):
                shapes[f"{i}.{name}"] = (width,)
        return random_weights(shapes)

    def logits(self, f: Library, w: Weights, tokens: Any, cache: Any = None, start: int = 0) -> Any:
        batch, length = tokens.shape
        end = start + length

        def dense(x: Any, name: str) -> Any:
            return f.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

        def norm(x: Any, name: str) -> Any:
            return f.layer_norm(x, (self.width,), w[f"{name}.scale"], w[f"{name}.shift"])

        def attend(x: Any, i: int) -> Any:
            packed = dense(x, f"{i}.qkv").reshape(batch, length, 3, self.heads, -1)
            parts = f.permute(packed, (2, 0, 3, 1, 4))
            if cache is None:
                mixed = f.attention(*parts)
            else:
                cache[i][..., start:end, :] = parts[1:]
                mixed = f.attention(parts[0], *cache[i][..., :end, :])
            return dense(f.permute(mixed, (0, 2, 1, 3)).reshape(x.shape), f"{i}.out")

        x = f.embedding(tokens, w["words"]) + w["places"][start:end]
        for i in range(self.layers):
            x = x + attend(norm(x, f"{i}.first"), i)
            x = x + dense(f.gelu(dense(norm(x, f"{i}.second"), f"{i}.up")), f"{i}.down")
        return f.linear(norm(x, "last"), w["words"])

    def loss(self, f: Library, w: Weights, tokens: Any) -> Any:
        logits = self.logits(f, w, tokens[:, :-1])
        return f.cross_entropy(logits.reshape(-1, self.vocabulary), tokens[:, 1:].reshape(-1))


GPT2 = Transformer(layers=12, width=768, heads=12, context=1024, vocabulary=50257)
SMALL = Transformer(layers=6, width=384, heads=6, context=256, vocabulary=256)

# Of each block of ResNet-18: channels in, channels out, stride.
BLOCKS = [(64, 64, 1), (64, 64, 1)] + [
    block for wide in (128, 256, 512) for block in ((wide // 2, wide, 2), (wide, wide, 1))
]


def resnet_weights() -> Weights:
    kernels = {"stem": (64, 3, 7, 7)}
    for i, (before, after, stride) in enumerate(BLOCKS):
        kernels |= {f"{i}.a": (after, before, 3, 3), f"{i}.b": (after, after, 3, 3)}
        if stride > 1:
            kernels[f"{i}.skip"] = (after, before, 1, 1)
    shapes: dict[str, tuple[int, ...]] = {"head": (1000, 512), "head.bias": (1000,)}
    for name, shape in kernels.items():
        shapes[name] = shape
        shapes |= {f"{name}.{part}": shape[:1] for part in ("mean", "variance", "scale", "shift")}
    return random_weights(shapes)


def resnet(f: Library, w: Weights, frame: Any) -> Any:
    """Of a frame of bytes, (height, width, colours)."""

    def conv(x: Any, name: str, stride: int = 1) -> Any:
        x = f.conv2d(x, w[name], None, stride, w[name].shape[-1] // 2)
        parts = ("mean", "variance", "scale", "shift")
        return f.batch_norm(x, *(w[f"{name}.{part}"] for part in parts))

    x = (f.permute(frame, (2, 0, 1))[None] / 255 - 0.45) / 0.225
    x = f.max_pool2d(f.relu(conv(x, "stem", 2)), 3, 2, 1)
    for i, (_, _, stride) in enumerate(BLOCKS):
        skip = conv(x, f"{i}.skip", stride) if stride > 1 else x
        x = f.relu(conv(f.relu(conv(x, f"{i}.a", stride)), f"{i}.b") + skip)
    return f.linear(x.mean((2, 3)), w["head"], w["head.bias"])
