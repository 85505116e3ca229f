"""Layers, losses and optimizers give PyTorch's numbers.

Where PyTorch is installed it is asked. Elsewhere its answers come from a file, which this script
writes when it is run.
"""

import functools
import math
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import plait
from plait import nn

RECORD = Path(__file__).parents[1] / "data" / "pytorch_answers.safetensors"


def numbers(shape, seed, low=-1.0):
    draws = plait.random.default_rng(seed).uniform(low, 1, shape, "float64", device="cpu")
    return np.array(draws)


def layer(name, shape, *args, theirs=None, training=True, **kwargs):
    """The same weights go into both, by name, and then each parameter's gradient is compared."""

    def case(xp, library, make):
        module = getattr(library, name if xp is plait else theirs or name)(*args, **kwargs)
        module.to(make(np.zeros(1)).device, xp.float64).train(training)
        state = module.state_dict()
        module.load_state_dict(
            {
                key: make(numbers(tuple(x.shape), len(key), 0.2)) if x.ndim else x
                for key, x in state.items()
            }
        )
        x = make(np.array(shape) if name == "Embedding" else numbers(shape, 1))
        results = differentiated(module, make, x)
        gradients = {f"d {key}": x.grad for key, x in module.named_parameters()}
        return results | gradients | {k: x for k, x in module.state_dict().items() if "_" in k}

    return case


def differentiated(function, make, *inputs):
    floats = [x.requires_grad_() for x in inputs if "float" in str(x.dtype)]
    y = function(*inputs)
    y.backward(make(numbers(tuple(y.shape), 2)))
    return {"y": y} | {f"dx{i}": x.grad for i, x in enumerate(floats)}


def loss(name, target, **kwargs):
    def case(xp, library, make):
        function = getattr(getattr(library, "functional", library), name)
        options = {k: make(v) if isinstance(v, np.ndarray) else v for k, v in kwargs.items()}
        x = make(numbers((4, 3, 2), 1) * 3)
        return differentiated(lambda t: function(t, make(target), **options), make, x)

    return case


def attention(queries, keys, mask=None, causal=False):
    def case(xp, library, make):
        theirs = {} if xp is plait else {"batch_first": True}
        module = library.MultiheadAttention(4, 2, **theirs).to(make(np.zeros(1)).device, xp.float64)
        state = module.state_dict().items()
        module.load_state_dict({k: make(numbers(tuple(x.shape), len(k))) for k, x in state})
        inputs = [make(numbers((2, n, 4), n)) for n in dict.fromkeys((queries, keys))]

        def call(*x):
            if xp is plait:
                return module(x[0], x[-1], mask=mask, causal=causal)
            hidden = ~np.tri(queries, keys, keys - queries, bool) if causal else mask
            if hidden is mask and mask is not None and mask.dtype == bool:
                hidden = ~mask
            return module(x[0], x[-1], x[-1], attn_mask=None if hidden is None else make(hidden))[0]

        return differentiated(call, make, *inputs) | {"dw": module.in_proj_weight.grad}

    return case


def optimizer(name, is_complex=False, max_norm=None, **options):
    def case(xp, library, make):
        start = numbers((3, 2), 1) + (1j * numbers((3, 2), 2) if is_complex else 0)
        w, rare = (make(x).requires_grad_() for x in (start, numbers((2,), 3)))
        stepper = getattr(nn if xp is plait else xp.optim, name)([w, rare], 0.05, **options)
        clip = nn.clip_grad_norm if xp is plait else library.utils.clip_grad_norm_
        for step in range(6):
            stepper.zero_grad()
            (abs(w * (rare if step % 2 else 2) - 1) ** 3).sum().backward()
            if max_norm:
                clip([w, rare], max_norm)
            stepper.step()
        return {"w": w, "rare": rare}

    return case


def activation(name, theirs=None, **options):
    def case(xp, library, make):
        ours = functools.partial(getattr(plait, name), **options)
        function = ours if xp is plait else getattr(library.functional, theirs or name)
        x = make(np.array([-30, -4, -0.5, 0, 0.5, 4, 6, 19]))
        return differentiated(
            function if xp is plait else lambda t: function(t, **options), make, x
        )

    return case


