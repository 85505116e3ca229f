"""Times factorisations and Fourier transforms beside NumPy and PyTorch.

The ratio is plait's time over the faster peer's. NumPy factorises float32 in float64, and
transforms on one thread.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import peers

import plait

TURNS = 5

Case = tuple[str, Callable[..., Any], list[Any]]


def cases(dtype: str, more: bool) -> Iterator[Case]:
    """Each formula takes the library, and then the arrays."""
    rng = np.random.default_rng(0)

    def real(*shape: int) -> Any:
        return rng.standard_normal(shape).astype(dtype)

    def signal(*shape: int) -> Any:
        return real(*shape) + 1j * real(*shape)

    a = real(1024, 1024)
    yield "svd 1024", lambda xp, x: xp.linalg.svd(x), [a]
    yield "eigh 1024", lambda xp, x: xp.linalg.eigh(x), [a + a.T]
    yield "solve 1024", lambda xp, x, y: xp.linalg.solve(x, y), [a, real(1024)]
    yield "fft 2^20", lambda xp, x: xp.fft.fft(x), [signal(1 << 20)]
    if more:
        yield "solve 100000 of 3", lambda xp, x, y: xp.linalg.solve(x, y), [real(10**5, 3, 3)] * 2
        yield "rfft 2^20", lambda xp, x: xp.fft.rfft(x), [real(1 << 20)]
        yield "fft 1000003", lambda xp, x: xp.fft.fft(x), [signal(1_000_003)]
        yield "fft 1024 of 1000", lambda xp, x: xp.fft.fft(x), [signal(1024, 1000)]
        yield "fftn 1024 x 1024", lambda xp, x: xp.fft.fftn(x), [signal(1024, 1024)]


def milliseconds(calls: list[Callable[[], None]], seconds: float) -> list[float]:
    """The median of each, after a first run that loads libraries and makes plans.

    They take turns, so that a change in the machine's speed falls on all alike.
    """
    samples: list[list[float]] = [[] for _ in calls]
    for call in calls:
        call()
    for _ in range(TURNS):
        for call, own in zip(calls, samples, strict=True):
            time.sleep(min(seconds, 0.2))  # For the last one's idle threads to stop polling.
            end = time.perf_counter() + seconds / TURNS
            while (start := time.perf_counter()) < end:
                call()
                own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in samples]


def waited(wait: Callable[[Any], None], formula: Callable[..., Any], *arguments: Any) -> None:
    wait(formula(*arguments))


def wait_for_plait(results: Any) -> None:
    plait.synchronize(*(results if isinstance(results, tuple) else [results]))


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    parser.add_argument("--more", action="store_true", help="add batches and other lengths")
    parser.add_argument("--only", default="", help="the cases whose names have this in them")
    options = peers.parse_with_warm_heap(parser)
    libraries = peers.array_libraries(options.device)
    print(peers.describe(options.device, *libraries))
    print(f"{'ms':26}" + "".join(f"{who:>10}" for who in ["plait", *libraries]) + f"{'ratio':>8}")
    for dtype in ["float32", "float64"]:
        for name, formula, arrays in cases(dtype, options.more):
            if options.only not in name:
                continue
            tensors = [plait.asarray(x, device=options.device) for x in arrays]
            calls: list[Callable[[], None]] = [
                partial(waited, wait_for_plait, formula, plait, *tensors),
                *[peer_call(library, options.device, formula, arrays) for library in libraries],
            ]
            times = milliseconds(calls, options.seconds)
            cells = "".join(f"{each:10.3f}" for each in times)
            print(f"{name:18}{dtype:8}{cells}{times[0] / min(times[1:]):8.2f}", flush=True)


if __name__ == "__main__":
    main()
