"""Times one operation at a time, beside the faster of NumPy and PyTorch.

Nothing fuses here, so this finds the loops and the overheads that fusion would hide.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import peers

import plait

FLOATS = ["float32", "float64", "float16"]
INTEGERS = ["int32", "int64", "uint8"]
NUMBERS = FLOATS + INTEGERS
SLOW_SECONDS = 0.1  # A call that takes longer is timed once.
MATHS = "sqrt expm1 log log1p log2 sin cos tan asin atan sinh tanh asinh floor round"


class Op(NamedTuple):
    """The texts may use vectors `a`, `b`, `mask` and `picks`, and `m`, with rows of 100.

    A peer that has texts of its own gets the fastest of them.
    """

    kind: str
    text: str
    dtypes: list[str]
    in_torch: tuple[str, ...] = ()
    in_numpy: tuple[str, ...] = ()


def ops() -> Iterator[Op]:
    each = partial(Op, "elementwise")
    for text in ["a + b", "a * b", "a * 3"]:
        yield each(text, [*NUMBERS, "complex64"])
    for text in ["a < b", "a // b", "a % b", "a ** 2", "xp.maximum(a, b)", "xp.where(mask, a, b)"]:
        yield each(text, NUMBERS)
    for text in ["a / b", "abs(a)", "xp.exp(a)"]:
        yield each(text, [*FLOATS, "complex64"])
    for text in ["a ** b", "xp.atan2(a, b)", "xp.hypot(a, b)", "xp.isnan(a)"]:
        yield each(text, FLOATS)
    for name in MATHS.split():
        yield each(f"xp.{name}(a)", FLOATS)
    yield each("a & b", [*INTEGERS, "bool"])
    yield each("a >> 2", INTEGERS)
    yield each("a.astype(xp.float32)", ["float64", "float16", *INTEGERS], ("a.to(xp.float32)",))
    yield each("a.astype(xp.int32)", FLOATS, ("a.to(xp.int32)",))

    for where in ["a.{}()", "m.{}(0)", "m.{}(1)"]:
        yield Op("reduction", where.format("sum"), [*NUMBERS, "bool", "complex64"])
        yield Op("reduction", where.format("max"), NUMBERS, (where.format("amax"),))
        yield Op("reduction", where.format("argmax"), NUMBERS)
    yield Op("reduction", "a.std()", FLOATS)
    yield Op("reduction", "a.cumsum(0)", ["float32", "float64", "int64"])

    for x in "am":
        # NumPy's default sort is vectorised, and its stable one is a radix sort for bytes.
        for name in ["sort", "argsort"]:
            texts = (f"xp.{name}({x})", f"xp.{name}({x}, stable=True)")
            yield Op("sort", texts[0], NUMBERS, in_numpy=texts)
        yield Op("stable sort", f"xp.argsort({x}, stable=True)", NUMBERS)

    for x, picks in [("a", "picks"), ("m", "picks[: len(m)] // 100")]:
        text = f"{x}[{picks}]"
        in_torch, in_numpy = f"{x}.index_select(0, {picks})", f"{x}.take({picks}, 0)"
        yield Op("gather", text, NUMBERS, (text, in_torch), (text, in_numpy))
    yield Op("gather", "a[mask]", NUMBERS, in_numpy=("a[mask]", "a.compress(mask)"))


@lru_cache(1)
def indices(size: int) -> dict[str, Any]:
    random = np.random.default_rng(1)
    return {"mask": random.random(size, np.float32) < 0.5, "picks": random.integers(0, size, size)}


def inputs(dtype: str, size: int) -> dict[str, Any]:
    random = np.random.default_rng(0)

    def numbers() -> Any:
        if dtype == "bool":
            return random.random(size, np.float32) < 0.5
        if dtype in INTEGERS:
            return random.integers(1, min(np.iinfo(dtype).max, 2**31 - 1), size, dtype)
        parts = random.uniform(0.1, 1, size)
        return (parts + 1j * parts[::-1] if dtype == "complex64" else parts).astype(dtype)

    a = numbers()
    return {"a": a, "b": numbers(), "m": a.reshape(-1, 100), **indices(size)}


def seconds(calls: list[Callable[[], object]], budget: float) -> list[float]:
    """The median time of each. They take turns, after a first call that compiles."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(2):
        for call, own in zip(calls, samples, strict=True):
            if own and min(own) > SLOW_SECONDS:
                continue
            time.sleep(budget)  # For the last one's idle threads to stop polling.
            start = time.perf_counter()
            call()
            while (now := time.perf_counter()) < start + budget / 2 or not own:
                call()
                own.append(time.perf_counter() - now)
    return [statistics.median(own) for own in samples]


