"""Times what a formula's first call takes beyond later ones, for each kernel that it compiles.

One process finds the disk cache empty, and a second finds what the first left there.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from formulas import Workload, workloads

import plait


def call(workload: Workload, inputs: list[plait.Tensor]) -> None:
    result = workload.formula(plait, *inputs)
    plait.synchronize(*(result if isinstance(result, tuple) else [result]))


def extra_seconds(device: str, cache: str) -> dict[str, float]:
    plait.set_default_device(device)
    plait.set_cache_dir(cache)
    extra = {}
    for workload in workloads(1 if device == "cpu" else 2):
        inputs = [plait.random.uniform(0.5, 1.5, shape) for shape in workload.shapes]
        # That starts the device and its compiler. Memory for results has been used before.
        plait.synchronize(*inputs, *[-inputs[0] for _ in range(3)])
        plait.reset_stats()
        first, *later = timeit.repeat(partial(call, workload, inputs), repeat=10, number=1)
        kernels = max(plait.stats().kernels_compiled, 1)
        extra[workload.name] = (first - statistics.median(later)) / kernels
    return extra


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    # The drivers have caches of their own.
    os.environ.update(CUDA_CACHE_DISABLE="1", __GL_SHADER_DISK_CACHE="0")
    spawning = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool,
    ):
        empty, filled = pool.map(extra_seconds, [device] * 2, [cache] * 2)
    print(f"{'ms a kernel':<18}{'no cache':>10}{'from disk':>11}")
    for name in empty:
        print(f"{name:<18}{empty[name] * 1e3:>10.2f}{filled[name] * 1e3:>11.2f}")


if __name__ == "__main__":
    main()
