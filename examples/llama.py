"""Any model of Llama's architecture, in plain plait: python examples/llama.py MODEL "A prompt"

MODEL is a GGUF file, or a folder as Hugging Face has them. It needs `tokenizers<1`.
"""

import argparse
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import plait
from plait import Quantized, Tensor, nn

# Hugging Face's names, and GGUF's for them.
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.layers": "blk",
    "model.norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{name}_proj": f"attn_{name}" for name in "qkv"},
    **{f"mlp.{name}_proj": f"ffn_{name}" for name in ("gate", "up", "down")},
}

# The most tokens that go through the model at once, which bounds its memory.
BATCH = 256

# These have one input, and one product is faster than several.
SIBLINGS = [["attn_q", "attn_k", "attn_v"], ["ffn_gate", "ffn_up"]]


def stacked(top: Tensor | Quantized, bottom: Tensor | Quantized) -> Tensor | Quantized | None:
    """The rows of both, if they are stored in one way."""
    if isinstance(top, Quantized) and isinstance(bottom, Quantized) and top.format == bottom.format:
        parts = {name: plait.concat([x, bottom.parts()[name]]) for name, x in top.parts().items()}
        return Quantized(top.format, parts, top.dtype)
    if isinstance(top, Tensor) and isinstance(bottom, Tensor) and top.dtype == bottom.dtype:
        plait.eval(both := plait.concat([top, bottom]))
        return both
    return None


@dataclass
class Llama:
    weights: dict[str, Tensor | Quantized]  # By GGUF's names.
    dtype: plait.dtype  # Of the activations.
    eps: float
    frequencies: list[float]  # The angle of each pair of a head, for one position.
    interleaved: bool  # Whether a pair are neighbours, or one from each half.
    rounds: bool = False  # Activations to int8 and the cache to float16, as llama.cpp does.

    def __post_init__(self) -> None:
        self.layers = sum(name.endswith(".attn_k.weight") for name in self.weights)
        self.key_heads = len(self.weights["blk.0.attn_k.weight"]) // (2 * len(self.frequencies))
        for i, names in itertools.product(range(self.layers), SIBLINGS):
            for top, bottom in reversed([*itertools.pairwise(names)]):
                self.join(f"blk.{i}.{top}", f"blk.{i}.{bottom}")
            plait.release_cached_memory(plait.default_device())

    def join(self, top: str, bottom: str) -> None:
        """Moves the rows of one matrix to the end of another, if it can."""
        if top + ".bias" in self.weights or bottom + ".bias" in self.weights:
            return
        both = stacked(self.weights[top + ".weight"], self.weights[bottom + ".weight"])
        if both is not None:
            self.weights[top + ".weight"] = both
            del self.weights[bottom + ".weight"]

    def new_cache(self, length: int) -> list[Tensor]:
        """The keys and values of each layer."""
        shape = 2, self.key_heads, length, 2 * len(self.frequencies)
        dtype = plait.float16 if self.rounds and self.dtype == plait.float32 else self.dtype
        return [plait.zeros(shape, dtype) for _ in range(self.layers)]

    def dense(self, x: Tensor, *names: str) -> Tensor:
        """The products side by side. A matrix that is gone has been joined to the one before it."""
        products = [
            nn.linear(x, self.weights[name + ".weight"], self.weights.get(name + ".bias"))
            for name in names
            if name + ".weight" in self.weights
        ]
        return products[0] if len(products) == 1 else plait.concat(products, axis=-1)

    def norm(self, x: Tensor, name: str) -> Tensor:
        return nn.rms_norm(x, x.shape[-1], self.weights[name + ".weight"], self.eps)

    def turns(self, start: int, count: int) -> tuple[Tensor, Tensor]:
        """What each of a pair, and its partner, is multiplied by at these positions."""
        angles = [[p * f for f in self.frequencies] for p in range(start, start + count)]
        axis = -1 if self.interleaved else -2
        exact = plait.asarray(angles, "float64", device="cpu")
        cos, sin = plait.cos(exact), plait.sin(exact)
        own = plait.stack([cos, cos], axis).astype(self.dtype).to(plait.default_device())
        other = plait.stack([-sin, sin], axis).astype(self.dtype).to(plait.default_device())
        plait.eval(own, other)
        return own, other

    def attend(
        self, x: Tensor, name: str, cache: Tensor, start: int, turns: tuple[Tensor, Tensor]
    ) -> Tensor:
        count, end, shared, (own, other) = len(x), start + len(x), self.key_heads, turns
        heads = self.dense(x, name + "q", name + "k", name + "v")
        heads = plait.moveaxis(heads.reshape(count, -1, cache.shape[-1]), 0, 1)

        def turned(y: Tensor) -> Tensor:
            pairs = y.reshape(-1, *own.shape)
            partners = plait.flip(pairs, -1 if self.interleaved else -2)
            return (pairs * own + partners * other).reshape(y.shape)

        queries = turned(heads[: -2 * shared]).astype(cache.dtype)
        cache[0, :, start:end] = turned(heads[-2 * shared : -shared])
        cache[1, :, start:end] = heads[-shared:]
        mixed = nn.attention(queries, cache[0, :, :end], cache[1, :, :end], causal=count > 1)
        mixed = plait.moveaxis(mixed, 0, 1).reshape(count, -1).astype(self.dtype)
        return self.dense(mixed, name + "output")

    def feed_forward(self, x: Tensor, name: str) -> Tensor:
        gate, up = plait.split(self.dense(x, name + "gate", name + "up"), 2, axis=-1)
        return self.dense(plait.silu(gate) * up, name + "down")

    def features(self, tokens: Tensor, cache: list[Tensor], start: int) -> Tensor:
        """For each of the tokens, which follow the `start` that are in the cache."""
        turns = self.turns(start, len(tokens))
        x = nn.embedding(tokens, self.weights["token_embd.weight"]).astype(self.dtype)
        for i, own in enumerate(cache):
            attention, network = f"blk.{i}.attn_", f"blk.{i}.ffn_"
            x = x + self.attend(self.norm(x, attention + "norm"), attention, own, start, turns)
            x = x + self.feed_forward(self.norm(x, network + "norm"), network)
        return self.norm(x, "output_norm")

    def logits(self, features: Tensor) -> Tensor:
        return self.dense(features, "output" if "output.weight" in self.weights else "token_embd")

    def generate(self, prompt: Sequence[int], count: int, temperature: float = 0) -> Iterator[int]:
        """At a temperature of zero, each token is the likeliest."""
        cache, tokens, start = self.new_cache(len(prompt) + count), plait.asarray(prompt), 0
        for _ in range(count):
            with plait.allow_int8(self.rounds):
                for first in range(0, len(tokens), BATCH):
                    last = self.features(tokens[first : first + BATCH], cache, start + first)[-1:]
                scores = self.logits(last)
            start += len(tokens)
            tokens = nn.sample(scores, temperature=temperature)
            yield int(tokens)


