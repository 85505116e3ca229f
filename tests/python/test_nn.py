import copy
import importlib.util
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")


class Model(nn.Module):
    def __init__(self):
        self.embed = nn.Embedding(5, 4)
        self.blocks = [nn.Sequential(nn.Linear(4, 4), plait.tanh, nn.Dropout(0.2)) for _ in "ab"]
        self.gain = nn.Parameter(plait.ones(4))
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("offset", plait.zeros(4))
        self.register_buffer("table", plait.ones(4), persistent=False)

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(x * self.gain * self.table + self.offset)


def train(model, optimizer, steps):
    for _ in range(steps):
        tokens = plait.random.integers(5, size=8)
        optimizer.zero_grad()
        nn.cross_entropy(model(tokens), tokens).backward()
        optimizer.step()


def test_members_are_found_among_the_attributes():
    model = Model()
    names = [name for name, _ in model.named_parameters()]
    assert names[:3] == ["gain", "embed.weight", "blocks.0.0.weight"]
    assert model.state_dict().keys() == {*names, "head.weight", "offset"}
    assert not any(each.training for each in model.eval().modules())
    model.to(plait.float16).to("float64")
    assert {x.dtype for x in (model.table, model.head.weight, model([1]))} == {plait.float64}
    with pytest.raises(TypeError, match="gain is a parameter"):
        model.gain = model.gain * 2


def test_copies_keep_their_ties_and_share_nothing():
    model = Model()
    before = model.state_dict()
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.head.weight is twin.embed.weight
        train(twin, nn.SGD(twin.parameters(), 0.1), 1)
        assert plait.any(twin.gain != 1)
    for name, x in model.state_dict().items():
        assert_same(x, np.asarray(before[name]))


def test_gradients_accumulate_over_parts_of_a_batch():
    model, tokens = Model().eval(), plait.asarray([0, 1, 2, 2])
    model.blocks[0].requires_grad_(False)
    nn.cross_entropy(model(tokens), tokens).backward()
    whole = np.asarray(model.embed.weight.grad)
    model.zero_grad()
    for part in plait.split(tokens, 2):
        (nn.cross_entropy(model(part), part) / 2).backward()
    np.testing.assert_allclose(np.asarray(model.embed.weight.grad), whole, atol=1e-6)
    assert model.blocks[0][0].weight.grad is None


def test_a_resumed_run_gives_the_same_bits(tmp_path):
    path = tmp_path / "run.safetensors"
    models = [Model(), Model()]
    first, second = (nn.RMSprop(m.parameters(), lambda step: 0.1 / (1 + step)) for m in models)
    own = plait.random.default_rng(1)
    train(models[0], first, 2)
    nn.save_checkpoint(path, models[0], first, generators=[own], extra={"best": 0.1})
    train(models[0], first, 2)
    own.random(3)

    assert nn.load_checkpoint(path, models[1], second, generators=[own])["best"].item() == 0.1
    assert (second.steps, second.lr, own.position) == (2, 0.1 / 3, 0)
    train(models[1], second, 2)
    for ours, theirs in zip(*(m.parameters() for m in models), strict=True):
        assert_same(ours, np.asarray(theirs))


def test_a_checkpoint_as_first_written_still_loads():
    model = nn.Linear(2, 1)
    optimizer = nn.Adam(model.parameters())
    path = Path(__file__).parents[1] / "data" / "checkpoint.safetensors"
    assert nn.load_checkpoint(path, model, optimizer)["epoch"].item() == 7
    assert (optimizer.steps, optimizer.lr) == (1, 0.5)
    assert_close(model.weight, [[0.5, 1.5]])
    assert_close(optimizer.state_dict()["0.exp_avg"], [[0.3, 0.4]])
    assert_same(plait.random.random(2), np.asarray(plait.Generator(5, 9).random(2)))


def test_schedules():
    def rates(schedule):
        return [schedule(step) for step in range(6)]

    assert rates(nn.step_schedule(8, 2, 0.5)) == [8, 8, 4, 4, 2, 2]
    assert rates(nn.cosine_schedule(5, 3, 1)) == pytest.approx([5, 4, 2, 1, 1, 1])
    assert rates(nn.warmup_schedule(lambda step: 6 - step, 3)) == [2, 4, 6, 6, 5, 4]


