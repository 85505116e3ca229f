"""Each layer takes PyTorch's arguments and checkpoints, and gives its values and gradients."""

import math

import numpy as np
import pytest
from checks import is_imitated

import plait
from plait import nn

torch = pytest.importorskip("torch")
F = torch.nn.functional

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(-2, 2, shape)


def shares(*shape):
    return RANDOM.uniform(0.05, 0.95, shape)


class Constant:
    """An array of floats that gets no gradient."""

    def __init__(self, values):
        self.values = np.asarray(values, float)


def leaves_of(tree):
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, tuple | list):
        return [leaf for item in tree for leaf in leaves_of(item)]
    return [tree] if isinstance(tree, plait.Tensor | torch.Tensor) else []


def precision():
    has_doubles = plait.float64 in plait.device_info(plait.default_device()).dtypes
    return ("float64", 1e-9) if has_doubles else ("float32", 5e-4)


def converted(xp, tree):
    if isinstance(tree, dict):
        return {key: converted(xp, item) for key, item in tree.items()}
    if isinstance(tree, tuple):
        return tuple(converted(xp, item) for item in tree)
    if isinstance(tree, Constant):
        return xp.asarray(tree.values.astype(precision()[0]))
    if not isinstance(tree, np.ndarray):
        return tree
    if tree.dtype == float:
        return xp.asarray(tree.astype(precision()[0])).requires_grad_()
    return xp.asarray(tree.tolist())


def outcome(xp, function, args, kwargs):
    args, kwargs = converted(xp, (args, kwargs))
    outputs = leaves_of(function(*args, **kwargs))
    seeds = [np.cos(np.arange(math.prod(y.shape))).reshape(y.shape) for y in outputs]
    sum(
        (y * converted(xp, Constant(s))).sum() for y, s in zip(outputs, seeds, strict=True)
    ).backward()
    found = {f"output {i}": y for i, y in enumerate(outputs)}
    found |= {
        f"input {i}": x.grad for i, x in enumerate(leaves_of((args, kwargs))) if x.requires_grad
    }
    if hasattr(function, "state_dict"):
        found |= {f"gradient of {name}": x.grad for name, x in function.named_parameters()}
        found |= function.state_dict()
    return {name: np.asarray(x.detach()) for name, x in found.items()}


def assert_alike(ours, theirs, args, kwargs):
    found, expected = outcome(plait, ours, args, kwargs), outcome(torch, theirs, args, kwargs)
    assert found.keys() == expected.keys()
    tolerance = precision()[1]
    for name, x in found.items():
        assert x.shape == expected[name].shape, name
        np.testing.assert_allclose(x, expected[name], tolerance, tolerance, err_msg=name)


def twins(make, folder):
    """The same module in both libraries, after a checkpoint has gone from one to the other."""
    dtype = precision()[0]
    ours, theirs = make(nn, plait).to(dtype), make(torch.nn, torch).to(getattr(torch, dtype))
    torch.manual_seed(0)
    for name, x in theirs.state_dict().items():
        if x.is_floating_point():
            x.uniform_(0.2 if name.endswith("running_var") or name == "weight" else -0.6, 0.6)
    path = folder / "layer.safetensors"
    plait.save(path, {name: x.numpy() for name, x in theirs.state_dict().items()})
    ours.load_state_dict(plait.load(path))
    assert [n for n, _ in ours.named_parameters()] == [n for n, _ in theirs.named_parameters()]
    return ours, theirs


def layer(name, *args, **kwargs):
    return lambda library, xp: getattr(library, name)(*converted(xp, args), **converted(xp, kwargs))


def at_rest(make):
    return lambda library, xp: make(library, xp).eval()


def case(make, *args, **kwargs):
    return make, args, kwargs


def encoder(library, _):
    block = library.TransformerEncoderLayer(4, 2, 6, 0.0, "gelu", norm_first=True, batch_first=True)
    return library.TransformerEncoder(block, 2, library.LayerNorm(4), enable_nested_tensor=False)


def decoder(library, xp):
    return library.TransformerDecoder(library.TransformerDecoderLayer(4, 2, 6, 0.0, xp.tanh), 2)


def in_place(library, _):
    """The first layer changes `x`, which is read again."""

    class Skip(library.Module):
        def __init__(self):
            super().__init__()
            self.body = library.Sequential(library.LeakyReLU(0.2, True), library.Linear(3, 3))

        def forward(self, x):
            x = x * 2
            return self.body(x) + x

    return Skip()


