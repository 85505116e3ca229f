"""Fourteen whole programs, each written once for plait and PyTorch.

A program takes a library and gives a step: a function that does one unit of work. A GPU gets
larger sizes, and networks run on it in bfloat16.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from peers import Function
from program_libraries import Array, Library

Step = Callable[[], Any]

NOISE = np.random.default_rng(0).standard_normal(3_000_017, np.float32)


class Draw:
    """The same numbers for every library, cheaply: a long run of noise, repeated."""

    def __init__(self, f: Library, dtype: str = "float32") -> None:
        self.f, self.dtype, self.offset = f, dtype, 0

    def __call__(self, *shape: int, scale: float = 1, shift: float = 0) -> Array:
        self.offset = (self.offset + 700_001) % NOISE.size
        values = np.roll(NOISE, self.offset) * scale + shift
        return self.f.upload(np.resize(values, shape), self.dtype)

    def weight(self, *shape: int) -> Array:
        return self(*shape, scale=math.prod(shape[1:]) ** -0.5)

    def kernel(self, outputs: int, inputs: int, side: int) -> Array:
        return self.f.for_convolution(self.weight(outputs, inputs, side, side))

    def gain(self, size: int) -> Array:
        return self(size, scale=0.05, shift=1)

    def bias(self, size: int) -> Array:
        return self(size, scale=0.01)


def draw_for_inference(f: Library) -> Draw:
    return Draw(f, "bfloat16" if f.on_gpu else "float32")


def word_ids(f: Library, vocabulary: int, *shape: int) -> Array:
    """As in text, a few come very often."""
    return f.upload(np.random.default_rng(1).zipf(1.2, shape) % vocabulary, "int64")


def inference(f: Library, function: Function, *arguments: Array) -> Step:
    function = f.compiled(function)

    def step() -> Array:
        with f.xp.no_grad():
            return function(*arguments)

    return step


def training(f: Library, weights: list[Array], loss_of: Step) -> Step:
    optimizer = f.adamw([w.requires_grad_() for w in weights], 1e-4)
    loss_of = f.compiled(loss_of)

    def step() -> tuple[Array, ...]:
        with f.mixed_precision():
            loss = loss_of()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach(), *weights

    return step


def gradients(f: Library, function: Function, leaves: list[Array], seed: Array) -> Step:
    function = f.compiled(function)
    for leaf in leaves:
        leaf.requires_grad_()

    def step() -> tuple[Array, ...]:
        for leaf in leaves:
            leaf.grad = None
        function(*leaves).backward(seed)
        return tuple(leaf.grad for leaf in leaves)

    return step


def attention(f: Library) -> Step:
    """The library's own causal attention."""
    draw, shape = draw_for_inference(f), (4, 16, 4096, 128) if f.on_gpu else (1, 8, 2048, 64)
    return inference(f, f.attention, *[draw(*shape) for _ in range(3)])


def attention_by_hand(f: Library) -> Step:
    """Attention in plain operators, with capped scores."""
    draw, shape = draw_for_inference(f), (2, 16, 4096, 64) if f.on_gpu else (1, 8, 2048, 64)

    def attend(q: Array, k: Array, v: Array) -> Array:
        return f.xp.softmax(30 * f.xp.tanh(q @ k.mT / 240), -1) @ v

    return inference(f, attend, *[draw(*shape) for _ in range(3)])


def attention_backward(f: Library) -> Step:
    """Causal attention and its gradients."""
    draw, shape = draw_for_inference(f), (4, 16, 4096, 64) if f.on_gpu else (1, 8, 1024, 64)
    *leaves, seed = [draw(*shape) for _ in range(4)]
    return gradients(f, f.attention, leaves, seed)


