"""A Llama's text and tokens, through Hugging Face's `tokenizers`, for llama.py and llama.cpp.

python llama_tokenizer.py encode MODEL PROMPT   prints its tokens, and then those that end a text
python llama_tokenizer.py show MODEL PROMPT     prints it, and goes on with the tokens that it reads
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

import plait

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
CONTROL, USER_DEFINED = 3, 4  # Among GGUF's kinds of token.


def over_bytes(ids: dict[str, int], about: dict[str, Any]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ids, [tuple(pair.split(" ")) for pair in about["merges"]]))
    kind = about.get("pre", "default")
    splits: list[pre_tokenizers.PreTokenizer]
    if kind in ("llama3", "llama-v3", "llama-bpe"):
        tokenizer.model.ignore_merges = True
        splits = [pre_tokenizers.Split(Regex(LLAMA3_WORDS), "isolated")]
    elif kind in ("smollm", "gpt-2", "default"):
        splits = [pre_tokenizers.Digits(individual_digits=True)] if kind == "smollm" else []
    else:
        raise ValueError(
            f"the tokenizer '{kind}' is unknown; put its tokenizer.json beside the model"
        )
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex="llama" not in kind)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def over_pieces(ids: dict[str, int], about: dict[str, Any]) -> Tokenizer:
    """SentencePiece joins the pair that gives the piece of the highest score."""
    pieces = sorted(ids, key=lambda piece: -about["scores"][ids[piece]])
    pairs = [(piece[:i], piece[i:]) for piece in pieces for i in range(1, len(piece))]
    merges = [(left, right) for left, right in pairs if left in ids and right in ids]
    tokenizer = Tokenizer(models.BPE(ids, merges, byte_fallback=True))
    first = [normalizers.Prepend(SPACE)] if about.get("add_space_prefix", True) else []
    tokenizer.normalizer = normalizers.Sequence([*first, normalizers.Replace(" ", SPACE)])
    steps = [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", len(first), 0)])
    return tokenizer


class Vocabulary:
    def __init__(self, model: Path) -> None:
        self.first: list[int] = []  # What goes before a prompt, unless the tokenizer adds it.
        if model.is_dir():
            self.tokenizer = Tokenizer.from_str((model / "tokenizer.json").read_text("utf-8"))
            ends = json.loads((model / "config.json").read_text()).get("eos_token_id")
            self.ends = ends if isinstance(ends, list) else [] if ends is None else [ends]
            return
        metadata = plait.TensorFile(model, device="cpu").metadata
        about = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
        if about.get("model") not in ("gpt2", "llama"):
            raise ValueError(f"{model} has no tokenizer of a Llama's")
        self.ends = [about[key] for key in ("eos_token_id", "eot_token_id") if key in about]
        tokens, kinds = about["tokens"], about["token_type"]
        ids = {token: i for i, token in enumerate(tokens)}
        try:
            self.tokenizer = (over_bytes if about["model"] == "gpt2" else over_pieces)(ids, about)
        except ValueError:
            if not (beside := model.with_name("tokenizer.json")).exists():
                raise
            self.tokenizer = Tokenizer.from_file(str(beside))
            return
        self.tokenizer.add_special_tokens([t for t, i in ids.items() if kinds[i] == CONTROL])
        self.tokenizer.add_tokens([t for t, i in ids.items() if kinds[i] == USER_DEFINED])
        if about.get("add_bos_token", about["model"] == "llama" or "llama" in about.get("pre", "")):
            self.first = [about["bos_token_id"]]

    def encode(self, prompt: str) -> list[int]:
        if not (tokens := [*self.first, *self.tokenizer.encode(prompt).ids]):
            raise ValueError("the prompt is empty")
        return tokens

    def show(self, prompt: list[int], more: Iterable[int]) -> None:
        """Prints each character once all of its tokens have come."""
        stream = decoders.DecodeStream(skip_special_tokens=True)
        print("".join(stream.step(self.tokenizer, t) or "" for t in prompt), end="", flush=True)
        for token in more:
            if token in self.ends:
                break
            print(stream.step(self.tokenizer, token) or "", end="", flush=True)
        print()


def main(command: str, model: str, prompt: str) -> None:
    try:
        vocabulary = Vocabulary(Path(model))
        tokens = vocabulary.encode(prompt)
    except (OSError, ValueError) as error:
        sys.exit(f"llama: {error}")
    if command == "encode":
        print(json.dumps({"prompt": tokens, "ends": vocabulary.ends}))
    else:
        vocabulary.show(tokens, map(int, sys.stdin))


if __name__ == "__main__":
    main(*sys.argv[1:])
