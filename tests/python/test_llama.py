"""The examples of a Llama, beside a plain loop in NumPy.

With PLAIT_TEST_LLAMA naming a real model's folder, they are also compared with `transformers`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checks import is_imitated
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import plait

EXAMPLES = Path(__file__).parents[2] / "examples"
IN_CPP = Path(plait.__file__).parents[2] / "bin/llama"
sys.path.append(str(EXAMPLES))

import llama  # noqa: E402
import llama_tokenizer  # noqa: E402

WIDTH, HEADS, KEY_HEADS, HIDDEN, LAYERS, BASE = 64, 4, 2, 96, 2, 500.0
HEAD = WIDTH // HEADS
TOKENS = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "hi", "<end>"]
SHAPES = {
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
    **{f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qo"},
    **{f"self_attn.{name}_proj": (KEY_HEADS * HEAD, WIDTH) for name in "kv"},
    **{f"mlp.{name}_proj": (HIDDEN, WIDTH) for name in ("gate", "up")},
    "mlp.down_proj": (WIDTH, HIDDEN),
}


def random_weights():
    """Q8_0 holds them exactly."""
    shapes = {f"model.layers.{i}.{name}": s for i in range(LAYERS) for name, s in SHAPES.items()}
    shapes |= dict.fromkeys(["model.embed_tokens", "lm_head"], (len(TOKENS), WIDTH))
    random, weights = np.random.default_rng(0), {}
    for name, shape in (shapes | {"model.norm": (WIDTH,)}).items():
        codes = random.integers(-60, 60, shape).astype(np.float32)
        codes[..., ::32] = np.copysign(127, codes[..., ::32])
        weights[f"{name}.weight"] = codes / 256 + (len(shape) == 1)
    return weights


def plain_logits(weights, tokens):
    def w(name):
        return weights[f"{name}.weight"].astype(np.float64)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w(name)

    def turned(x):
        angles = np.outer(range(len(x)), BASE ** (-np.arange(0, HEAD, 2) / HEAD))
        z = (x[:, : HEAD // 2] + 1j * x[:, HEAD // 2 :]) * np.exp(1j * angles)
        return np.hstack([z.real, z.imag])

    x = w("model.embed_tokens")[tokens]
    for layer in (f"model.layers.{i}." for i in range(LAYERS)):
        y = norm(x, layer + "input_layernorm")
        q, k, v = (y @ w(f"{layer}self_attn.{name}_proj").T for name in "qkv")
        mixed = []
        for i, own in enumerate(np.hsplit(q, HEADS)):
            keys, values = (np.hsplit(z, KEY_HEADS)[i * KEY_HEADS // HEADS] for z in (k, v))
            shares = np.tril(np.exp(turned(own) @ turned(keys).T / HEAD**0.5))
            mixed.append(shares / shares.sum(-1, keepdims=True) @ values)
        x = x + np.hstack(mixed) @ w(layer + "self_attn.o_proj").T
        y = norm(x, layer + "post_attention_layernorm")
        gate, up = y @ w(layer + "mlp.gate_proj").T, y @ w(layer + "mlp.up_proj").T
        x = x + gate / (1 + np.exp(-gate)) * up @ w(layer + "mlp.down_proj").T
    return norm(x, "model.norm") @ w("lm_head").T


def plain_tokens(weights, prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(plain_logits(weights, tokens)[-1].argmax()))
    return tokens[len(prompt) :]


def save_folder(folder, weights):
    plait.save(folder / "model.safetensors.index.json", weights, shard_bytes=100_000)
    config = {"model_type": "llama", "hidden_size": WIDTH, "num_attention_heads": HEADS}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": BASE, "eos_token_id": len(TOKENS) - 1}
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.BPE({t: i for i, t in enumerate(TOKENS)}, [("h", "i")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def save_gguf(folder, weights):
    tensors = {}
    for name, x in weights.items():
        if "q_proj" in name or "k_proj" in name:
            x = x.reshape(-1, 2, HEAD // 2, WIDTH).swapaxes(1, 2).reshape(x.shape)
        for theirs, ours in llama.NAMES.items():
            name = name.replace(theirs, ours)
        is_packed = x.ndim > 1 and "blk.1.attn_v" not in name  # Files mix formats.
        tensors[name] = plait.quantize(plait.asarray(x, device="cpu"), "q8_0") if is_packed else x
    about = {"general.architecture": "llama", "llama.attention.head_count": HEADS}
    about |= {"llama.rope.freq_base": BASE, "llama.attention.layer_norm_rms_epsilon": 1e-5}
    text = {"model": "gpt2", "pre": "gpt-2", "tokens": TOKENS, "merges": ["h i"]}
    text |= {"token_type": [1] * (len(TOKENS) - 1) + [3], "eos_token_id": len(TOKENS) - 1}
    about |= {f"tokenizer.ggml.{key}": value for key, value in text.items()}
    plait.save(folder / "model.gguf", tensors, metadata=about)
    return folder / "model.gguf"


@pytest.fixture(params=[save_folder, save_gguf], ids=["folder", "gguf"])
def path(request, tmp_path):
    return request.param(tmp_path, random_weights())


def test_tokens_are_those_of_a_plain_loop(device, path, monkeypatch):
    monkeypatch.setattr(llama, "BATCH", 3)
    if is_imitated():
        pytest.skip("too slow to compile")
    prompt = [5, 200, 17, 3, 99]
    assert list(llama.load(path).generate(prompt, 12)) == plain_tokens(random_weights(), prompt, 12)


def continued(command, path, prompt, count):
    arguments = [*command, path, prompt, "--tokens", str(count)]
    environment = os.environ | {"PYTHON": sys.executable, "PLAIT_DEVICE": "cpu"}
    return subprocess.run(
        arguments, env=environment, capture_output=True, check=True
    ).stdout.decode()


@pytest.mark.parametrize(
    "command", [[sys.executable, EXAMPLES / "llama.py"], [IN_CPP]], ids=["py", "cpp"]
)
def test_text_is_streamed(path, command):
    if not Path(command[0]).exists():
        pytest.skip("the C++ example is not built")
    prompt, vocabulary = "hi 'é' $(x)" * 30, llama_tokenizer.Vocabulary(path)
    tokens = vocabulary.encode(prompt)
    assert tokens[0] == TOKENS.index("hi")
    whole = vocabulary.tokenizer.decode(tokens + plain_tokens(random_weights(), tokens, 10))
    assert continued(command, path, prompt, 10) == whole.rstrip("\N{REPLACEMENT CHARACTER}") + "\n"


def test_pieces_are_joined_by_their_scores():
    pieces = ["▁", "a", "b", "<0x21>", "▁a", "ab", "▁ab"]
    ids = {piece: i for i, piece in enumerate(pieces)}
    tokenizer = llama_tokenizer.over_pieces(ids, {"scores": [0, 0, 0, 0, -3, -1, -2]})
    tokens = tokenizer.encode("ab a!").ids
    assert ([pieces[i] for i in tokens], tokenizer.decode(tokens)) == (
        ["▁ab", "▁a", "<0x21>"],
        "ab a!",
    )


def test_a_real_model_agrees_with_transformers():
    if (folder := os.environ.get("PLAIT_TEST_LLAMA")) is None:
        pytest.skip("PLAIT_TEST_LLAMA names no model")
    import torch
    import transformers

    prompt = "The three largest cities of Europe are"
    tokens = llama_tokenizer.Vocabulary(Path(folder)).encode(prompt)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = theirs.generate(torch.tensor([tokens]), max_new_tokens=64, do_sample=False)[
        0
    ].tolist()
    assert (
        tokens + list(llama.load(Path(folder)).generate(tokens, len(expected) - len(tokens)))
        == expected
    )
    text = transformers.AutoTokenizer.from_pretrained(folder).decode(
        expected, skip_special_tokens=True
    )
    assert continued([IN_CPP], folder, prompt, 64) == text + "\n"