@pytest.mark.parametrize(
    ("name", "options", "deviation"),
    [
        ("xavier_uniform", {}, (2 / 600) ** 0.5),
        ("xavier_normal", {"gain": 2}, (8 / 600) ** 0.5),
        ("kaiming_uniform", {}, (2 / 200) ** 0.5),
        ("kaiming_normal", {"mode": "fan_out"}, (2 / 400) ** 0.5),
        ("trunc_normal", {"low": -1, "high": 1}, 0.5396),
    ],
)
def test_initialisers_have_their_deviations(name, options, deviation):
    plait.random.seed(0)
    weight = getattr(nn.init, name)(nn.Conv1d(50, 100, 4).weight, **options)
    assert weight.is_leaf
    assert float(weight.std()) == pytest.approx(deviation, rel=0.02)


def test_dropout_keeps_the_mean_and_a_hidden_row_attends_to_nothing():
    plait.random.seed(0)
    y = np.asarray(nn.dropout(plait.ones(20_000), 0.25))
    assert set(y) == {0, np.float32(4 / 3)}
    assert y.mean() == pytest.approx(1, abs=0.02)

    x = plait.asarray([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    mixed = nn.attention(x, x, x, mask=[[False, False], [True, False]])
    mixed.sum().backward()
    assert_same(mixed, [[0, 0], [1, 2]])
    assert_same(x.grad, [[1, 1], [0, 0]])


@pytest.fixture(scope="module")
def gpt2():
    path = Path(__file__).parents[2] / "examples" / "gpt2.py"
    specification = importlib.util.spec_from_file_location("gpt2", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def write_tiny_gpt2(folder, context, width=16):
    shapes = {"wte.weight": (50, width), "wpe.weight": (context, width)}
    sizes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for name, (rows, columns) in sizes.items():
        shapes[f"h.0.{name}.weight"] = (rows * width, columns * width)
        shapes[f"h.0.{name}.bias"] = (columns * width,)
    for name in ("h.0.ln_1", "h.0.ln_2", "ln_f"):
        shapes[f"{name}.weight"] = shapes[f"{name}.bias"] = (width,)
    random = plait.random.default_rng(0)
    plait.save(folder / "model.safetensors", {k: random.normal(size=v) for k, v in shapes.items()})
    (folder / "config.json").write_text(json.dumps({"n_head": 2, "n_layer": 1}))


def test_gpt2_grows_with_few_kernels_and_never_copies_its_cache(gpt2, tmp_path):
    write_tiny_gpt2(tmp_path, context=1024)
    model = gpt2.GPT2.load(tmp_path)
    plait.reset_stats()
    text = [3, 1, 4, *model.generate([3, 1, 4], 1021)]
    assert plait.stats().kernels_compiled < 80

    plait.reset_stats()
    tokens = model.generate(text[:3], 1021)
    again = [next(tokens)]
    cache_bytes, before = model.new_cache()[0].nbytes, plait.stats()
    again += tokens
    assert (again, plait.stats().kernels_compiled) == (text[3:], 0)
    assert (plait.stats().bytes_written - before.bytes_written) / 1020 < cache_bytes / 8

    at_once = model.logits(model.features(plait.asarray(text[:200]), model.new_cache(), 0))
    assert at_once.argmax(-1).tolist()[2:] == text[3:201]


@pytest.mark.skipif("PLAIT_TEST_GPT2" not in os.environ, reason="PLAIT_TEST_GPT2 names no model")
def test_gpt2_gives_what_transformers_does(gpt2):
    import torch
    import transformers

    folder = gpt2.find(os.environ["PLAIT_TEST_GPT2"])
    ours, theirs = gpt2.GPT2.load(folder), transformers.GPT2LMHeadModel.from_pretrained(folder)
    encode = transformers.AutoTokenizer.from_pretrained(folder).encode

    def largest_gap(text):
        logits = ours.logits(ours.features(plait.asarray(text), ours.new_cache(), 0))
        return np.abs(
            logits.tolist() - theirs(torch.tensor([text])).logits[0].detach().numpy()
        ).max()

    prose = encode(
        "The river rose in the night, and by morning the lower fields were under water. Nobody in "
        "the village could remember a wetter spring, though the oldest of them said that the mill "
        "had once been carried away."
    )
    assert largest_gap(prose) < 1e-3
    prompt = encode("The meaning of life is")
    text = theirs.generate(torch.tensor([prompt]), max_new_tokens=40, do_sample=False)[0].tolist()
    assert list(ours.generate(prompt, 40)) == text[len(prompt) :]

    # That text repeats itself, and there float32 is 2e-3 from the exact logits in either library.
    ours.weights = {name: x.astype("float64") for name, x in ours.weights.items()}
    theirs.double()
    assert largest_gap(text) < 1e-8