class Llama:
    """A decoder with rotary positions, grouped heads and a gated MLP.

    It has 1.2 billion weights on a GPU, and 135 million on a CPU.
    """

    CONTEXT = 4096

    def __init__(self, f: Library) -> None:
        depth, width, heads, groups, hidden, vocabulary = (
            (16, 2048, 32, 8, 8192, 128256) if f.on_gpu else (30, 576, 9, 3, 1536, 49152)
        )
        draw, size = draw_for_inference(f), width // heads
        self.f, self.head_size = f, size
        shapes = {
            **dict.fromkeys(["query", "out"], (width, width)),
            **dict.fromkeys(["key", "value"], (groups * size, width)),
            **dict.fromkeys(["gate", "up"], (hidden, width)),
            "down": (width, hidden),
        }
        self.layers = [
            {name: draw.weight(*shape) for name, shape in shapes.items()}
            | {name: draw.gain(width) for name in ["first_norm", "second_norm"]}
            | {name: draw(1, groups, self.CONTEXT, size) for name in ["keys", "values"]}
            for _ in range(depth)
        ]
        self.words, self.last_norm = draw.weight(vocabulary, width), draw.gain(width)
        rates = 1e4 ** (-2 * (np.arange(size) % (size // 2)) / size)
        angles = np.outer(np.arange(self.CONTEXT), rates).astype(np.float32)
        self.cos = f.upload(np.cos(angles), draw.dtype)
        self.sin = f.upload(np.sin(angles), draw.dtype)

    def logits(self, tokens: Array, start: int) -> Array:
        f, linear = self.f, self.f.nn.linear
        length, half = tokens.shape[1], self.head_size // 2
        end = start + length
        cos, sin = self.cos[start:end], self.sin[start:end]

        def norm(x: Array, gain: Array) -> Array:
            return f.nn.rms_norm(x, gain.shape, gain, 1e-5)

        def heads(x: Array, weight: Array) -> Array:
            return f.permute(linear(x, weight).reshape(1, length, -1, self.head_size), (0, 2, 1, 3))

        def rotated(x: Array) -> Array:
            return x * cos + f.xp.concat([-x[..., half:], x[..., :half]], axis=-1) * sin

        x = f.nn.embedding(tokens, self.words)
        for w in self.layers:
            h, keys, values = norm(x, w["first_norm"]), w["keys"], w["values"]
            keys[:, :, start:end] = rotated(heads(h, w["key"]))
            values[:, :, start:end] = heads(h, w["value"])
            mixed = f.attention(rotated(heads(h, w["query"])), keys[:, :, :end], values[:, :, :end])
            x = x + linear(f.permute(mixed, (0, 2, 1, 3)).reshape(x.shape), w["out"])
            h = norm(x, w["second_norm"])
            x = x + linear(f.silu(linear(h, w["gate"])) * linear(h, w["up"]), w["down"])
        return linear(norm(x[:, -1], self.last_norm), self.words)

    def step(self, length: int, start: int) -> Step:
        tokens = self.f.upload(np.arange(length)[None] * 7 % 1000, "int64")
        return inference(self.f, lambda tokens: self.logits(tokens, start), tokens)


def llama_token(f: Library) -> Step:
    """One token after 512."""
    return Llama(f).step(1, 512)


def llama_prompt(f: Library) -> Step:
    """A whole prompt, into an empty cache."""
    return Llama(f).step(2048 if f.on_gpu else 256, 0)


def int8_product(f: Library) -> Step:
    """Eight rows by int8 weights with a scale for each 32, unpacked in plain operators."""
    draw, side = draw_for_inference(f), 8192 if f.on_gpu else 4096
    blocks = (side, side // 32)
    weights = f.upload(np.resize((NOISE * 25).astype(np.int8), (*blocks, 32)), "int8")

    def product(x: Array, weights: Array, scales: Array) -> Array:
        return f.nn.linear(x, (f.cast(weights, draw.dtype) * scales).reshape(side, side))

    return inference(f, product, draw(8, side), weights, draw(*blocks, 1, scale=1e-4, shift=1e-3))


def gpt_training(f: Library) -> Step:
    """An AdamW step of GPT-2's architecture; on a GPU its real size, in mixed precision."""
    depth, width, heads, length, batch, vocabulary = (
        (12, 768, 12, 1024, 8, 50304) if f.on_gpu else (4, 256, 4, 512, 2, 8192)
    )
    draw, linear = Draw(f), f.nn.linear
    shapes = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    layers = [[(draw.weight(*s), draw.bias(s[0])) for s in shapes] for _ in range(depth)]
    norms = [(draw.gain(width), draw.bias(width)) for _ in range(2 * depth + 1)]
    words, places = draw.weight(vocabulary, width), draw.weight(length, width)
    tokens = word_ids(f, vocabulary, batch, length + 1)

    def norm(x: Array, index: int) -> Array:
        return f.nn.layer_norm(x, (width,), *norms[index])

    def loss_of() -> Array:
        x = f.nn.embedding(tokens[:, :-1], words) + places
        for i, (qkv, out, up, down) in enumerate(layers):
            packed = linear(norm(x, 2 * i), *qkv).reshape(batch, length, 3, heads, -1)
            q, k, v = f.permute(packed, (2, 0, 3, 1, 4))
            x = x + linear(f.permute(f.attention(q, k, v), (0, 2, 1, 3)).reshape(x.shape), *out)
            x = x + linear(f.gelu(linear(norm(x, 2 * i + 1), *up)), *down)
        logits = linear(norm(x, -1), words)
        return f.nn.cross_entropy(logits.reshape(-1, vocabulary), tokens[:, 1:].reshape(-1))

    pairs = [pair for layer in [*layers, norms] for pair in layer]
    return training(f, [words, places, *[w for pair in pairs for w in pair]], loss_of)


def convnet_training(f: Library) -> Step:
    """An AdamW step of a residual network of 3 by 3 convolutions; on a GPU in mixed precision."""
    batch, side, channels = (64, 64, 64) if f.on_gpu else (8, 32, 32)
    draw, widths = Draw(f), [channels, channels, 2 * channels, 4 * channels]
    stem, head = draw.kernel(channels, 3, 3), draw.weight(100, widths[-1])
    blocks = [
        [(draw.kernel(wide, n, 3), draw.gain(wide), draw.bias(wide)) for n in (narrow, wide, wide)]
        for narrow, wide in pairwise(widths)
    ]
    images = f.for_convolution(draw(batch, 3, side, side))
    labels = f.upload(np.arange(batch) % 100, "int64")

    def layer(x: Array, weights: tuple[Array, ...], stride: int = 1) -> Array:
        kernel, gain, bias = weights
        x = f.nn.conv2d(x, kernel, None, stride, 1)
        return f.nn.batch_norm(x, None, None, gain, bias, training=True)

    def loss_of() -> Array:
        x = f.nn.conv2d(images, stem, None, 1, 1)
        for i, (entry, first, second) in enumerate(blocks):
            x = f.xp.relu(layer(x, entry, 2 if i else 1))
            x = f.xp.relu(x + layer(f.xp.relu(layer(x, first)), second))
        return f.nn.cross_entropy(f.nn.linear(x.mean((2, 3)), head), labels)

    weights = [w for block in blocks for triple in block for w in triple]
    return training(f, [stem, head, *weights], loss_of)


def mobile_blocks(f: Library) -> Step:
    """Four inverted residual blocks: 1 by 1, depthwise, 1 by 1."""
    draw, conv2d, narrow, wide = draw_for_inference(f), f.nn.conv2d, 32, 192
    shapes = [(wide, narrow, 1), (wide, 1, 3), (narrow, wide, 1)]
    blocks = [[*[draw.kernel(*shape) for shape in shapes], draw(wide)] for _ in range(4)]

    def forward(x: Array) -> Array:
        for up, depthwise, down, bias in blocks:
            h = f.silu(conv2d(x, up, bias))
            x = x + conv2d(f.silu(conv2d(h, depthwise, bias, 1, 1, 1, wide)), down)
        return x

    return inference(f, forward, f.for_convolution(draw(64 if f.on_gpu else 1, narrow, 56, 56)))


def lstm(f: Library) -> Step:
    """32 steps of a cell written by hand: small kernels, one after another."""
    draw, batch, width = Draw(f), 16, 128
    w, u = draw.weight(4 * width, width), draw.weight(4 * width, width)
    sigmoid, tanh = f.xp.sigmoid, f.xp.tanh

    def forward(xs: Array, h: Array, c: Array) -> Array:
        for x in xs:
            gates = (f.nn.linear(x, w) + f.nn.linear(h, u)).reshape(batch, 4, width)
            c = sigmoid(gates[:, 0]) * c + sigmoid(gates[:, 1]) * tanh(gates[:, 2])
            h = sigmoid(gates[:, 3]) * tanh(c)
        return h

    return inference(f, forward, draw(32, batch, width), draw(batch, width), draw(batch, width))


def lattice_boltzmann(f: Library) -> Step:
    """One D2Q9 step on a periodic grid, with roll and stack."""
    side = 4096 if f.on_gpu else 1024
    moves = [(x, y) for x in (0, 1, -1) for y in (0, 1, -1)]

    def forward(populations: Array) -> Array:
        parts = {move: f.xp.roll(populations[i], move, (0, 1)) for i, move in enumerate(moves)}
        density = sum(parts.values())
        u = sum(x * part for (x, _), part in parts.items() if x) / density
        v = sum(y * part for (_, y), part in parts.items() if y) / density
        relaxed = []
        for (x, y), part in parts.items():
            along, share = x * u + y * v, 4 / 9 / 4 ** (x * x + y * y)
            expansion = 1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v)
            relaxed.append(part + 1.7 * (share * density * expansion - part))
        return f.xp.stack(relaxed)

    return inference(f, forward, Draw(f)(9, side, side, scale=0.01, shift=1))


def conjugate_gradients(f: Library) -> Step:
    """20 iterations on a periodic Laplacian, in float64."""
    side = 1024 if f.on_gpu else 256

    def laplacian(x: Array) -> Array:
        return 4.1 * x - sum(f.xp.roll(x, shift, axis) for shift in (1, -1) for axis in (0, 1))

    def solve(residual: Array) -> Array:
        x, direction, old = residual * 0, residual, f.xp.sum(residual * residual)
        for _ in range(20):
            image = laplacian(direction)
            rate = old / f.xp.sum(direction * image)
            x, residual = x + rate * direction, residual - rate * image
            new = f.xp.sum(residual * residual)
            direction, old = residual + new / old * direction, new
        return x

    return inference(f, solve, Draw(f, "float64")(side, side))


def embedding_gradient(f: Library) -> Step:
    """The gradient of a table whose rows are picked as words are."""
    vocabulary, width, count = (50304, 768, 65536) if f.on_gpu else (8192, 256, 16384)
    draw, picks = Draw(f), word_ids(f, vocabulary, count)
    table, seed = draw(vocabulary, width), draw(count, width)
    return gradients(f, lambda table: f.nn.embedding(picks, table), [table], seed)


def top_k(f: Library) -> Step:
    """The 50 best of 128,256 logits, for each row."""
    return inference(f, lambda x: f.top_k(x, 50)[0], Draw(f)(64 if f.on_gpu else 16, 128256))


PROGRAMS: dict[str, Callable[[Library], Step]] = {
    program.__name__: program
    for program in [
        attention,
        attention_by_hand,
        attention_backward,
        llama_token,
        llama_prompt,
        int8_product,
        gpt_training,
        convnet_training,
        mobile_blocks,
        lstm,
        lattice_boltzmann,
        conjugate_gradients,
        embedding_gradient,
        top_k,
    ]
}
