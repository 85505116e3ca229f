"""GPT-2 in plain plait: python examples/gpt2.py "The meaning of life is"

It needs the `tokenizers` package and, unless --model is a folder, `huggingface_hub`.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import plait
from plait import Tensor, nn


class GPT2:
    def __init__(self, config: dict[str, int], weights: dict[str, Tensor]) -> None:
        self.heads, self.layers = config["n_head"], config["n_layer"]
        self.weights = {name.removeprefix("transformer."): x for name, x in weights.items()}
        self.context, self.width = self.weights["wpe.weight"].shape

    @classmethod
    def load(cls, folder: Path) -> "GPT2":
        config = json.loads((folder / "config.json").read_text())
        return cls(config, dict(plait.load(folder / "model.safetensors")))

    def new_cache(self) -> list[Tensor]:
        """The keys and values of each layer, for as long a text as the model can see."""
        shape = (2, self.heads, self.context, self.width // self.heads)
        return [plait.zeros(shape, self.weights["wte.weight"].dtype) for _ in range(self.layers)]

    def dense(self, x: Tensor, name: str) -> Tensor:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return nn.layer_norm(x, self.width, weight, bias)

    def attend(self, x: Tensor, name: str, cache: Tensor, start: int) -> Tensor:
        end = start + len(x)
        packed = self.dense(x, f"{name}.c_attn").reshape(len(x), 3, self.heads, -1)
        parts = plait.permute_dims(packed, (1, 2, 0, 3))
        cache[:, :, start:end] = parts[1:]
        mixed = nn.attention(parts[0], cache[0, :, :end], cache[1, :, :end], causal=True)
        return self.dense(plait.moveaxis(mixed, 0, 1).reshape(x.shape), f"{name}.c_proj")

    def feed_forward(self, x: Tensor, name: str) -> Tensor:
        hidden = plait.gelu(self.dense(x, f"{name}.c_fc"), approximate="tanh")
        return self.dense(hidden, f"{name}.c_proj")

    def features(self, tokens: Tensor, cache: list[Tensor], start: int) -> Tensor:
        """For each of the tokens, which follow the `start` that are in the cache."""
        places = self.weights["wpe.weight"][start : start + len(tokens)]
        x = nn.embedding(tokens, self.weights["wte.weight"]) + places
        for i in range(self.layers):
            x = x + self.attend(self.norm(x, f"h.{i}.ln_1"), f"h.{i}.attn", cache[i], start)
            x = x + self.feed_forward(self.norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp")
        return self.norm(x, "ln_f")

    def logits(self, features: Tensor) -> Tensor:
        return features @ self.weights["wte.weight"].T

    def generate(self, prompt: Sequence[int], count: int, temperature: float = 0) -> Iterator[int]:
        """At a temperature of zero, each token is the likeliest."""
        if not 0 < len(prompt) <= self.context - count:
            raise ValueError(f"a text has from 1 to {self.context} tokens, with its prompt")
        cache, tokens, start = self.new_cache(), plait.asarray(prompt), 0
        for _ in range(count):
            scores = self.logits(self.features(tokens, cache, start)[-1:])
            if temperature > 0:  # With Gumbel noise, the largest is a draw from the softmax.
                noise = -plait.log(-plait.log(plait.random.random(scores.shape)))
                scores = scores / temperature + noise
            start += len(tokens)
            tokens = plait.argmax(scores, axis=-1)
            yield int(tokens)


def find(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import hf_hub_download

    names = ("config.json", "tokenizer.json", "model.safetensors")
    return [Path(hf_hub_download(model, name)) for name in names][-1].parent


def main() -> None:
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description="Continues a text with GPT-2.")
    parser.add_argument("prompt")
    parser.add_argument("--model", default="openai-community/gpt2", help="a name, or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="how many to add")
    parser.add_argument("--temperature", type=float, default=0.0)
    arguments = parser.parse_args()

    folder = find(arguments.model)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens, shown = tokenizer.encode(arguments.prompt).ids, 0
    for token in GPT2.load(folder).generate(list(tokens), arguments.tokens, arguments.temperature):
        tokens.append(token)
        # A character may take several tokens, and is not shown until it is whole.
        text = tokenizer.decode(tokens).rstrip("\N{REPLACEMENT CHARACTER}")
        print(text[shown:], end="", flush=True)
        shown = len(text)
    print()


if __name__ == "__main__":
    main()
