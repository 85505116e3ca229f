"""Times statements on single elements and on small arrays, beside NumPy.

Little fuses here and the loops are short, so this finds what a call costs. An element of each
array that a statement makes or writes to is read, for which plait computes them all.
"""

import argparse
import importlib
import statistics
import timeit
from types import ModuleType
from typing import Any

import numpy as np

import plait

# `x`, `y` and `s` are elements, `n` is one of integers, and `q` a matrix of them.
ON_ELEMENTS = [
    "a[3]",
    "m[i, j]",
    "a[3] = 0.5",
    "m[i, j] = x",
    "m[i, j] += m[j, i]",
    "m[i, j] /= 1.0",
    "x * y",
    "x + 1.5",
    "-x",
    "abs(x)",
    "x ** 2",
    "x / n",
    "x < y",
    "1 if x < y else 0",
    "max(x, y)",
    "float(x)",
    "int(n)",
    "x.item()",
    "a[n]",
    "a[n:]",
    "n + 1",
    "n // 2",
    "n % 3",
    "(n >> 1) ^ 5",
    "n == 3",
    "q[i, j] = max(q[i, j], q[j, i] + q[i, i])",
    "xp.sqrt(x)",
    "xp.exp(x)",
    "xp.maximum(x, y)",
    "for each in ten: pass",
]

# `m` and `w` are square, `z` is complex, and `picks` and `mask` are as long as `a`.
VIEWS = ["a[1:]", "a[::2]", "m[i]", "m[:, j]", "m[1:, :-1]", "m.T", "m.reshape(-1)", "xp.flip(a)"]
ATTRIBUTES = ["a.shape", "len(a)"]
RESULTS = [
    "a + b",
    "a * 2.0",
    "a * x",
    "x * a",
    "a / b",
    "-a",
    "a < b",
    "a * b + c",
    "a[1:] - a[:-1]",
    "m + m[0]",
    "m + w.T",
    "xp.sqrt(a)",
    "xp.exp(a)",
    "xp.maximum(a, b)",
    "xp.where(mask, a, b)",
    "a.astype(xp.float32)",
    "a.copy()",
    "z + z",
    "z * z",
    "abs(a)",
    "xp.clip(a, 0.7, 1.2)",
    "xp.outer(m[0], m[1])",
    "xp.sum(m, axis=0)",
    "xp.mean(m, axis=1)",
    "xp.diff(a)",
    "xp.sort(a)",
    "xp.asarray([0.5, 1.5, 2.5])",
    "m.sum(0)",
    "m.sum(1)",
    "m @ w[0]",
    "m @ w",
    "a[picks]",
    "a[mask]",
    "a.cumsum()",
    "xp.zeros(size)",
    "xp.zeros_like(a)",
    "xp.arange(size)",
    "xp.concat([a, b])",
    "xp.stack([a, b])",
]
NUMBERS = ["a.sum()", "a.max()", "a.mean()", "a.argmax()", "mask.any()", "a @ b", "xp.dot(a, b)"]
NUMBERS += ["m[:, j] @ w[i]", "(a * b).sum()", "xp.sum(a)", "a.std()", "xp.linalg.norm(a)"]
WRITES = [
    "c += a",
    "c *= 1.0",
    "c[1:] += x * a[1:]",
    "c[:] = a",
    "c[1:] = 0.5",
    "c[1:] = a[:-1]",
    "c[1:] += a[1:]",
    "c[1:] = a[1:] * x + b[1:]",
    "w[:, j] = m[i]",
    "c[picks] = a",
    "c[mask] = 0.5",
]


def names_in(xp: ModuleType, size: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    side = round(size**0.5)
    arrays: dict[str, Any] = {name: random.uniform(0.5, 1.5, size) for name in "abc"}
    arrays |= {name: random.uniform(0.5, 1.5, (side, side)) for name in "mw"}
    arrays |= {"q": random.integers(1, 4, (side, side)), "ten": random.random(10)}
    arrays |= {"picks": random.integers(0, size, size), "mask": random.permutation(size) % 2 == 0}
    arrays["z"] = arrays["a"] + 1j * arrays["b"]
    names: dict[str, Any] = {name: xp.asarray(array) for name, array in arrays.items()}
    names |= {"x": names["a"][0], "y": names["a"][1], "n": names["q"][0, 0]}
    return names | {"xp": xp, "i": 1, "j": 2, "size": size}


def read(expression: str) -> str:
    rank = eval(expression, names_in(np, 100)).ndim
    return f"({expression})[{', '.join('0' * rank)}]"


def nanoseconds(statement: str, size: int, module: ModuleType, budget: float) -> list[float]:
    """The least time in NumPy, and in the module. They take turns."""
    timers = []
    for xp in (np, module):
        names = names_in(xp, size)
        setup = "; ".join(f"{name} = names['{name}']" for name in names)
        timers.append(timeit.Timer(statement, setup, globals={"names": names}))
    rounds = 5
    counts = [max(round(budget / rounds / (timer.timeit(20) / 20)), 1) for timer in timers]
    samples = [
        [t.timeit(n) / n for t, n in zip(timers, counts, strict=True)] for _ in range(rounds)
    ]
    return [1e9 * min(own) for own in zip(*samples, strict=True)]


def race(title: str, rows: dict[str, str], sizes: list[int], options: argparse.Namespace) -> None:
    chosen = [text for text in rows if any(part in f"{title} {text}" for part in options.only)]
    if not chosen:
        return
    print(f"\n{title:42}" + "".join(f"{f'NumPy, plait at {size}':>25}" for size in sizes))
    module, ratios = importlib.import_module(options.module), []
    for text in chosen:
        times = [nanoseconds(rows[text], size, module, options.seconds) for size in sizes]
        ratios += [ours / theirs for theirs, ours in times]
        print(f"{text:42}" + "".join(f"{a:11.0f}{b:8.0f}{b / a:6.2f}" for a, b in times))
    mean, worst = statistics.geometric_mean(ratios), max(ratios)
    print(f"plait's time over NumPy's: geometric mean {mean:.2f}, worst {worst:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="parts of titles or statements")
    parser.add_argument("--module", default="plait", choices=["plait", "plait.numpy"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1000, 10_000])
    parser.add_argument("--seconds", type=float, default=0.01, help="for each timing")
    options = parser.parse_args()
    plait.set_default_device("cpu")
    plait.set_default_float(plait.float64)
    print(f"float64, in nanoseconds, beside NumPy {np.__version__}")

    race("elements", {text: text for text in ON_ELEMENTS}, [10_000], options)
    race("views", {text: text for text in VIEWS + ATTRIBUTES}, [10_000], options)
    race("results", {text: read(text) for text in RESULTS}, options.sizes, options)
    race("numbers", {text: f"float({text})" for text in NUMBERS}, options.sizes, options)
    race("writes", {text: f"{text}; {read(text[0])}" for text in WRITES}, options.sizes, options)


if __name__ == "__main__":
    main()
