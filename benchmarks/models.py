"""Races real networks in plait and in PyTorch (eager, compiled, and as CUDA graphs), in float32."""

import argparse
import contextlib
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
from networks import GPT2, SMALL, Function, Library, resnet, resnet_weights

import plait

# Contenders take turns, so that a change in the machine's speed falls on all alike.
TURNS = 6
WARM_UP = peers.CudaGraph.WARM_UP + 2

# Does one unit of work, waits for it, and gives what all contenders must agree on.
Step = Callable[[], Any]


@dataclass
class Contender:
    library: Library
    upload: Function
    borrow: Function  # A context manager that reads a NumPy array in place.
    download: Function
    no_grad: Function
    adamw: Function
    peak_bytes: Callable[[], int]
    compiled: Function = lambda function: function
    replayed: Function = lambda function: function


def with_plait(device: str) -> Contender:
    nn = plait.nn
    plait.set_default_device(device)
    library = Library(
        *(nn.linear, nn.embedding, nn.layer_norm, partial(plait.gelu, approximate="tanh")),
        *(plait.relu, partial(nn.attention, causal=True), nn.conv2d, nn.batch_norm),
        *(nn.max_pool2d, nn.cross_entropy, plait.permute_dims),
    )
    return Contender(
        library,
        plait.asarray,
        plait.borrow,
        np.asarray,
        plait.no_grad,
        nn.AdamW,
        lambda: plait.stats().peak_bytes,
    )


def with_torch(device: str, mode: str) -> Contender:
    torch, device = peers.tuned_torch(), peers.torch_device(device)
    f = torch.nn.functional

    def upload(array: Any) -> Any:
        x = torch.tensor(array, device=device)
        return peers.channels_last(x) if x.ndim == 4 else x

    def attention(query: Any, key: Any, value: Any) -> Any:
        return f.scaled_dot_product_attention(query, key, value, is_causal=query.shape[-2] > 1)

    library = Library(
        *(f.linear, f.embedding, f.layer_norm, partial(f.gelu, approximate="tanh")),
        *(f.relu, attention, f.conv2d, f.batch_norm, f.max_pool2d, f.cross_entropy, torch.permute),
    )
    return Contender(
        library,
        upload,
        lambda array: contextlib.nullcontext(torch.from_numpy(array)),
        lambda tensor: tensor.detach().cpu().numpy(),
        # A capture in inference mode would leave the generator unfit for the captures of training.
        torch.no_grad if mode.endswith("+graph") else torch.inference_mode,
        partial(peers.adamw_for, mode),
        torch.cuda.max_memory_allocated,
        partial(peers.compiled_for, mode),
        partial(peers.replayed_for, mode),
    )


def contender_named(who: str, device: str) -> Contender:
    return with_plait(device) if who == "plait" else with_torch(device, who)


