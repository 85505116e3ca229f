"""Races the fusion suite in plait, and in NumPy, PyTorch and JAX where they are installed."""

import argparse
import math
import os
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from contenders import Contender, installed
from formulas import Workload, workloads

import plait

# Contenders take turns, so that a change in the machine's speed falls on all alike.
TURNS = 5
TURN_SECONDS = 0.1

# Seconds, by workload and then by contender.
Table = dict[str, dict[str, float]]


def finished(contender: Contender, function: Callable[..., Any], inputs: list[Any]) -> Any:
    result = function(*inputs)
    results = result if isinstance(result, tuple) else (result,)
    contender.wait(results)
    return results


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(workload: Workload, field: list[Contender], medians: Table, firsts: Table) -> None:
    name = workload.formula.__name__
    random = np.random.default_rng(0)
    arrays = [random.random(shape, np.float32) + 0.5 for shape in workload.shapes]
    exact = workload.formula(np, *[array.astype(np.float64) for array in arrays])
    exact = exact if isinstance(exact, tuple) else (exact,)

    calls, firsts[name] = {}, {}
    for each in field:
        inputs = [each.upload(array) for array in arrays]
        each.wait(inputs)
        call = calls[each.name] = partial(finished, each, each.prepare(workload.formula), inputs)
        firsts[name][each.name] = seconds_of(call)
        for found, wanted in zip(call(), exact, strict=True):
            if not np.abs(each.download(found) - wanted).max() <= 1e-4 * np.abs(wanted).max():
                raise SystemExit(f"{name}: {each.name} differs from NumPy in float64")

    samples: dict[str, list[float]] = {each.name: [] for each in field}
    for _ in range(TURNS):
        for contender, call in calls.items():
            time.sleep(0.05)  # For the last contender's idle threads to stop polling.
            end = time.perf_counter() + TURN_SECONDS
            while time.perf_counter() < end:
                samples[contender].append(seconds_of(call))
    medians[name] = {contender: statistics.median(own) for contender, own in samples.items()}


def print_table(title: str, table: Table) -> None:
    names = list(next(iter(table.values())))
    print(f"\n{title:<18}" + "".join(f"{name:>15}" for name in [*names, "best / plait"]))
    for workload, row in table.items():
        best = min((row[name] for name in names[1:]), default=math.nan)
        cells = "".join(f"{row[name] * 1e3:>15.3f}" for name in names)
        print(f"{workload:<18}{cells}{best / row['plait']:>15.2f}")


def print_recording(device: str) -> None:
    """Chains are short enough that nothing starts to run. The time includes dropping them."""
    x = plait.asarray(np.ones(16, np.float32), device=device)
    print(f"\n{'recording':<18}{'ns':>15}")
    for step in ["z + x", "z * 0.5", "exp(z)"]:
        timer = timeit.Timer("z = x\n" + f"z = {step}\n" * 100, globals={"x": x, "exp": plait.exp})
        print(f"{step:<18}{statistics.median(timer.repeat(101, 20)) / 2000 * 1e9:>15.0f}")


def draw(medians: Table, title: str, path: Path) -> None:
    """An SVG with a bar for each peer's time over plait's, on a logarithmic scale."""
    colours = {
        "NumPy": "#4d77cf",
        "torch": "#f0a58f",
        "torch.compile": "#d9482b",
        "jax.jit": "#2a9d8f",
    }
    peers = list(next(iter(medians.values())))[1:]
    pitch = 11 * len(peers) + 9
    height = 60 + pitch * len(medians)

    def x_of(ratio: float) -> float:
        return 210 + 75 * math.log2(max(ratio, 0.5))

    def label(x: float, y: float, text: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{text}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts.append(label(10, 18, f"Time as a multiple of plait's: {title}", 'font-size="14"'))
    parts += [
        label(210 + 100 * i, 40, f"■ {p}", f'fill="{colours[p]}"') for i, p in enumerate(peers)
    ]
    for row, (workload, seconds) in enumerate(medians.items()):
        parts.append(label(10, 55 + pitch * (row + 0.5), workload))
        for i, peer in enumerate(peers):
            ratio, y = seconds[peer] / seconds["plait"], 55 + pitch * row + 11 * i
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
    parser.add_argument("--device", help="by default, plait's")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the results in")
    options = parser.parse_args()
    device = options.device or str(plait.default_device())
    title = plait.device_info(device).name
    print(f"{device}: {title}")

    medians: Table = {}
    firsts: Table = {}
    # A first call finds no kernel left over from another run.
    with tempfile.TemporaryDirectory() as caches:
        plait.set_cache_dir(Path(caches, "plait"))
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = caches
        field = installed(device)
        for workload in workloads(1 if device == "cpu" else 2):
            if options.name in workload.formula.__name__:
                race(workload, field, medians, firsts)
    if medians:
        print_table("median, ms", medians)
        print_table("first call, ms", firsts)
        if options.chart:
            draw(medians, title, options.chart)
    print_recording(device)


if __name__ == "__main__":
    main()