IMAGE = (2, 4, 7, 6)
CLASSES = np.array([[0, 2], [1, 1], [-100, 2], [0, 0]])
SHARES = np.where(numbers((4, 3, 2), 5) > -0.5, numbers((4, 3, 2), 6, 0.0), 0)
WEIGHTS = np.array([0.5, 1.0, 2.0])

CASES = {
    "linear": layer("Linear", (2, 3, 5), 5, 4),
    "linear of a vector": layer("Linear", (5,), 5, 4, bias=False),
    "conv1d": layer("Conv1d", (2, 4, 11), 4, 6, 3, stride=2, padding=2, dilation=2, groups=2),
    "conv1d same": layer("Conv1d", (3, 9), 3, 2, 3, padding="same", dilation=2),
    "conv2d": layer("Conv2d", IMAGE, 4, 3, 3, padding=1),
    "conv2d uneven": layer("Conv2d", IMAGE, 4, 6, (3, 2), (2, 3), (0, 2), (2, 1), 2, False),
    "conv2d depthwise": layer("Conv2d", IMAGE, 4, 4, 3, groups=4),
    "conv2d pointwise": layer("Conv2d", IMAGE, 4, 2, 1, stride=2),
    "max_pool1d": layer("MaxPool1d", (2, 9), 2, ceil_mode=True),
    "max_pool2d": layer("MaxPool2d", IMAGE, 3, 2, 1, ceil_mode=True),
    "avg_pool1d": layer("AvgPool1d", (2, 2, 8), 3, 2, 1),
    "avg_pool2d": layer("AvgPool2d", IMAGE, 3, 2, 1, ceil_mode=True),
    "avg_pool2d inside": layer("AvgPool2d", IMAGE, (2, 3), None, 1, count_include_pad=False),
    "adaptive_avg_pool1d": layer("AdaptiveAvgPool1d", (2, 3), 5),
    "adaptive_avg_pool2d": layer("AdaptiveAvgPool2d", IMAGE, (4, 3)),
    "adaptive_max_pool2d": layer("AdaptiveMaxPool2d", IMAGE, (1, 4)),
    "nearest": layer("Upsample", (1, 2, 3, 5), (6, 7)),
    "bilinear": layer("Upsample", (1, 2, 3, 5), (7, 3), mode="bilinear"),
    "aligned": layer("Upsample", (1, 2, 3, 2), scale_factor=2, mode="bilinear", align_corners=True),
    "embedding": layer("Embedding", [[1, 0, 1], [3, 1, 4]], 6, 3, padding_idx=3),
    "layer_norm": layer("LayerNorm", (3, 2, 5), (2, 5)),
    "rms_norm": layer("RMSNorm", (3, 5), 5),
    "batch_norm": layer("BatchNorm", (3, 2, 2, 2), 2, theirs="BatchNorm2d"),
    "batch_norm at rest": layer("BatchNorm", (3, 2), 2, theirs="BatchNorm1d", training=False),
    "attention": attention(3, 3, causal=True),
    "attention across": attention(2, 5, causal=True),
    "attention masked": attention(2, 3, np.array([[True, False, True], [False, False, True]])),
    "attention offset": attention(2, 3, np.array([[0.5, -math.inf, 0], [1, 2, 3]])),
    "mse": loss("mse_loss", SHARES),
    "l1": loss("l1_loss", SHARES, reduction="sum"),
    "huber": loss("huber_loss", SHARES, delta=0.7, reduction="none"),
    "cross_entropy": loss("cross_entropy", CLASSES),
    "cross_entropy weighted": loss("cross_entropy", CLASSES, weight=WEIGHTS, label_smoothing=0.2),
    "cross_entropy soft": loss("cross_entropy", SHARES, weight=WEIGHTS, label_smoothing=0.2),
    "bce": loss("binary_cross_entropy_with_logits", SHARES, pos_weight=WEIGHTS[1:]),
    "kl": loss("kl_div", SHARES, reduction="batchmean"),
    "kl of logs": loss("kl_div", SHARES, reduction="sum", log_target=True),
    "sgd": optimizer("SGD", momentum=0.9, dampening=0.2, weight_decay=0.1, max_norm=1.0),
    "nesterov": optimizer("SGD", momentum=0.5, nesterov=True, max_norm=3.0),
    "adam": optimizer("Adam", weight_decay=0.1, betas=(0.8, 0.9)),
    "adam complex": optimizer("Adam", is_complex=True),
    "adamw": optimizer("AdamW"),
    "rmsprop": optimizer("RMSprop", momentum=0.5, centered=True, weight_decay=0.1),
    "adagrad": optimizer("Adagrad", lr_decay=0.1),
    "hard_swish": activation("hard_swish", "hardswish"),
    "gelu tanh": activation("gelu", approximate="tanh"),
} | {
    name: activation(name)
    for name in ("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus")
}