def decoding(who: Contender, device: str) -> Step:
    """One token of GPT-2, at batch 1, with from 128 to 255 before it."""
    weights = {name: who.upload(array) for name, array in GPT2.weights().items()}
    shape = (2, 1, GPT2.heads, GPT2.context, GPT2.width // GPT2.heads)
    past = np.random.default_rng(1).standard_normal(shape, np.float32)
    cache = [who.upload(past) for _ in range(GPT2.layers)]
    forward = who.compiled(partial(GPT2.logits, who.library))
    next_token = who.replayed(lambda token, start: forward(weights, token, cache, start).argmax(-1))

    def tokens() -> Iterator[Any]:
        token = who.upload(np.zeros((1, 1), np.int64))
        while True:
            for start in range(128, 256):
                with who.no_grad():
                    token = next_token(token, start)
                yield token.item()

    return partial(next, tokens())


def training(who: Contender, device: str) -> Step:
    """A step of AdamW on a 6-layer transformer, from a batch on the host to its loss."""
    weights = {name: who.upload(x).requires_grad_() for name, x in SMALL.weights().items()}
    optimizer = who.adamw(list(weights.values()), 3e-4)
    loss_of = who.compiled(partial(SMALL.loss, who.library))
    random, shape = np.random.default_rng(1), (8 if device == "cpu" else 64, SMALL.context + 1)

    def update(tokens: Any) -> Any:
        loss = loss_of(weights, tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    step = who.replayed(update)
    return lambda: step(who.upload(random.integers(SMALL.vocabulary, size=shape))).item()


def classifying(who: Contender, device: str) -> Step:
    """ResNet-18 on a 224-pixel frame, in a buffer that is reused and whose rows are padded."""
    weights = {name: who.upload(array) for name, array in resnet_weights().items()}
    forward = who.replayed(partial(who.compiled(partial(resnet, who.library)), weights))
    buffer = np.random.default_rng(1).integers(256, size=(224, 768), dtype=np.uint8)
    frame = buffer[:, : 224 * 3].reshape(224, 224, 3)

    def step() -> Any:
        buffer[...] += 1
        with who.no_grad(), who.borrow(frame) as pixels:
            return who.download(forward(pixels.to(weights["head"].device)))

    return step


# Each with its steps in a turn, on a CPU and on a GPU.
WORKLOADS = {
    "gpt2": (decoding, 21, 128),
    "train": (training, 1, 10),
    "resnet": (classifying, 50, 50),
}


def race(name: str, device: str, field: list[str]) -> None:
    workload, on_cpu, on_gpu = WORKLOADS[name]
    steps = {who: workload(contender_named(who, device), device) for who in field}
    # Decoding has a CUDA graph for each position, which is captured on the second visit.
    warm_up = 2 * on_gpu if name == "gpt2" and device != "cpu" else WARM_UP
    answers = {who: [step() for _ in range(warm_up)] for who, step in steps.items()}
    for who in field:
        if not np.allclose(answers[who], answers[field[0]], rtol=1e-3, atol=1e-3):
            raise SystemExit(f"{name}: {who} and {field[0]} disagree")

    times: dict[str, list[float]] = {who: [] for who in field}
    for _ in range(TURNS):
        for who, step in steps.items():
            time.sleep(0.25)  # The last one's threads stop spinning.
            for _ in range(on_cpu if device == "cpu" else on_gpu):
                start = time.perf_counter()
                step()
                times[who].append(1e3 * (time.perf_counter() - start))
    for who in field:
        median, tail = np.percentile(times[who], [50, 99])
        ratio = median / np.median(times[field[0]])
        print(f"{name:8}{who:21}{median:9.2f} ms, 99th percentile {tail:9.2f}, {ratio:.2f} times")


def training_memory(who: str, device: str) -> float:
    """In MiB. On a CPU it is how far the process grows, so it needs one of its own."""

    def resident(field: str) -> int:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10

    contender = contender_named(who, device)
    contender.adamw([contender.upload(np.zeros(1, np.float32))], 1.0)  # It may import much.
    before = resident("VmRSS")
    step = training(contender, device)
    for _ in range(WARM_UP):
        step()
    return (resident("VmHWM") - before if device == "cpu" else contender.peak_bytes()) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)} and memory")
    parser.add_argument("--device", default=str(plait.default_device()))
    parser.add_argument("--field", nargs="+", choices=["plait", *peers.torch_modes("cuda")])
    arguments = peers.parse_with_warm_heap(parser)
    field = arguments.field or ["plait", *peers.torch_modes(arguments.device)]
    print(peers.describe(arguments.device, "torch", "triton"), flush=True)
    # Memory is measured in new processes, which a heap that never shrinks would inflate.
    for variable in peers.WARM_HEAP:
        os.environ.pop(variable, None)
    for name in arguments.workloads or [*WORKLOADS, "memory"]:
        if name != "memory":
            race(name, arguments.device, field)
            continue
        for who in field:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                peak = pool.apply(training_memory, (who, arguments.device))
            print(f"{name:8}{who:21}{peak:9.0f} MiB at the peak of training")


if __name__ == "__main__":
    main()
