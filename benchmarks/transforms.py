"""Times vmap, jvp, jacobian and hessian beside PyTorch's torch.func, on the same numbers.

The ratio is plait's time over PyTorch's. `kernels` counts plait's in one call.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import peers
from linear_algebra import milliseconds

import plait

Case = tuple[str, Callable[..., Any], list[Any]]


def dense(lib: Any, weights: list[Any], x: Any) -> Any:
    for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = lib.xp.tanh(lib.nn.linear(x, weight, bias))
    return lib.nn.linear(x, *weights[-2:])


def convolutional(lib: Any, weights: list[Any], x: Any) -> Any:
    for weight in weights[:2]:
        x = lib.nn.max_pool2d(lib.xp.relu(lib.nn.conv2d(x, weight, padding=1)), 2)
    return lib.nn.linear(x.reshape(-1), *weights[2:])


def per_example(network: Callable[..., Any], lib: Any, x: Any, labels: Any, *weights: Any) -> Any:
    def loss(weights: list[Any], x: Any, label: Any) -> Any:
        return lib.nn.cross_entropy(network(lib, weights, x), label)

    return lib.vmap(lib.grad(loss), (None, 0, 0))(list(weights), x, labels)


def jacobians(lib: Any, x: Any, *weights: Any) -> Any:
    return [lib.vmap(lib.jacobian(partial(dense, lib, list(weights))))(x)]


def hessians(lib: Any, x: Any, *weights: Any) -> Any:
    return [lib.vmap(lib.hessian(lambda x: dense(lib, list(weights), x)[0]))(x)]


def hessian_times_vector(lib: Any, x: Any, *weights: Any) -> Any:
    gradient = lib.grad(lambda weights: (dense(lib, weights, x) ** 2).mean())
    return lib.jvp(gradient, (list(weights),), (list(weights),))[1]


def cases() -> Iterator[Case]:
    """Each formula takes the library, and then the arrays. It gives a list."""
    rng = np.random.default_rng(0)

    def real(*shape: int) -> Any:
        return (rng.standard_normal(shape) / np.sqrt(shape[-1])).astype("float32")

    def layers(*widths: int) -> list[Any]:
        pairs = itertools.pairwise(widths)
        return [x for before, after in pairs for x in (real(after, before), real(after))]

    labels = rng.integers(10, size=256)
    for widths in [(32, 64, 10), (64, 128, 128, 10), (784, 128, 10)]:
        name = f"256 gradients, {'-'.join(map(str, widths))}"
        yield name, partial(per_example, dense), [real(256, widths[0]), labels, *layers(*widths)]
    filters = [real(16, 1, 3, 3), real(32, 16, 3, 3), *layers(32 * 7 * 7, 10)]
    images = real(256, 1, 28, 28)
    yield (
        "256 gradients, convolutions",
        partial(per_example, convolutional),
        [images, labels, *filters],
    )
    yield "256 Jacobians, 64-128-10", jacobians, [real(256, 64), *layers(64, 128, 10)]
    yield "1024 Hessians, 3-64-64-1", hessians, [real(1024, 3), *layers(3, 64, 64, 1)]
    yield "Hessian times vector", hessian_times_vector, [real(256, 784), *layers(784, 256, 10)]


def libraries() -> tuple[Any, Any]:
    torch = peers.tuned_torch()
    names = ["vmap", "grad", "jvp", "hessian"]
    ours = {name: getattr(plait, name) for name in names}
    theirs = {name: getattr(torch.func, name) for name in names}
    return (
        SimpleNamespace(xp=plait, nn=plait.nn, jacobian=plait.jacobian, **ours),
        SimpleNamespace(xp=torch, nn=torch.nn.functional, jacobian=torch.func.jacrev, **theirs),
    )


def race(case: Case, device: str, seconds: float) -> str:
    name, formula, arrays = case
    ours, theirs = libraries()
    own = [plait.asarray(x, device=device) for x in arrays]
    peer = [theirs.xp.from_numpy(x).to(peers.torch_device(device)) for x in arrays]
    for found, expected in zip(formula(ours, *own), formula(theirs, *peer), strict=True):
        # By the norm, since rounding may put an example on the other side of a kink.
        right = expected.cpu().numpy()
        if not np.linalg.norm(np.asarray(found) - right) < 1e-2 * np.linalg.norm(right):
            raise ValueError(f"{name}: the results differ")

    def run_plait() -> None:
        plait.synchronize(*formula(ours, *own))

    def run_torch() -> None:
        formula(theirs, *peer)
        if device != "cpu":
            theirs.xp.cuda.synchronize()

    plait.reset_stats()
    run_plait()
    kernels = plait.stats().kernels_launched
    first, second = milliseconds([run_plait, run_torch], seconds, turns=3)
    return f"{name:32}{first:10.3f}{second:10.3f}{second / first:8.2f}{kernels:9}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    parser.add_argument("--only", default="", help="the cases whose names have this in them")
    options = peers.parse_with_warm_heap(parser)
    print(peers.describe(options.device, "torch"))
    print(f"{'ms':32}{'plait':>10}{'torch':>10}{'ratio':>8}{'kernels':>9}")
    for case in cases():
        if options.only in case[0]:
            print(race(case, options.device, options.seconds), flush=True)


if __name__ == "__main__":
    main()