def load(path: Path, dtype: plait.dtype = plait.float32) -> Llama:
    """In float32, 16-bit weights stay as they are, and are widened as they are read."""
    stored = None if dtype == plait.float32 else dtype
    if not path.is_dir():
        return from_gguf(plait.TensorFile(path, dtype=stored), dtype)
    index = path / "model.safetensors.index.json"
    weights = plait.load(index if index.exists() else path / "model.safetensors", dtype=stored)
    for theirs, ours in NAMES.items():
        weights = {name.replace(theirs, ours): x for name, x in weights.items()}
    config = json.loads((path / "config.json").read_text())
    if config["model_type"] not in ("llama", "mistral") or config.get("sliding_window"):
        raise ValueError(f"{path} is not of Llama's architecture")
    if "quantization_config" in config:
        raise ValueError(f"{path} is quantised in a way of its own; use GGUF")
    return Llama(weights, dtype, config["rms_norm_eps"], frequencies_in(config), interleaved=False)


def from_gguf(file: plait.TensorFile, dtype: plait.dtype) -> Llama:
    about = {key: x for key, x in file.metadata.items() if not key.startswith("tokenizer.")}
    if about.get("general.architecture") != "llama" or about.get("llama.expert_count"):
        raise ValueError("the file is not of Llama's architecture")
    if about.get("llama.rope.scaling.type", "none") not in ("none", "linear"):
        raise ValueError("the model's positions are scaled in an unknown way")
    weights = file.load_all()
    width = weights["blk.0.attn_q.weight"].shape[0] // about["llama.attention.head_count"]
    base = about.get("llama.rope.freq_base", 10_000)
    factor = about.get("llama.rope.scaling.factor") or 1
    slowing = weights.get("rope_freqs.weight", plait.ones(width // 2)).tolist()
    frequencies = [base ** (-2 * i / width) / factor / own for i, own in enumerate(slowing)]
    eps = about["llama.attention.layer_norm_rms_epsilon"]
    return Llama(weights, dtype, eps, frequencies, interleaved=True)


def frequencies_in(config: dict[str, Any]) -> list[float]:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind not in ("default", "linear", "llama3"):
        raise ValueError("the model's positions are scaled in an unknown way")
    width = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    base = rope.get("rope_theta", config.get("rope_theta", 10_000))

    def scaled(frequency: float) -> float:
        kept = 0.0  # Llama 3 slows only the pairs that made few turns in training.
        if kind == "llama3":
            turns = rope["original_max_position_embeddings"] * frequency / math.tau
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            kept = min(max((turns - low) / (high - low), 0), 1)
        return float(frequency * (kept + (1 - kept) / rope.get("factor", 1)))

    return [scaled(base ** (-2 * i / width)) for i in range(width // 2)]


def main() -> None:
    from llama_tokenizer import Vocabulary

    parser = argparse.ArgumentParser(description="Continues a text with a Llama.")
    parser.add_argument("model", type=Path, help="a GGUF file, or a folder with safetensors")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=128, help="the most to add")
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--round", action="store_true", help="round activations, for speed")
    arguments = parser.parse_args()

    on_gpu = plait.default_device() != plait.Device("cpu")
    try:
        vocabulary = Vocabulary(arguments.model)
        model = load(arguments.model, plait.bfloat16 if on_gpu else plait.float32)
        prompt = vocabulary.encode(arguments.prompt)
    except (OSError, ValueError) as error:
        parser.exit(1, f"llama: {error}\n")
    model.rounds = arguments.round
    vocabulary.show(prompt, model.generate(prompt, arguments.tokens, arguments.temperature))


if __name__ == "__main__":
    main()
