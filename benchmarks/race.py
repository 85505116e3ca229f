"""Races the fusion suite in plait, and in NumPy, PyTorch and JAX where they are installed."""

import argparse
import math
import os
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
from contenders import Contender, installed
from formulas import Workload, other_workloads, workloads

import plait

# Contenders take turns, so that a change in the machine's speed falls on all alike.
TURNS = 5
TURN_SECONDS = 0.1

SUMMARIES: dict[str, Callable[[Any], float]] = {
    "geometric mean": statistics.geometric_mean,
    "worst row": min,
}

# Seconds, by workload and then by contender.
Table = dict[str, dict[str, float]]


def finished(contender: Contender, function: Callable[[], Any]) -> Any:
    result = function()
    results = result if isinstance(result, tuple) else (result,)
    contender.wait(results)
    return results


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(
    workload: Workload, device: str, field: list[Contender], medians: Table, firsts: Table
) -> None:
    name = workload.name
    random = np.random.default_rng(0)
    arrays = [random.random(shape, np.float32) + 0.5 for shape in workload.shapes]
    # Every library's results are compared with these, so the peers check them too.
    wide = workload.formula(plait, *[plait.asarray(x, "float64", device=device) for x in arrays])
    exact = [np.asarray(x.astype("float32")) for x in (wide if isinstance(wide, tuple) else [wide])]
    del wide

    calls, firsts[name] = {}, {}
    for each in field:
        inputs = [each.upload(array) for array in arrays]
        # Memory for the results has been used before, so a first call pays only for being new.
        each.wait([*inputs, *[each.upload(wanted) for wanted in exact]])
        function = each.replayed(partial(each.prepare(workload.formula), *inputs))
        call = calls[each.name] = partial(finished, each, function)
        firsts[name][each.name] = seconds_of(call)
        for _ in range(peers.CudaGraph.WARM_UP):
            call()
        for found, wanted in zip(call(), exact, strict=True):
            some = slice(None, None, 1 + wanted.size // 1_000_003)
            gap = np.abs(each.download(found).ravel()[some] - wanted.ravel()[some])
            if not gap.max() <= 1e-4 * np.abs(wanted.ravel()[some]).max():
                print(f"{name}: {each.name} differs from the result in float64")
                if each.name.startswith("plait"):
                    raise SystemExit(1)

    samples: dict[str, list[float]] = {each.name: [] for each in field}
    for _ in range(TURNS):
        for contender, call in calls.items():
            time.sleep(0.05)  # For the last contender's idle threads to stop polling.
            end = time.perf_counter() + TURN_SECONDS
            while time.perf_counter() < end:
                samples[contender].append(seconds_of(call))
    medians[name] = {contender: statistics.median(own) for contender, own in samples.items()}
    print(name, *[f"{seconds * 1e3:.3f}" for seconds in medians[name].values()], file=sys.stderr)


def print_table(title: str, table: Table) -> None:
    """Each of plait's columns comes again, as its speed over the fastest peer's."""
    names = list(next(iter(table.values())))
    own = [name for name in names if name.startswith("plait")]
    width = max(12, *map(len, names)) + 2
    print(f"\n{title:<22}" + "".join(f"{name:>{width}}" for name in names) + "  best peer / plait")
    ratios = []
    for workload, row in table.items():
        best = min((row[name] for name in names if name not in own), default=math.nan)
        ratios.append([best / row[name] for name in own])
        cells = "".join(f"{row[name] * 1e3:>{width}.3f}" for name in names)
        print(f"{workload:<22}{cells}" + "".join(f"{ratio:>7.2f}" for ratio in ratios[-1]))
    for label, sum_up in SUMMARIES.items():
        cells = "".join(f"{sum_up(column):>7.2f}" for column in zip(*ratios, strict=True))
        print(f"{label:<{22 + width * len(names)}}{cells}")


def print_overheads(device: str, field: list[Contender]) -> None:
    """Chains are short enough that nothing starts to run. The time includes dropping them."""

    ones = np.ones(16, np.float32)
    names = {"x": plait.asarray(ones, device=device), "exp": plait.exp}
    # Each timer, and the operations in its code.
    timers = {
        f"record {step}": (timeit.Timer("z = x\n" + f"z = {step}\n" * 100, globals=names), 100)
        for step in ["z + x", "z * 0.5", "exp(z)"]
    }
    for each in field:
        if each.name in ("NumPy", "torch") or each.name.startswith("plait"):
            for code in ["(x + x).tolist()", "x.sum().item()"]:
                timer = timeit.Timer(code, globals={"x": each.upload(ones)})
                timers[f"{code} in {each.name}"] = timer, 1
    turns = [
        [statistics.median(timer.repeat(11, 20)) / 20 / count for timer, count in timers.values()]
        for _ in range(41)
    ]
    print(f"\n{'on 16 elements':<44}{'ns':>8}")
    for label, seconds in zip(timers, zip(*turns, strict=True), strict=True):
        print(f"{label:<44}{statistics.median(seconds) * 1e9:>8.0f}")


def draw(medians: Table, title: str, path: Path) -> None:
    """An SVG with a bar for each peer's time over plait's, on a logarithmic scale.

    PyTorch's bars are of the faster run, with a CUDA graph or without.
    """
    colours = {
        "NumPy": "#4d77cf",
        "torch": "#f0a58f",
        "torch.compile": "#d9482b",
        "jax.jit": "#2a9d8f",
    }
    own, *others = next(iter(medians.values()))
    drawn = [name for name in others if name in colours]
    pitch = 11 * len(drawn) + 9
    height = 60 + pitch * len(medians)

    def x_of(ratio: float) -> float:
        return 210 + 75 * math.log2(max(ratio, 0.35))

    def label(x: float, y: float, text: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{text}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts.append(label(10, 18, f"Time as a multiple of plait's: {title}", 'font-size="14"'))
    parts += [
        label(210 + 100 * i, 40, f"■ {p}", f'fill="{colours[p]}"') for i, p in enumerate(drawn)
    ]
    for row, (workload, seconds) in enumerate(medians.items()):
        parts.append(label(10, 55 + pitch * (row + 0.5), workload))
        for i, peer in enumerate(drawn):
            best = min(seconds[peer], seconds.get(f"{peer}+graph", math.inf))
            ratio, y = best / seconds[own], 55 + pitch * row + 11 * i
            left, right = sorted([x_of(1), x_of(ratio)])
            size = f'width="{right - left:.0f}" height="9"'
            parts.append(f'<rect x="{left:.0f}" y="{y}" {size} fill="{colours[peer]}"/>')
            parts.append(label(right + 4, y + 8, f"{ratio:.2f}", 'font-size="10"'))
    parts.append(f'<path d="M{x_of(1):.0f} 50V{height}" stroke="black"/>')
    frame = f'width="760" height="{height}" font-family="sans-serif" font-size="12"'
    body = "\n".join(parts)
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>\n{body}\n</svg>\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "name", nargs="?", default="", help="only workloads with this in their names"
    )
    parser.add_argument("--device", nargs="+", help="by default, plait's; or several of one GPU")
    parser.add_argument("--others", action="store_true", help="other formulas, sizes and axes")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the results in")
    options = peers.parse_with_warm_heap(parser)
    devices = options.device or [str(plait.default_device())]
    device = devices[0]
    title = plait.device_info(device).name
    print(peers.describe(device, "numpy", "torch", "triton", "jax"))

    medians: Table = {}
    firsts: Table = {}
    # A first call finds no kernel left over from another run.
    with tempfile.TemporaryDirectory() as caches:
        plait.set_cache_dir(Path(caches, "plait"))
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = caches
        field = installed(devices)
        suite = other_workloads if options.others else workloads
        for workload in suite(1 if device == "cpu" else 2):
            if options.name in workload.name:
                race(workload, device, field, medians, firsts)
    if medians:
        print_table("median, ms", medians)
        print_table("first call, ms", firsts)
        if options.chart:
            draw(medians, title, options.chart)
    print_overheads(device, field)


if __name__ == "__main__":
    main()
