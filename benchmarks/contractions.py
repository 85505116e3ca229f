"""Times einsum beside its peers, and beside what the hardware does on plainer work.

    python benchmarks/contractions.py pairwise|odd|permutations|orders|networks [CASES.json]

Without a file, a few cases of its own are run.
"""

import argparse
import importlib
import json
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers

import plait

Case = dict[str, Any]
Work = Callable[[], object]


def lattice(side: int, bond: int) -> Case:
    """A square of tensors, each joined to its neighbours."""
    edges = [
        (row * side + column, (row + down) * side + column + 1 - down)
        for row in range(side)
        for column in range(side)
        for down in (0, 1)
        if (row if down else column) + 1 < side
    ]
    inputs = [[i for i, edge in enumerate(edges) if site in edge] for site in range(side * side)]
    sizes = dict.fromkeys(range(len(edges)), bond)
    return {"name": f"lattice_{side}", "inputs": inputs, "output": [], "sizes": sizes}


def odd_case(seed: int) -> Case:
    """Two operands of about 10^7 elements, with extents from 3 to 250 in a random order."""
    generator = random.Random(seed)
    while True:
        labels = iter("abcdefghijklmnop")
        counts = [generator.choice([0, 0, 1]), *(generator.randint(1, 3) for _ in range(3))]
        batch, m, n, k = ([next(labels) for _ in range(count)] for count in counts)
        sizes = {label: round(3 * (250 / 3) ** generator.random()) for label in batch + m + n + k}
        terms = [batch + m + k, batch + k + n, batch + m + n]
        *operands, result = (math.prod(sizes[label] for label in term) for term in terms)
        gflop = 2e-9 * math.prod(sizes.values())
        if 5e6 <= max(operands) <= 2e7 and result <= 2e7 and 0.5 <= gflop <= 30:
            a, b, c = ("".join(generator.sample(term, len(term))) for term in terms)
            return {"equation": f"{a},{b}->{c}", "sizes": sizes}


OWN_CASES: dict[str, list[Case]] = {
    "pairwise": [
        {"equation": "bqhc,bkhc->bhqk", "sizes": dict(b=2, h=8, q=512, k=512, c=64)},
        {"equation": "aebf,cfde->abcd", "sizes": dict.fromkeys("abcdef", 40)},
        {"equation": "akb,ck->cba", "sizes": dict(a=320, b=320, c=32, k=256)},
    ],
    "odd": [odd_case(seed) for seed in range(32)],
    "permutations": [
        {"shape": [6000, 6000], "axes": [1, 0]},
        {"shape": [64, 80, 96, 72], "axes": [3, 1, 0, 2]},
    ],
    "orders": [lattice(6, 8), lattice(16, 2)],
    "networks": [lattice(6, 8)],
}


def optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.on_cpu = options.device == "cpu"
        self.torch: Any = peers.tuned_torch() if peers.is_installed("torch") else None
        self.generator = plait.random.default_rng(0)
        plait.set_default_device(options.device)

    def sample(self, shape: list[int], high: float = 1.0) -> plait.Tensor:
        x = self.generator.uniform(0, high, shape)
        plait.synchronize(x)
        return x

    def in_torch(self, x: plait.Tensor) -> Any:
        return self.torch.from_dlpack(x.to(peers.torch_device(self.options.device))).clone()

    def seconds(self, work: Work) -> float:
        """The median of whole calls, after one that is not counted."""
        # Another library's idle threads may still be spinning.
        time.sleep(0.3 if self.on_cpu else 0)
        times: list[float] = []
        while len(times) <= self.options.repeats:
            start = time.perf_counter()
            result = work()
            if isinstance(result, plait.Tensor):
                plait.synchronize(result)
            elif hasattr(result, "block_until_ready"):
                result.block_until_ready()
            elif not self.on_cpu:
                self.torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
            del result
        return statistics.median(times[1:])

    def rivals(self, equation: str, operands: list[plait.Tensor]) -> Iterator[tuple[str, Work]]:
        """Each gives a row-major result."""
        wanted = self.options.peers.split(",")
        if self.on_cpu and "numpy" in wanted:
            arrays = [np.asarray(x) for x in operands]
            yield "numpy", lambda: np.ascontiguousarray(np.einsum(equation, *arrays, optimize=True))
        if self.on_cpu and "tblis" in wanted and (tblis := optional("pytblis")):
            arrays = [np.asarray(x) for x in operands]
            yield "tblis", lambda: tblis.ascontiguousarray(tblis.einsum(equation, *arrays))
        if self.torch and "torch" in wanted:
            tensors = [self.in_torch(x) for x in operands]
            yield "torch", lambda: self.torch.einsum(equation, *tensors).contiguous()
        if "jax" in wanted and (jax := optional("jax")):
            compiled = jax.jit(partial(jax.numpy.einsum, equation, precision="highest"))
            place = jax.devices("cpu" if self.on_cpu else "gpu")[0]
            yield (
                "jax",
                partial(compiled, *[jax.device_put(np.asarray(x), place) for x in operands]),
            )

    def shares(self, equation: str, operands: list[plait.Tensor], limit: Work) -> dict[str, float]:
        least = self.seconds(limit)
        # A permutation alone would be a view.
        finish: Callable[[plait.Tensor], object] = (
            plait.Tensor.copy if len(operands) == 1 else plait.asarray
        )
        own = self.seconds(lambda: finish(plait.einsum(equation, *operands)))
        theirs = {
            name: least / self.seconds(work) for name, work in self.rivals(equation, operands)
        }
        return {"ms": own * 1e3, "plait": least / own, **theirs}

    def pairwise(self, case: Case) -> dict[str, float] | None:
        """Shares of the speed of OpenBLAS or cuBLAS on an equal, plain product."""
        equation, sizes = case["equation"], case["sizes"]
        a, b, c = equation.replace("->", ",").split(",")
        batch, m, k, n = (
            math.prod(sizes[label] for label in group)
            for group in ({*a} & {*b} & {*c}, {*a} - {*b}, {*a} - {*c}, {*b} - {*a})
        )
        if self.on_cpu and 2e-9 * batch * m * n * k > self.options.gflop:
            return None
        operands = [self.sample([sizes[label] for label in term]) for term in (a, b)]
        convert = np.asarray if self.on_cpu else self.in_torch
        left = convert(operands[0]).reshape(batch, m, k)
        right = convert(operands[1]).reshape(batch, k, n)
        out = left @ right
        matmul = np.matmul if self.on_cpu else self.torch.matmul
        verify(equation, operands)
        return self.shares(equation, operands, lambda: matmul(left, right, out=out))

    odd = pairwise

    def permutations(self, case: Case) -> dict[str, float]:
        """Shares of the speed of plait's own plain pass, `-x`, over the same bytes."""
        labels = "abcdefghijklmnop"[: len(case["axes"])]
        equation = f"{labels}->{''.join(labels[axis] for axis in case['axes'])}"
        x = self.sample(case["shape"])
        return self.shares(equation, [x], lambda: -x)

    def orders(self, case: Case) -> dict[str, float]:
        """log10 of the multiplications. A network that fits in memory gets the short search."""
        seconds = self.options.seconds or (2 if case.get("fits_4gb", True) else 60)
        inputs, output = case["inputs"], case["output"]
        sizes = {int(label): size for label, size in case["sizes"].items()}
        start = time.perf_counter()
        plan = plait.einsum_path(inputs, output, sizes, seconds=seconds)
        row = {"s": time.perf_counter() - start, "plait": cost_of(plan.path, inputs, output, sizes)}
        if "best_known_log10_flops" in case:
            row["over best known"] = row["plait"] - case["best_known_log10_flops"]
        if "cotengra" in self.options.peers and (cotengra := optional("cotengra")):
            search = cotengra.HyperOptimizer(max_time=seconds, max_repeats=10**9, reconf_opts={})
            letter = cotengra.get_symbol
            tree = search.search(
                [[letter(label) for label in term] for term in inputs],
                [letter(label) for label in output],
                {letter(label): size for label, size in sizes.items()},
            )
            row["cotengra"] = cost_of(tree.get_path(), inputs, output, sizes)
        return row

    def networks(self, case: Case) -> dict[str, float] | None:
        """Speed over PyTorch's, led along the same path by opt_einsum, or as a CUDA graph."""
        if not case.get("fits_4gb", True):
            return None
        inputs, output = case["inputs"], case["output"]
        sizes = {int(label): size for label, size in case["sizes"].items()}
        plan = plait.einsum_path(inputs, output, sizes)
        # So scaled, the results are near one.
        terms = sum(math.log(size) for label, size in sizes.items() if label not in output)
        high = 2 * math.exp(-terms / len(inputs))
        operands = [self.sample([sizes[label] for label in term], high) for term in inputs]
        opt_einsum = importlib.import_module("opt_einsum")
        *words, last = ("".join(map(opt_einsum.get_symbol, term)) for term in [*inputs, output])
        equation = f"{','.join(words)}->{last}"
        ours = partial(plait.einsum, equation, *operands, optimize=plan)
        shapes = [x.shape for x in operands]
        expression = opt_einsum.contract_expression(equation, *shapes, optimize=plan.path)
        theirs = partial(expression, *[self.in_torch(x) for x in operands])
        np.testing.assert_allclose(np.asarray(ours()), theirs().cpu().numpy(), rtol=2e-3)
        ways: list[Work] = [lambda: theirs().contiguous()]
        if not self.on_cpu:
            ways.append(peers.CudaGraph(ways[0]))
            for _ in range(peers.CudaGraph.WARM_UP):
                ways[-1]()
        own = self.seconds(ours)
        return {"ms": own * 1e3, "over torch": min(map(self.seconds, ways)) / own}


