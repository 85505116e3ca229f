"""What every race does so that plait's peers are at their best."""

import argparse
import os
import sys
from collections.abc import Callable
from importlib import metadata
from importlib.util import find_spec
from typing import Any

import plait

Function = Callable[..., Any]

# With these, glibc keeps freed memory, as plait does, and a fresh result costs no page faults.
WARM_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_ARENA_MAX": "1", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


def parse_with_warm_heap(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """glibc reads its settings as a process starts, so this may start the script again."""
    parser.add_argument(
        "--warm-heap",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="spare the peers page faults",
    )
    options = parser.parse_args()
    if options.warm_heap and not WARM_HEAP.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **WARM_HEAP})
    return options


def is_installed(module: str) -> bool:
    return find_spec(module) is not None


def array_libraries(device: str) -> list[str]:
    """Of NumPy and PyTorch, those that can race on this device."""
    if device != "cpu":
        return ["torch"]
    return ["numpy", "torch"] if is_installed("torch") else ["numpy"]


def describe(device: str, *packages: str) -> str:
    """The device, and the version and the installer of each package that is there.

    The installer matters: conda-forge's torch.compile is several times slower than PyPI's.
    """
    parts = [f"{device}: {plait.device_info(device).name}", f"{plait.num_threads()} threads"]
    for name in packages:
        try:
            package = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue
        installer = (package.read_text("INSTALLER") or "an unknown installer").strip()
        parts.append(f"{name} {package.version} from {installer}")
    return "; ".join(parts)


def tuned_torch() -> Any:
    """PyTorch, on as many threads as plait, and like plait without TF32."""
    import torch

    torch.set_num_threads(plait.num_threads())
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return torch


def torch_device(device: str) -> str:
    """A GPU's peers go through CUDA."""
    return "cpu" if device == "cpu" else "cuda"


def torch_modes(device: str) -> list[str]:
    """The ways to run PyTorch. A race is against the fastest of them."""
    modes = ["torch", "torch.compile"]
    return modes if device == "cpu" else [*modes, *[f"{mode}+graph" for mode in modes]]


class CudaGraph:
    """A function of PyTorch's tensors that, once it is warm, is replayed as a CUDA graph.

    Each call does the function's work exactly once. There is a graph for each value of the
    arguments that are not tensors, and a replay overwrites that graph's last results.
    """

    # Compiling, tuning and an optimizer's first step cannot be captured.
    WARM_UP = 3

    def __init__(self, function: Function) -> None:
        self.torch = tuned_torch()
        self.function = function
        self.stream = self.torch.cuda.Stream()
        self.calls = 0
        self.seen: set[tuple[Any, ...]] = set()
        self.graphs: dict[tuple[Any, ...], tuple[Any, list[Any], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        is_tensor = self.torch.is_tensor
        key = tuple(x for x in arguments if not is_tensor(x))
        if key not in self.graphs:
            self.calls += 1
            if self.calls <= self.WARM_UP or key not in self.seen:
                self.seen.add(key)
                return self.warm_up(arguments)
            graph = self.torch.cuda.CUDAGraph()
            inputs = [x.clone() if is_tensor(x) else x for x in arguments]
            with self.torch.cuda.graph(graph, stream=self.stream):
                self.graphs[key] = graph, inputs, self.function(*inputs)
        graph, inputs, results = self.graphs[key]
        for static, given in zip(inputs, arguments, strict=True):
            if is_tensor(given):
                static.copy_(given)
        graph.replay()
        return results

    def warm_up(self, arguments: tuple[Any, ...]) -> Any:
        """On the stream that will be captured, since autograd and cuBLAS keep state for each."""
        cuda = self.torch.cuda
        cuda.synchronize()
        with cuda.stream(self.stream):
            results = self.function(*arguments)
        cuda.synchronize()
        return results


def compiled_for(mode: str, function: Function, **options: Any) -> Function:
    """`function` through torch.compile, if the mode has that."""
    result: Function = tuned_torch().compile(function, **options) if "compile" in mode else function
    return result


def replayed_for(mode: str, function: Function) -> Function:
    """`function` as a CUDA graph, if the mode has that."""
    return CudaGraph(function) if mode.endswith("+graph") else function


def adamw_for(mode: str, weights: list[Any], rate: float) -> Any:
    return tuned_torch().optim.AdamW(weights, rate, fused=True, capturable=mode.endswith("+graph"))


def channels_last(x: Any) -> Any:
    """The layout in which cuDNN and oneDNN convolve."""
    return x.contiguous(memory_format=tuned_torch().channels_last)