def containers(library, xp):
    class Mixed(library.Module):
        def __init__(self):
            super().__init__()
            blocks = library.ModuleList([library.Linear(3, 3) for _ in range(2)])
            blocks.insert(1, library.PReLU())
            self.parts = library.ModuleDict({"first": library.Linear(3, 3), "blocks": blocks})
            self.gains = library.ParameterList([xp.ones(3), library.Parameter(xp.ones(1))])
            self.shifts = library.ParameterDict({"a": library.Parameter(xp.zeros(3))})

        def forward(self, x):
            for each in [self.parts.first, *self.parts["blocks"]]:
                x = each(x) * self.gains[0] * self.gains[-1] + self.shifts["a"]
            return x

    return Mixed()


LINE, IMAGE, VOLUME = floats(2, 4, 5), floats(2, 4, 5, 6), floats(2, 4, 3, 4, 5)
SOURCE, TARGET = floats(5, 2, 4), floats(3, 2, 4)
EDGES = np.array([[-30, -4, -3, -1, -0.5, 0], [0.5, 1, 3, 4, 6, 25.0]])
CLASSES = np.array([[0, 2, 3, 1, 1], [3, 2, 2, 0, 1]])
WEIGHTS = Constant([0.5, 1, 2, 3])
PADDING = np.arange(5) >= np.array([[5], [3]])
LATER = ~np.tri(5, dtype=bool)
HIDDEN = np.array([[0, 1, 0, 0, 1], [1, 0, 0, 1, 0], [0, 0, 1, 1, 1]], bool)