def verify(equation: str, operands: list[plait.Tensor]) -> None:
    """Checks the result's last element against float64."""
    *terms, output = equation.replace("->", ",").split(",")
    parts = [
        np.asarray(x[tuple(slice(-1, None) if label in output else slice(None) for label in term)])
        for x, term in zip(operands, terms, strict=True)
    ]
    found = plait.einsum(equation, *operands)[(-1,) * len(output)].item()
    np.testing.assert_allclose(
        found, np.einsum(equation, *parts, dtype=np.float64).item(), rtol=1e-4
    )


def cost_of(path: Any, inputs: list[list[int]], output: list[int], sizes: dict[int, int]) -> float:
    """Counted here, so that no library marks its own work."""
    left = [set(term) for term in inputs]
    total = 0
    for step in path:
        labels = set().union(*[left.pop(i) for i in sorted(step, reverse=True)])
        total += math.prod(sizes[label] for label in labels)
        left.append(labels & set(output).union(*left))
    return math.log10(total)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=OWN_CASES)
    parser.add_argument("cases", nargs="?", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peers", default="numpy,torch,jax,tblis,cotengra")
    parser.add_argument("--rows", default="::", help="a slice of the cases, such as ::4")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--gflop", type=float, default=100, help="the largest case for a CPU")
    parser.add_argument("--seconds", type=float, help="for each search")
    options = peers.parse_with_warm_heap(parser)
    packages = ["numpy", "torch", "jax", "pytblis", "opt_einsum", "cotengra"]
    print(peers.describe(options.device, *packages))
    cases = json.loads(options.cases.read_text()) if options.cases else OWN_CASES[options.suite]
    chosen = slice(*[int(part) if part else None for part in options.rows.split(":")])

    measure = getattr(Bench(options), options.suite)
    print(measure.__doc__)
    rows = []
    for case in cases[chosen]:
        if (row := measure(case)) is None:
            continue
        rows.append(row)
        name = case.get("equation") or (
            f"{case['shape']} {case['axes']}" if "axes" in case else case["name"]
        )
        print(f"{name:<48}", *[f"{key} {value:7.2f} " for key, value in row.items()], flush=True)
    for key in [] if options.suite == "orders" else [key for key in rows[0] if key != "ms"]:
        values = [row[key] for row in rows]
        mean = statistics.geometric_mean(values)
        print(f"{key}: geometric mean {mean:.2f}, least {min(values):.2f}, of {len(values)}")


if __name__ == "__main__":
    main()
