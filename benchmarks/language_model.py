"""Times the Llama of examples/llama.py: a prompt, and tokens after a longer one.

Each model is a GGUF file, or a format such as q4_0 or bfloat16 for random weights in the shape of
Llama 3's 8 billion. With --llama-bench, llama.cpp takes turns with plait on each file.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import plait
from plait import Quantized, Tensor

sys.path.append(str(Path(__file__).parents[1] / "examples"))

import llama

PROMPT, DEPTH, TOKENS = 256, 512, 32


def random_model(format: str, dtype: plait.dtype, layers: int) -> llama.Llama:
    width, hidden, head, key_width, words = 4096, 14336, 128, 1024, 128256

    def matrix(rows: int, columns: int) -> Tensor | Quantized:
        values = plait.random.uniform(-0.02, 0.02, (rows, columns)).astype(dtype)
        if format[0] in "qQ" or format.startswith("f8"):
            return plait.quantize(values, format)
        plait.eval(values := values.astype(format))
        return values

    shapes = {"attn_q": (width, width), "attn_output": (width, width), "ffn_down": (width, hidden)}
    shapes |= dict.fromkeys(["attn_k", "attn_v"], (key_width, width))
    shapes |= dict.fromkeys(["ffn_gate", "ffn_up"], (hidden, width))
    weights = {f"blk.{i}.{name}": matrix(*s) for i in range(layers) for name, s in shapes.items()}
    weights |= {name: matrix(words, width) for name in ("token_embd", "output")}
    norms = [f"blk.{i}.{part}_norm" for i in range(layers) for part in ("attn", "ffn")]
    weights |= {name: plait.asarray([1.0] * width, dtype) for name in [*norms, "output_norm"]}
    frequencies = [500_000 ** (-i / head) for i in range(0, head, 2)]
    weights = {f"{name}.weight": w for name, w in weights.items()}
    return llama.Llama(weights, dtype, 1e-5, frequencies, True)


def bytes_of(x: Tensor | Quantized) -> int:
    return x.nbytes if isinstance(x, Quantized) else x.size * plait.finfo(x.dtype).bits // 8


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def own_rates(model: llama.Llama) -> tuple[float, float]:
    """Tokens a second: of a prompt, and of those that follow one."""
    prompt = seconds_of(lambda: next(model.generate(range(PROMPT), 1)))
    tokens = model.generate(range(DEPTH), 1 + TOKENS)
    next(tokens)
    return PROMPT / prompt, TOKENS / seconds_of(lambda: list(tokens))


def peer_rates(bench: str, path: str) -> tuple[float, float]:
    def rate(*test: object) -> float:
        options = [bench, "-m", path, "-t", plait.num_threads(), "-r", 1, "-o", "json", *test]
        output = subprocess.run(list(map(str, options)), capture_output=True, check=True).stdout
        return float(json.loads(output)[0]["avg_ts"])

    return rate("-p", PROMPT, "-n", 0), rate("-p", 0, "-n", TOKENS, "-d", DEPTH)


def report(name: str, options: argparse.Namespace) -> None:
    dtype = plait.float32 if options.device == "cpu" else plait.bfloat16
    is_file, start = Path(name).exists(), time.perf_counter()
    model = llama.load(Path(name), dtype) if is_file else random_model(name, dtype, options.layers)
    model.rounds = not options.exact
    plait.synchronize()
    print(f"{Path(name).name}: ready in {time.perf_counter() - start:.2f} s")
    own_rates(model)
    plait.reset_stats()
    ours, theirs = [], []
    for _ in range(options.repeats):
        ours.append(own_rates(model))
        if options.llama_bench and is_file:
            theirs.append(peer_rates(options.llama_bench, name))
    for i, test in enumerate([f"a prompt of {PROMPT}", f"a token after {DEPTH}"]):
        own = statistics.median(rates[i] for rates in ours)
        peer = statistics.median(rates[i] for rates in theirs) if theirs else None
        print(
            f"  {test:18} {own:7.1f} tokens/s"
            + (f", llama.cpp {peer:7.1f}: {own / peer:.2f}" if peer else "")
        )

    sizes = {key: bytes_of(w) for key, w in model.weights.items()}
    read = sum(sizes.values()) - (sizes["token_embd.weight"] if "output.weight" in sizes else 0)
    cache = sum(map(bytes_of, model.new_cache(DEPTH + 1 + TOKENS)))
    share = (plait.stats().peak_bytes - cache) / sum(sizes.values())
    print(f"  weights are read at {read * own / 1e9:.1f} GB/s")
    print(f"  beside the cache, the peak of memory is {share:.2f} times theirs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--llama-bench", help="the path of that program")
    parser.add_argument("--exact", action="store_true", help="with no rounding of activations")
    parser.add_argument("--layers", type=int, default=32, help="of a random model")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with plait.DeviceScope(options.device):
        for name in options.models:
            report(name, options)


if __name__ == "__main__":
    main()