CASES = {
    "conv3d": case(layer("Conv3d", 4, 6, (2, 3, 2), (1, 2, 1), 1, groups=2), VOLUME),
    "conv reflecting": case(layer("Conv2d", 4, 2, 3, 2, (1, 2), padding_mode="reflect"), IMAGE),
    "conv circular": case(layer("Conv1d", 4, 2, 4, padding="same", padding_mode="circular"), LINE),
    "conv replicating": case(
        layer("Conv2d", 4, 2, 1, padding=1, padding_mode="replicate"), IMAGE[0]
    ),
    "transposed 1d": case(layer("ConvTranspose1d", 4, 6, 3, 2, 1, 1, 2, False, 2), LINE),
    "transposed 2d": case(layer("ConvTranspose2d", 4, 2, 3, 2, 1), IMAGE, output_size=[10, 11]),
    "transposed 3d": case(layer("ConvTranspose3d", 4, 2, 2, (2, 1, 3)), VOLUME[0]),
    "max_pool3d": case(layer("MaxPool3d", 2, 1, 1), VOLUME),
    "max_pool dilated": case(layer("MaxPool2d", (3, 2), (1, 2), 1, (2, 3), ceil_mode=True), IMAGE),
    "avg_pool3d": case(layer("AvgPool3d", 2, 2, 1, True, False), VOLUME),
    "adaptive_avg_pool3d": case(layer("AdaptiveAvgPool3d", (2, None, 3)), VOLUME),
    "adaptive_max_pool3d": case(layer("AdaptiveMaxPool3d", 2), VOLUME),
    "trilinear": case(layer("Upsample", scale_factor=(1, 2, 1.5), mode="trilinear"), VOLUME),
    "bicubic": case(layer("Upsample", (8, 4), mode="bicubic"), IMAGE),
    "bicubic by factors": case(layer("Upsample", None, (1.5, 0.7), "bicubic", False), IMAGE),
    "bicubic aligned": case(layer("Upsample", (7, 9), None, "bicubic", True), IMAGE),
    "pixel_shuffle": case(layer("PixelShuffle", 2), IMAGE),
    "pixel_unshuffle": case(layer("PixelUnshuffle", 2), floats(2, 4, 6)),
    "flatten": case(layer("Flatten"), IMAGE),
    "flatten some": case(layer("Flatten", 0, end_dim=-2), IMAGE),
    "unflatten": case(layer("Unflatten", -1, (-1, 2)), IMAGE),
    "identity": case(layer("Identity", 3, unused=True), LINE),
    "zero pad": case(layer("ZeroPad2d", (1, -2, -1, 3)), IMAGE),
    "constant pad": case(layer("ConstantPad1d", 2, 0.5), LINE),
    "reflection pad": case(layer("ReflectionPad2d", (1, 2, 3, 0)), IMAGE),
    "replication pad": case(layer("ReplicationPad3d", 1), VOLUME),
    "circular pad": case(layer("CircularPad1d", (2, 1)), LINE),
    "group_norm": case(layer("GroupNorm", 2, 4), IMAGE),
    "group_norm of rows": case(layer("GroupNorm", 1, 4, 1e-2, False), floats(3, 4)),
    "instance_norm1d": case(layer("InstanceNorm1d", 4), LINE[0]),
    "instance_norm2d": case(layer("InstanceNorm2d", 4, 1e-3, 0.3, True, True), IMAGE),
    "instance_norm3d": case(at_rest(layer("InstanceNorm3d", 4, track_running_stats=True)), VOLUME),
    "batch_norm1d": case(layer("BatchNorm1d", 4, momentum=None), LINE),
    "batch_norm3d": case(layer("BatchNorm3d", 4, affine=False, track_running_stats=False), VOLUME),
    "dropout at rest": case(at_rest(layer("Dropout2d")), IMAGE),
    "rnn": case(layer("RNN", 4, 3, 2, "relu", bidirectional=True), SOURCE, floats(4, 2, 3)),
    "rnn unbatched": case(layer("RNN", 4, 3, bias=False), floats(3, 4)),
    "gru": case(layer("GRU", 4, 3, 2, batch_first=True, bidirectional=True), TARGET),
    "gru unbatched": case(layer("GRU", 4, 3, batch_first=True), floats(3, 4), floats(1, 3)),
    "lstm": case(layer("LSTM", 4, 3, 2, bidirectional=True), TARGET),
    "lstm long": case(layer("LSTM", 4, 3, batch_first=True), floats(2, 70, 4)),
    "lstm projected": case(
        layer("LSTM", 4, 3, 2, False, True, 0, True, 2), TARGET, (floats(4, 3, 2), floats(4, 3, 3))
    ),
    "lstm unbatched": case(layer("LSTM", 4, 3), floats(2, 4), (floats(1, 3), floats(1, 3))),
    "lstm dropping all": case(layer("LSTM", 4, 3, 2, dropout=1.0), TARGET),
    "lstm at rest": case(at_rest(layer("LSTM", 4, 3, 2, dropout=0.5)), TARGET),
    "rnn cell": case(layer("RNNCell", 4, 3, nonlinearity="relu"), floats(2, 4), floats(2, 3)),
    "gru cell": case(layer("GRUCell", 4, 3), floats(4)),
    "lstm cell": case(layer("LSTMCell", 4, 3), floats(2, 4), (floats(2, 3), floats(2, 3))),
    "attention": case(
        layer("MultiheadAttention", 4, 2, batch_first=False),
        TARGET,
        SOURCE,
        SOURCE,
        PADDING,
        attn_mask=HIDDEN,
    ),
    "attention by head": case(
        layer("MultiheadAttention", 4, 2, kdim=3, vdim=5, batch_first=True),
        *(floats(2, 3, 4), floats(2, 5, 3), floats(2, 5, 5)),
        key_padding_mask=Constant(np.where(PADDING, -math.inf, 0.5)),
        attn_mask=floats(4, 3, 5),
        average_attn_weights=False,
    ),
    "attention unbatched": case(
        layer("MultiheadAttention", 4, 2, bias=False, batch_first=False),
        *(TARGET[:, 0], SOURCE[:, 0], SOURCE[:, 1], PADDING[1], False, ~np.tri(3, 5, dtype=bool)),
        is_causal=True,
    ),
    "encoder layer": case(layer("TransformerEncoderLayer", 4, 2, 6, 0.0), SOURCE, LATER, PADDING),
    "encoder layer at rest": case(
        at_rest(layer("TransformerEncoderLayer", 4, 2, 6, bias=False)), SOURCE[:, 0]
    ),
    "decoder layer": case(
        layer("TransformerDecoderLayer", 4, 2, 6, 0.0, layer_norm_eps=0.1, norm_first=True),
        *(TARGET, SOURCE, LATER[:3, :3], HIDDEN),
        tgt_is_causal=True,
    ),
    "encoder": case(encoder, floats(2, 5, 4), LATER, src_key_padding_mask=PADDING),
    "decoder": case(decoder, TARGET, SOURCE, memory_key_padding_mask=PADDING),
    "transformer": case(
        layer("Transformer", 4, 2, 1, 1, 6, 0.0, batch_first=True),
        *(floats(2, 5, 4), floats(2, 3, 4), LATER, Constant(floats(3, 3)), HIDDEN, PADDING),
        tgt_key_padding_mask=Constant(floats(2, 3)),
        memory_key_padding_mask=PADDING,
    ),
    "containers": case(containers, floats(2, 3)),
    "in place": case(in_place, floats(2, 3)),
    "prelu": case(layer("PReLU", 4), LINE),
    "leaky_relu": case(layer("LeakyReLU", 0.3), EDGES),
    "elu": case(layer("ELU", 0.5), EDGES),
    "celu": case(layer("CELU", 0.5), EDGES),
    "gelu tanh": case(layer("GELU", "tanh"), EDGES),
    "hardtanh": case(layer("Hardtanh", -3, 4), EDGES),
    "softplus": case(layer("Softplus", 2, 5), EDGES),
    "softmax": case(layer("Softmax", 0), EDGES),
    "log_softmax": case(layer("LogSoftmax", dim=-1), EDGES),
    "glu": case(layer("GLU", 0), EDGES),
    "mse": case(layer("MSELoss", reduction="sum"), LINE, floats(2, 4, 5)),
    "l1": case(layer("L1Loss"), LINE, floats(2, 4, 5)),
    "huber": case(layer("HuberLoss", "none", 0.5), LINE, floats(2, 4, 5)),
    "smooth_l1": case(layer("SmoothL1Loss", beta=0.5), LINE, floats(2, 4, 5)),
    "smooth_l1 sharp": case(layer("SmoothL1Loss", beta=0), LINE, floats(2, 4, 5)),
    "cross_entropy": case(
        layer("CrossEntropyLoss", WEIGHTS, ignore_index=2, label_smoothing=0.1), LINE, CLASSES
    ),
    "nll": case(layer("NLLLoss", WEIGHTS, ignore_index=2), LINE, CLASSES),
    "nll of one": case(layer("NLLLoss", reduction="none"), floats(4), np.array(2)),
    "bce": case(layer("BCELoss", WEIGHTS), shares(2, 4), shares(2, 4)),
    "bce of logits": case(
        layer("BCEWithLogitsLoss", pos_weight=WEIGHTS), floats(2, 4), Constant(shares(2, 4))
    ),
    "kl": case(layer("KLDivLoss", reduction="batchmean", log_target=True), LINE, floats(2, 4, 5)),
} | {
    name: case(layer(name), EDGES)
    for name in [
        "ReLU",
        "ReLU6",
        "SELU",
        "SiLU",
        "Mish",
        "GELU",
        "Sigmoid",
        "LogSigmoid",
        "Tanh",
        "Softsign",
        "Hardswish",
    ]
}