def calls_in(library: str, device: str, arrays: dict[str, Any]) -> Callable[[Op], list[Any]]:
    """Gives a peer's ways to do an operation on `arrays` and wait for it."""
    if library == "numpy":
        names = {**arrays, "xp": np}
        return lambda op: [eval(f"lambda: {text}", names) for text in op.in_numpy or [op.text]]
    torch, device = peers.tuned_torch(), peers.torch_device(device)
    names = {name: torch.from_numpy(x).to(device) for name, x in arrays.items()}
    names |= {"xp": torch, "wait": torch.cuda.synchronize}
    form = "lambda: {}" if device == "cpu" else "lambda: ({}, wait())"
    return lambda op: [eval(form.format(text), names) for text in op.in_torch or [op.text]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="parts of rows' kind, text or dtype")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--powers", type=int, nargs="+", default=[4, 5, 6, 7], help="of ten")
    parser.add_argument("--seconds", type=float, default=0.004, help="for each timing")
    parser.add_argument("--below", type=float, default=np.inf, help="print only slower rows")
    parser.add_argument("--peers", nargs="+", choices=["numpy", "torch"])
    options = peers.parse_with_warm_heap(parser)
    libraries = options.peers or peers.array_libraries(options.device)
    print(peers.describe(options.device, *libraries))

    ratios: dict[tuple[str, str, str], list[float]] = {}
    for power in options.powers:
        for dtype in [*NUMBERS, "bool", "complex64"]:
            chosen = [
                op
                for op in ops()
                if dtype in op.dtypes
                and any(part in f"{op.kind} {op.text} {dtype}" for part in options.only)
            ]
            arrays = inputs(dtype, 10**power) if chosen else {}
            ours: dict[str, Any] = {
                name: plait.asarray(x, device=options.device) for name, x in arrays.items()
            }
            ours |= {"xp": plait, "wait": plait.synchronize}
            theirs = [calls_in(library, options.device, arrays) for library in libraries]
            for op in chosen:
                calls = [eval(f"lambda: wait({op.text})", ours)]
                calls += [call for calls_for in theirs for call in calls_for(op)]
                with np.errstate(all="ignore"):
                    own, *others = seconds(calls, options.seconds)
                ratios.setdefault((op.kind, op.text, dtype), []).append(min(others) / own)

    print(f"{'speed over the best peer':42}" + "".join(f"{f'10^{p}':>8}" for p in options.powers))
    for (_, text, dtype), row in sorted(ratios.items()):
        if min(row) < options.below:
            print(f"{text:32}{dtype:10}" + "".join(f"{ratio:8.2f}" for ratio in row))
    for kind in sorted({key[0] for key in ratios}):
        table = np.array([row for key, row in ratios.items() if key[0] == kind])
        for title, cells in [
            ("geometric mean", np.exp(np.log(table).mean(0))),
            ("least", table.min(0)),
            (f"under 0.7, of {len(table)}", (table < 0.7).sum(0)),
        ]:
            print(f"{kind:12}{title:30}" + "".join(f"{cell:8.3g}" for cell in cells))


if __name__ == "__main__":
    main()
