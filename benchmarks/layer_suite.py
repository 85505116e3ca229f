"""Single layers, whose time is that of a product and what fuses with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from program_libraries import Array, Library
from program_suite import NOISE, Draw, Step, draw_for_inference, gradients, inference


def square_product(f: Library) -> Step:
    draw, side = draw_for_inference(f), 4096 if f.on_gpu else 1024
    return inference(f, lambda a, b: a @ b, draw(side, side), draw.weight(side, side))


def gelu_layer(f: Library) -> Step:
    draw, rows = draw_for_inference(f), 8192 if f.on_gpu else 512
    w, bias = draw(768, 3072, scale=0.04), draw.bias(3072)
    return inference(f, lambda x: f.gelu(x @ w + bias), draw(rows, 768))


def gated_layer(f: Library) -> Step:
    draw = draw_for_inference(f)
    rows, width = (2048, 2048) if f.on_gpu else (256, 576)
    gate, up = (draw(width, 4 * width, scale=width**-0.5) for _ in range(2))
    return inference(f, lambda x: f.silu(x @ gate) * (x @ up), draw(rows, width))


def int4_product(f: Library) -> Step:
    """Eight rows by weights that lie two to a byte, with a scale for each 32."""
    draw, side = draw_for_inference(f), 8192 if f.on_gpu else 4096
    blocks = (side, side // 32)
    packed = f.upload(np.resize(NOISE.view(np.uint8), (*blocks, 16)), "uint8")

    def product(x: Array, packed: Array, scales: Array) -> Array:
        weights = f.cast(f.xp.concat([packed & 15, packed >> 4], axis=-1), draw.dtype) - 8
        return f.nn.linear(x, (weights * scales).reshape(side, side))

    return inference(f, product, draw(8, side), packed, draw(*blocks, 1, scale=1e-3, shift=1e-2))


def pooling_backward(f: Library) -> Step:
    """A maximum over overlapping windows, and its gradient."""
    draw, batch = Draw(f), 64 if f.on_gpu else 8
    x, seed = draw(batch, 64, 112, 112), draw(batch, 64, 56, 56)
    return gradients(f, lambda x: f.nn.max_pool2d(x, 3, 2, 1), [x], seed)


def module_step(
    f: Library, name: str, trains: bool, shape: tuple[int, ...], *sizes: Any, **options: Any
) -> Step:
    """One of the library's own modules: its output, or else the gradients of that."""
    draw, layer = Draw(f), getattr(f.xp.nn, name)(*sizes, **options).to(f.device).train(trains)
    layer.load_state_dict(
        {key: draw.weight(*x.shape) for key, x in sorted(layer.state_dict().items())}
    )

    def output(x: Array, *_: Array) -> Array:
        y = layer(x)
        return y[0] if isinstance(y, tuple) else y

    if not trains:
        return inference(f, output, draw(*shape))
    return gradients(f, output, [draw(*shape), *layer.parameters()], draw(*shape))


def recurrent_layer(name: str, trains: bool, f: Library) -> Step:
    """100 steps."""
    batch, width = (64, 512) if f.on_gpu else (32, 256)
    return module_step(f, name, trains, (100, batch, width), width, width)


def encoder_layer(trains: bool, f: Library) -> Step:
    shape = (32, 512, 768) if f.on_gpu else (4, 256, 256)
    width = shape[-1]
    sizes = width, width // 64, 4 * width
    return module_step(
        f, "TransformerEncoderLayer", trains, shape, *sizes, dropout=0.0, batch_first=True
    )


LAYERS: dict[str, Callable[[Library], Step]] = {
    layer.__name__: layer
    for layer in [square_product, gelu_layer, gated_layer, int4_product, pooling_backward]
} | {
    "lstm_layer": partial(recurrent_layer, "LSTM", False),
    "lstm_backward": partial(recurrent_layer, "LSTM", True),
    "gru_layer": partial(recurrent_layer, "GRU", False),
    "gru_backward": partial(recurrent_layer, "GRU", True),
    "encoder_layer": partial(encoder_layer, False),
    "encoder_backward": partial(encoder_layer, True),
}
