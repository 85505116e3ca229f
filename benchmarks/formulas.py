"""The fusion suite, in the same words for every library. `xp` is the library's namespace."""

from collections.abc import Callable
from typing import Any, NamedTuple

Array = Any


def add(xp: Any, a: Array, b: Array) -> Array:
    return a + b


def channel_affine(xp: Any, x: Array, gain: Array, shift: Array) -> Array:
    return x * gain + shift


def gelu(xp: Any, x: Array) -> Array:
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def normal_cdf(xp: Any, d: Array) -> Array:
    k = 1 / (1 + 0.2316419 * abs(d))
    series = k * 1.330274429
    for term in (-1.821255978, 1.781477937, -0.356563782, 0.31938153):
        series = k * (term + series)
    tail = 0.3989422804 * xp.exp(-0.5 * d * d) * series
    return xp.where(d > 0, 1 - tail, tail)


def black_scholes(xp: Any, spot: Array, strike: Array, years: Array) -> Array:
    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    return spot * normal_cdf(xp, d) - strike * xp.exp(-rate * years) * normal_cdf(xp, d - spread)


def adam(xp: Any, p: Array, m: Array, v: Array, g: Array) -> tuple[Array, ...]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return p - 0.001 * (m / 0.1) / (xp.sqrt(v / 0.001) + 1e-8), m, v


def softmax(xp: Any, x: Array) -> Array:
    e = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True)


def layer_norm(xp: Any, x: Array, gain: Array, shift: Array) -> Array:
    d = x - xp.mean(x, axis=-1, keepdims=True)
    return d / xp.sqrt(xp.mean(d * d, axis=-1, keepdims=True) + 1e-5) * gain + shift


def column_mse(xp: Any, a: Array, b: Array) -> Array:
    d = a - b
    return xp.mean(d * d, axis=0)


def nearest_centre(xp: Any, points: Array, centres: Array) -> Array:
    d = points[:, None] - centres[None]
    return xp.min(xp.sum(d * d, axis=-1), axis=-1)


def symmetrise(xp: Any, a: Array) -> Array:
    return 0.5 * (a + a.T)


def stencil(xp: Any, u: Array) -> Array:
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def small_chain(xp: Any, x: Array, y: Array) -> Array:
    for _ in range(25):
        x = xp.tanh(x * 0.5 + y) - 0.1
    return x


def rms_norm(xp: Any, x: Array, gain: Array) -> Array:
    return x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-6) * gain


def swiglu(xp: Any, x: Array, gate: Array) -> Array:
    return x * gate / (1 + xp.exp(-gate))


def middle_mean(xp: Any, x: Array, weights: Array) -> Array:
    return xp.mean(x * weights, axis=1)


def middle_softmax(xp: Any, x: Array) -> Array:
    e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return e / xp.sum(e, axis=1, keepdims=True)


def batch_norm(xp: Any, x: Array) -> Array:
    d = x - xp.mean(x, axis=(0, 2, 3), keepdims=True)
    return d / xp.sqrt(xp.mean(d * d, axis=(0, 2, 3), keepdims=True) + 1e-5)


def cosine(xp: Any, a: Array, b: Array) -> Array:
    return xp.sum(a * b, axis=-1) / xp.sqrt(xp.sum(a * a, axis=-1) * xp.sum(b * b, axis=-1))


class Workload(NamedTuple):
    formula: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.formula.__name__} {self.variant}".strip()


def workloads(scale: int) -> list[Workload]:
    """A GPU gets a scale of 2, which is four times the elements."""
    flat = (scale**2 << 24,)
    rows = (scale**2 * 16384, 1024)
    square = (scale * 4096, scale * 4096)
    return [
        Workload(add, [flat] * 2),
        Workload(channel_affine, [(scale**2 * 64, 64, 64, 64), (64, 1, 1), (64, 1, 1)]),
        Workload(gelu, [flat]),
        Workload(black_scholes, [flat] * 3),
        Workload(adam, [flat] * 4),
        Workload(softmax, [rows]),
        Workload(layer_norm, [rows, (1024,), (1024,)]),
        Workload(column_mse, [rows] * 2),
        Workload(nearest_centre, [(2 * rows[0], 32), (64, 32)]),
        Workload(symmetrise, [square]),
        Workload(stencil, [square]),
        Workload(small_chain, [(1024,)] * 2),
    ]


def other_workloads(scale: int) -> list[Workload]:
    """Other formulas, odd sizes, short and long rows, and middle axes, of about as many bytes."""
    area = scale**2
    short, long, odd = (area * 1_600_003, 10), (area * 83, 200_000), (area * 16_411, 1001)
    middle = (area * 61, 523, 509)
    return [
        Workload(swiglu, [(area * 16_000_057,)] * 2),
        Workload(rms_norm, [odd, odd[1:]]),
        Workload(cosine, [(area * 43_691, 384)] * 2),
        Workload(softmax, [short], "of 10"),
        Workload(softmax, [long], "of 200,000"),
        Workload(layer_norm, [short, short[1:], short[1:]], "of 10"),
        Workload(layer_norm, [long, long[1:], long[1:]], "of 200,000"),
        Workload(column_mse, [short] * 2, "of 10"),
        Workload(middle_mean, [middle, (523, 1)]),
        Workload(middle_softmax, [middle]),
        Workload(batch_norm, [(area * 83, 64, 56, 56)]),
        Workload(symmetrise, [(scale * 4001,) * 2], "odd"),
    ]