@pytest.fixture(autouse=True)
def few_on_imitated_gpus(device, request):
    if is_imitated() and (device.backend != "vulkan" or sum(request.node.name.encode()) % 4):
        pytest.skip("too slow to compile")


@pytest.mark.parametrize("name", CASES)
def test_a_layer_gives_what_pytorchs_does(name, tmp_path):
    make, args, kwargs = CASES[name]
    assert_alike(*twins(make, tmp_path), args, kwargs)


FUNCTIONS = {
    "normalize": case("normalize", LINE, 3, -1),
    "normalize zeros": case("normalize", np.array([[0.0, 0], [3, 4]]), eps=0.1),
    "pad": case("pad", IMAGE, [1, 0, 2, -1], value=2),
    "instance_norm": case("instance_norm", LINE, weight=floats(4)),
    "causal": case(
        "scaled_dot_product_attention", floats(2, 3, 4), LINE.mT, LINE.mT, None, 0, True
    ),
    "grouped": case(
        "scaled_dot_product_attention",
        floats(1, 4, 3, 2),
        floats(1, 2, 5, 2),
        floats(1, 2, 5, 3),
        HIDDEN,
        scale=2,
        enable_gqa=True,
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_gives_what_pytorchs_does(name):
    function, args, kwargs = FUNCTIONS[name]
    assert_alike(getattr(nn, function), getattr(F, function), args, kwargs)


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_second_derivatives_of_an_early_step(name, tmp_path):
    ours, theirs = twins(layer(name, 4, 3), tmp_path)
    assert_alike(
        plait.grad(lambda x: (ours(x)[0][1] ** 2).sum()),
        lambda x: torch.autograd.grad((theirs(x)[0][1] ** 2).sum(), x, create_graph=True),
        (TARGET,),
        {},
    )


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_lengths_do_what_a_packed_sequence_does(name, tmp_path):
    ours, theirs = twins(layer(name, 4, 3, 2, batch_first=True, bidirectional=True), tmp_path)
    lengths, rnn = [2, 4, 1], torch.nn.utils.rnn
    x = floats(3, 4, 4)
    x[0, 2:] = math.nan

    def pack(_, inputs):
        return rnn.pack_padded_sequence(inputs[0], lengths, True, enforce_sorted=False)

    theirs.register_forward_pre_hook(lambda module, inputs: (pack(module, inputs),))
    theirs.register_forward_hook(lambda _, __, y: (rnn.pad_packed_sequence(y[0], True)[0], y[1]))
    plain = ours.forward
    ours.forward = lambda x: plain(x, lengths=lengths)
    assert_alike(ours, theirs, (x,), {})


@pytest.mark.parametrize(
    "make",
    [
        layer("LSTM", 40, 50, proj_size=30),
        layer("GRUCell", 40, 50),
        layer("Transformer", 32, 2, 1, 1, 64, batch_first=True),
    ],
    ids=["lstm", "cell", "transformer"],
)
def test_first_values_have_pytorchs_spread(make):
    plait.random.seed(0)
    torch.manual_seed(0)
    theirs = make(torch.nn, torch).state_dict()
    for name, x in make(nn, plait).state_dict().items():
        assert np.abs(np.asarray(x)).max() == pytest.approx(theirs[name].abs().max().item(), 0.2), (
            name
        )