def pytorch_answers(name):
    import torch

    results = CASES[name](torch, torch.nn, torch.tensor)
    return {key: x.detach().numpy() for key, x in results.items()}


def recorded_answers(name):
    answers = plait.load(RECORD, device="cpu").items()
    found = {k.split("/")[1]: np.asarray(x) for k, x in answers if k.split("/")[0] == name}
    parts = {k: v for k, v in found.items() if k.endswith(" imag")}
    for key, imag in parts.items():
        found[key.removesuffix(" imag")] = found[key.removesuffix(" imag")] + 1j * imag
    return {k: v for k, v in found.items() if k not in parts}


@pytest.mark.parametrize("name", CASES)
def test_gives_what_pytorch_does(device, name):
    expected = pytorch_answers(name) if find_spec("torch") else recorded_answers(name)
    found = CASES[name](plait, nn, plait.asarray)
    assert found.keys() == expected.keys()
    for key, x in found.items():
        assert x.shape == expected[key].shape, key
        np.testing.assert_allclose(np.asarray(x), expected[key], 1e-9, 1e-10, err_msg=key)


def test_mixed_precision_converges_as_pytorchs_autocast_does(device):
    torch = pytest.importorskip("torch")
    table = np.loadtxt(Path(__file__).parents[2] / "examples/data/digits.csv", delimiter=",")[:512]
    pixels, labels = (table[:, :64] / 16).astype(np.float32), table[:, 64].astype(np.int64)
    torch.manual_seed(0)
    theirs = torch.nn.Sequential(
        torch.nn.Linear(64, 32), torch.nn.LayerNorm(32), torch.nn.GELU(), torch.nn.Linear(32, 10)
    )
    ours = nn.Sequential(nn.Linear(64, 32), nn.LayerNorm(32), plait.gelu, nn.Linear(32, 10))
    ours.load_state_dict(theirs.state_dict())

    def curve(model, stepper, mixed, entropy, make):
        for step in range(60):
            rows = slice(step % 4, None, 4)
            with mixed():
                value = entropy(model(make(pixels[rows])), make(labels[rows]))
            stepper.zero_grad()
            value.backward()
            stepper.step()
            yield value.item()

    found = curve(
        ours, nn.Adam(ours.parameters(), 3e-3), plait.autocast, nn.cross_entropy, plait.asarray
    )
    expected = curve(
        theirs,
        torch.optim.Adam(theirs.parameters(), 3e-3),
        lambda: torch.autocast("cpu", torch.bfloat16),
        torch.nn.functional.cross_entropy,
        torch.tensor,
    )
    np.testing.assert_allclose(list(found), list(expected), rtol=0.02)


if __name__ == "__main__":
    record = {}
    for each in CASES:
        for part, values in pytorch_answers(each).items():
            record[f"{each}/{part}"] = values.real
            if np.iscomplexobj(values):  # safetensors has no complex128.
                record[f"{each}/{part} imag"] = values.imag
    plait.save(RECORD, record)
