"""Times factorisations and Fourier transforms beside NumPy and PyTorch.

The ratio is plait's time on the first device over the faster peer's, and the residual is of that
device too. NumPy factorises float32 in float64, and transforms on one thread.
"""

import argparse
import operator
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import peers

import plait


class Case(NamedTuple):
    name: str
    formula: Callable[..., Any]  # Of the library, and then of the arrays.
    arrays: list[Any]
    restored: Callable[..., Any] | None = None  # The last array, from the others and the results.


def factorisations(draw: Callable[..., Any], shape: tuple[int, ...], more: bool) -> Iterator[Case]:
    *batch, rows, columns = shape
    size = "".join(f"{count} of " for count in batch) + f"{rows} x {columns}"
    a = draw(*shape)
    yield Case(
        f"svd {size}",
        lambda xp, x: xp.linalg.svd(x, full_matrices=False),
        [a],
        lambda u, s, vh: u * s[..., None, :] @ vh,
    )
    yield Case(f"qr {size}", lambda xp, x: xp.linalg.qr(x), [a], operator.matmul)
    if more:
        yield Case(f"svdvals {size}", lambda xp, x: xp.linalg.svdvals(x), [a])
    if rows != columns:
        return
    yield Case(
        f"eigh {size}",
        lambda xp, x: xp.linalg.eigh(x),
        [a + a.mT],
        lambda values, v: v * values[..., None, :] @ v.mT,
    )
    sides = draw(*batch, rows, 1)
    yield Case(f"solve {size}", lambda xp, x, y: xp.linalg.solve(x, y), [a, sides], operator.matmul)
    definite = a + a.mT + (rows + 16) * np.eye(rows, dtype=a.dtype)
    yield Case(
        f"cholesky {size}", lambda xp, x: xp.linalg.cholesky(x), [definite], lambda x: x @ x.mT
    )
    if more:
        yield Case(f"eigvalsh {size}", lambda xp, x: xp.linalg.eigvalsh(x), [a + a.mT])
        yield Case(f"slogdet {size}", lambda xp, x: xp.linalg.slogdet(x), [a])
        yield Case(f"inv {size}", lambda xp, x: xp.linalg.inv(x), [a])


def cases(dtype: str, shapes: list[tuple[int, ...]], more: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)

    def real(*shape: int) -> Any:
        return rng.standard_normal(shape).astype(dtype)

    def signal(*shape: int) -> Any:
        return real(*shape) + 1j * real(*shape)

    for shape in shapes:
        yield from factorisations(real, shape, more)
    yield Case("fft 2^20", lambda xp, x: xp.fft.fft(x), [signal(1 << 20)])
    if more:
        yield Case("rfft 2^20", lambda xp, x: xp.fft.rfft(x), [real(1 << 20)])
        yield Case("fft 1000003", lambda xp, x: xp.fft.fft(x), [signal(1_000_003)])
        yield Case("fft 1024 of 1000", lambda xp, x: xp.fft.fft(x), [signal(1024, 1000)])
        yield Case("fftn 1024 x 1024", lambda xp, x: xp.fft.fftn(x), [signal(1024, 1024)])


def residual(case: Case, tensors: list[Any]) -> str:
    """How far plait's results are from giving back the input, beside its size."""
    if case.restored is None:
        return ""
    error = case.restored(*tensors[:-1], *as_tuple(case.formula(plait, *tensors))) - tensors[-1]
    return f"{float(plait.linalg.vector_norm(error) / plait.linalg.vector_norm(tensors[-1])):10.1e}"


def milliseconds(calls: list[Callable[[], None]], seconds: float, turns: int) -> list[float]:
    """The median of each, after a first run that loads libraries and makes plans.

    They take turns, so that a change in the machine's speed falls on all alike.
    """
    samples: list[list[float]] = [[] for _ in calls]
    for call in calls:
        call()
    for _ in range(turns):
        for call, own in zip(calls, samples, strict=True):
            time.sleep(min(seconds, 0.2))  # For the last one's idle threads to stop polling.
            end = time.perf_counter() + seconds / turns
            while (start := time.perf_counter()) < end:
                call()
                own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in samples]


def waited(wait: Callable[[Any], None], formula: Callable[..., Any], *arguments: Any) -> None:
    wait(formula(*arguments))


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def wait_for_plait(results: Any) -> None:
    plait.synchronize(*as_tuple(results))


def peer_call(
    library: str, device: str, formula: Callable[..., Any], arrays: list[Any]
) -> Callable[[], None]:
    if library == "numpy":
        return partial(formula, np, *arrays)
    torch = peers.tuned_torch()
    tensors = [torch.from_numpy(x).to(peers.torch_device(device)) for x in arrays]
    if device == "cpu":
        return partial(formula, torch, *tensors)
    return partial(waited, lambda _: torch.cuda.synchronize(), formula, torch, *tensors)


def parse_shape(text: str) -> tuple[int, ...]:
    extents = tuple(map(int, text.split("x")))
    return extents * 2 if len(extents) == 1 else extents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", nargs="+", default=["cpu"], help="the CPU, or GPUs")
    parser.add_argument("--dtype", nargs="+", default=["float32", "float64"])
    parser.add_argument(
        "--shapes", nargs="+", type=parse_shape, default=[(1024, 1024)], help="as 512 or 1000x3x3"
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    parser.add_argument("--turns", type=int, default=5, help="into which those are cut")
    parser.add_argument("--more", action="store_true", help="add other functions and lengths")
    parser.add_argument("--only", nargs="+", default=[""], help="patterns to find in 'name dtype'")
    options = peers.parse_with_warm_heap(parser)
    devices = options.device
    libraries = peers.array_libraries(devices[0])
    print(peers.describe(devices[0], *libraries))
    print(
        f"{'ms':34}" + "".join(f"{who:>10}" for who in [*devices, *libraries, "ratio", "residual"])
    )
    for dtype in options.dtype:
        for case in cases(dtype, options.shapes, options.more):
            name, formula, arrays, _ = case
            if not re.search("|".join(options.only), f"{name} {dtype}"):
                continue
            tensors = [[plait.asarray(x, device=device) for x in arrays] for device in devices]
            calls: list[Callable[[], None]] = [
                *[partial(waited, wait_for_plait, formula, plait, *own) for own in tensors],
                *[peer_call(library, devices[0], formula, arrays) for library in libraries],
            ]
            times = milliseconds(calls, options.seconds, options.turns)
            cells = "".join(f"{each:10.3f}" for each in times)
            ratio = times[0] / min(times[len(devices) :])
            print(f"{name:26}{dtype:8}{cells}{ratio:10.2f}{residual(case, tensors[0])}", flush=True)


if __name__ == "__main__":
    main()
