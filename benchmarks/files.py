"""Times loading beside the fastest peer, and measures the memory that it takes on the host.

    python benchmarks/files.py [--device cuda] [--megabytes 1000] [--folder DIR]

Each load runs in a new process, from the page cache, and ends when the values are on the device.
The peers are NumPy, safetensors, pandas, PyArrow and Polars, where they are installed.
PyTorch takes their arrays to a GPU.
"""

import argparse
import importlib
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import peers

import plait

# Text is this many times smaller than the binary files, as NumPy would take minutes otherwise.
TEXT_SHARE = 10
COLUMNS = 10

READERS = {
    ".npy": ["numpy"],
    ".safetensors": ["safetensors"],
    ".csv": ["numpy", "pandas", "pyarrow", "polars"],
}

Arrays = list[Any]


def write_npy(path: Path, size: int) -> None:
    np.save(path, np.random.default_rng(0).random(size // 4, np.float32))


def write_safetensors(path: Path, size: int) -> None:
    layers = np.random.default_rng(0).random((16, size // 64), np.float32)
    plait.save(path, {f"layer.{i}": layer for i, layer in enumerate(layers)})


def write_table(spelling: str, path: Path, size: int) -> None:
    """A block of random rows, as many times as it takes."""
    np.savetxt(path, np.random.default_rng(0).normal(0, 1000, (5000, COLUMNS)), spelling, ",")
    block = path.read_bytes()
    path.write_bytes(block * max(1, round(size / TEXT_SHARE / len(block))))


FILES: dict[str, Callable[[Path, int], None]] = {
    "float32.npy": write_npy,
    "float32.safetensors": write_safetensors,
    "integers.csv": partial(write_table, "%d"),
    "6_decimals.csv": partial(write_table, "%.6f"),
    "18_decimals.csv": partial(write_table, "%.18e"),
}


def with_plait(device: str, path: Path) -> Arrays:
    found = plait.load(path, device=device)
    tensors = list(found.values()) if isinstance(found, dict) else [found]
    plait.synchronize(*tensors)
    return tensors


def read_table(peer: str, path: Path) -> Any:
    if peer == "numpy":
        return np.loadtxt(path, np.int64 if "integers" in path.name else float, delimiter=",")
    if peer == "pyarrow":
        csv = importlib.import_module("pyarrow.csv")
        table = csv.read_csv(path, csv.ReadOptions(autogenerate_column_names=True))
        return np.array([column.to_numpy() for column in table.columns]).T
    no_header = {"header": None} if peer == "pandas" else {"has_header": False}
    return importlib.import_module(peer).read_csv(path, **no_header).to_numpy()


def with_peer(peer: str, device: str, path: Path) -> Arrays:
    if path.suffix == ".safetensors":
        module = importlib.import_module(f"safetensors.{'numpy' if device == 'cpu' else 'torch'}")
        arrays = list(module.load_file(path, *([] if device == "cpu" else ["cuda"])).values())
    elif path.suffix == ".npy":
        arrays = [np.load(path)]
    else:
        arrays = [read_table(peer, path)]
    if device != "cpu":
        import torch

        arrays = [torch.as_tensor(array, device="cuda") for array in arrays]
        torch.cuda.synchronize()
    return arrays


def peers_for(device: str, path: Path) -> list[str]:
    if device != "cpu" and not peers.is_installed("torch"):
        return []
    return [peer for peer in READERS[path.suffix] if peers.is_installed(peer)]


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def measure(load: Callable[[Path], Arrays], path: Path, small: Path) -> tuple[float, int, float]:
    """The seconds, the growth of the peak of memory, and a sum by which to compare the values."""
    load(small)  # This opens the device, and imports what the peer needs.
    before = resident_bytes("VmRSS")
    start = time.perf_counter()
    arrays = load(path)
    seconds = time.perf_counter() - start
    growth = resident_bytes("VmHWM") - before
    return seconds, growth, sum(float(abs(array).sum()) for array in arrays)


def race(loads: list[Callable[[Path], Arrays]], path: Path, small: Path, runs: int) -> list[Any]:
    """The medians of `measure` for each. They take turns."""
    samples: list[list[tuple[float, int, float]]] = [[] for _ in loads]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for _ in range(runs):
            for load, found in zip(loads, samples, strict=True):
                # A virtual machine gives idle pages back to its host, and whoever touched them
                # first would pay ten times over.
                np.ones(4 * path.stat().st_size, np.uint8)
                found.append(fresh.submit(measure, load, path, small).result())
    results = [np.median(found, axis=0) for found in samples]
    if not np.allclose([result[2] for result in results], results[0][2], rtol=1e-4):
        raise RuntimeError(f"the contenders disagree on {path.name}")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", help="where the files are written; by default, a temporary one")
    options = parser.parse_args()

    print(peers.describe(options.device, *READERS[".csv"], "safetensors"), end="\n\n")
    headings = ["file", "MB", "plait, s", "fastest peer", "its time, s", "speed over the peer"]
    headings += ["memory over the file: plait", "peer", "time over that of a tenth"]
    print("|", " | ".join(headings), "|")
    print("| --- |" + " --: |" * 8)
    for name, write in FILES.items():
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            whole, tenth, small = (
                Path(folder, f"{size}_{name}") for size in ["whole", "tenth", "small"]
            )
            for path, share in [(whole, 1), (tenth, 10), (small, 100_000)]:
                write(path, options.megabytes * 10**6 // share)
            rivals = peers_for(options.device, whole)
            bound: list[Callable[[Path], Arrays]] = [partial(with_plait, options.device)]
            bound += [partial(with_peer, peer, options.device) for peer in rivals]
            ours, *theirs = race(bound, whole, small, options.runs)
            [ours_on_tenth] = race(bound[:1], tenth, small, options.runs)
            results = dict(zip(rivals, theirs, strict=True)) or {"none": [np.nan] * 3}
            fastest, peer = min(results.items(), key=lambda result: result[1][0])
            size = whole.stat().st_size
        cells = [name, f"{size / 1e6:.0f}", f"{ours[0]:.3f}", fastest, f"{peer[0]:.3f}"]
        ratios = [peer[0] / ours[0], ours[1] / size, peer[1] / size, ours[0] / ours_on_tenth[0]]
        print("|", " | ".join(cells + [f"{ratio:.2f}" for ratio in ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
