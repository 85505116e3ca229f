"""What of the layers PyTorch has no answer to: rotary positions, containers, and bad input."""

import copy
import pickle

import numpy as np
import pytest
from checks import assert_close, assert_same

import plait
from plait import nn


def turned(x, positions, frequencies, interleaved):
    """Each pair as a complex number."""
    half = len(frequencies)
    real, imag = (
        (np.s_[0 : 2 * half : 2], np.s_[1 : 2 * half : 2])
        if interleaved
        else (np.s_[:half], np.s_[half : 2 * half])
    )
    z = (x[..., real] + 1j * x[..., imag]) * np.exp(1j * np.multiply.outer(positions, frequencies))
    y = x.astype(float)
    y[..., real], y[..., imag] = z.real, z.imag
    return y


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_turns_pairs(device, interleaved):
    x = np.random.default_rng(0).normal(size=(2, 3, 4, 6)).astype(np.float32)
    places = np.array([[[5, 0, 2, 2]], [[1, 2, 3, 9]]], np.int32)
    for options, positions, frequencies in [
        ({}, np.arange(4), 10_000 ** -(np.arange(3) / 3)),
        ({"offset": 7, "base": 100, "dims": 4}, np.arange(7, 11), [1, 0.1]),
        ({"positions": places, "offset": 1, "frequencies": [0.3]}, places + 1, [0.3]),
    ]:
        given = plait.asarray(x, requires_grad=True)
        y = nn.rotary(given, interleaved=interleaved, **options)
        y.backward(plait.asarray(x))
        for found, sign in [(y.detach(), 1), (given.grad, -1)]:
            expected = turned(x, sign * positions, frequencies, interleaved)
            np.testing.assert_allclose(np.asarray(found), expected, atol=1e-5)


def test_rotary_keeps_far_positions_exact_and_an_offset_compiles_nothing(device):
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("angles have 32 bits")
    x = plait.asarray(np.ones((1, 8), np.float32))
    for offset in range(1_000_001, 1_000_005):
        plait.reset_stats()
        expected = turned(np.ones((1, 8)), [offset], 10.0 ** -np.arange(4), False)
        np.testing.assert_allclose(np.asarray(nn.rotary(x, offset=offset)), expected, atol=1e-6)
    assert plait.stats().plans_made == 0
    assert nn.rotary(x.astype("bfloat16"), [257]).dtype == plait.bfloat16


def test_dropout_of_channels_drops_each_whole(device):
    plait.random.seed(0)
    y = np.asarray(nn.Dropout2d(0.25)(plait.ones((50, 40, 2, 3))))
    assert (y == y[..., :1, :1]).all()
    assert set(y.flat) == {0, np.float32(4 / 3)}
    assert y.mean() == pytest.approx(1, abs=0.05)


def test_hardsigmoid(device):
    x = plait.asarray([-4.0, -3, 0, 1.5, 3, 4], requires_grad=True)
    y = nn.Hardsigmoid()(x)
    y.sum().backward()
    assert_close(y.detach(), [0, 0, 0.5, 0.75, 1, 1])
    assert_close(x.grad, [0, 0, 1 / 6, 1 / 6, 0, 0])


def test_a_query_that_may_look_nowhere_has_weights_of_zero(device):
    x = plait.random.normal(size=(2, 2, 4)).requires_grad_()
    layer = nn.MultiheadAttention(4, 2, batch_first=True)
    output, weights = layer(x, x, x, key_padding_mask=[[True, True], [False, True]])
    (output.sum() + (weights * weights).sum()).backward()
    assert_same(weights.detach(), [[[0, 0], [0, 0]], [[1, 0], [1, 0]]])
    assert np.isfinite(np.asarray(x.grad)).all()


def test_causal_needs_no_mask_and_widths_may_differ_without_batch_first(device):
    x, keys = plait.random.normal(size=(1, 3, 4)), plait.random.normal(size=(1, 3, 2))
    theirs = nn.MultiheadAttention(4, 2, kdim=2, vdim=2, batch_first=True)
    ours = nn.MultiheadAttention(4, 2, kdim=2, vdim=2)
    ours.load_state_dict(theirs.state_dict())
    mask = nn.Transformer.generate_square_subsequent_mask(3)
    with plait.no_grad():
        expected = np.asarray(theirs(x, keys, attn_mask=mask)[0])
        assert_close(theirs(x, keys, is_causal=True)[0], expected, 1e-4)
        assert_close(ours(x, keys, causal=True), expected, 1e-4)


def test_a_sequence_of_no_steps_keeps_its_first_state(device):
    h = plait.random.normal(size=(1, 2, 3))
    with plait.no_grad():
        output, last = nn.GRU(2, 3)(plait.ones((2, 2, 2)), h, lengths=[0, 2])
    assert_same(output[:, 0], np.zeros((2, 3)))
    assert_same(last[0, 0], np.asarray(h[0, 0]))


@pytest.mark.skipif(not plait.fusion_enabled(), reason="it counts fused kernels")
def test_a_step_takes_few_kernels_and_an_activation_in_place_takes_none():
    def kernels(function, *shape):
        x = plait.random.normal(size=shape).requires_grad_()
        plait.eval(x)
        plait.reset_stats()
        function(x).sum().backward()
        plait.eval(x.grad)
        return plait.stats().kernels_launched

    with plait.DeviceScope("cpu"):
        lstm, dense = nn.LSTM(64, 128), nn.Linear(256, 256)
        short, long = (kernels(lambda x: lstm(x)[0], steps, 96, 64) for steps in (4, 24))
        assert (long - short) / 20 < 9
        counts = [
            kernels(nn.Sequential(dense, nn.ReLU(inplace), dense), 256, 256)
            for inplace in (False, True, False)
        ]
        assert counts[1] <= counts[2]


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(4, 3, bidirectional=True),
        lambda: nn.TransformerEncoderLayer(4, 2, 6, 0.0),
        lambda: nn.Sequential(nn.GroupNorm(1, 2), nn.SiLU(inplace=True), nn.rotary),
    ],
    ids=["lstm", "transformer", "others"],
)
def test_vmap_and_jvp_go_through_layers(make):
    def output(x):
        y = layer(x)
        return y[0] if isinstance(y, tuple) else y

    with plait.DeviceScope("cpu"), plait.FloatScope("float64"):
        layer, gradient = make(), plait.grad(lambda x: (output(x) ** 3).sum())
        x, step = examples = plait.random.normal(size=(2, 3, 2, 4))
        slope = (output(x + 1e-6 * step) - output(x - 1e-6 * step)) / 2e-6
        for found, expected in [
            (plait.vmap(gradient)(examples), plait.stack([gradient(x), gradient(step)])),
            (plait.jvp(output, (x,), (step,))[1], slope),
        ]:
            assert float(abs(found - expected).max().detach()) < 1e-6


def test_narrow_floats_stay_narrow_and_autocast_keeps_states_wide():
    x = plait.ones((3, 2, 4))
    narrow = nn.LSTM(4, 4, dtype="bfloat16", device=x.device)
    output, state = narrow(x.astype("bfloat16"))
    assert {y.dtype for y in (output, *state, *narrow.parameters())} == {plait.bfloat16}
    with plait.autocast():
        output, state = nn.LSTM(4, 4)(x)
    assert {y.dtype for y in (output, *state)} == {plait.float32}


def test_a_list_renames_its_modules_as_they_move():
    a, b, c = (nn.Linear(1, 1, bias=False) for _ in range(3))
    layers = nn.ModuleList([a, b])
    layers.insert(0, c)
    layers += [nn.ReLU()]
    del layers[1]
    assert [(name, id(x)) for name, x in layers.named_parameters()] == [
        ("0.weight", id(c.weight)),
        ("1.weight", id(b.weight)),
    ]
    assert list(layers[::-1])[1:] == list(reversed(layers))[1:] == [b, c]
    assert isinstance(layers.pop(), nn.ReLU)
    assert list(layers + layers[:1]) == [c, b, c]
    with pytest.raises(TypeError, match="ModuleList: it holds modules"):
        layers[:] = [a, 3]
    with pytest.raises(ValueError, match="ModuleList: items have no names"):
        layers.add_module("last", a)
    layers.add_module("2", a)
    assert list(layers) == [c, b, a]
    assert layers in {layers}


def test_a_dict_holds_only_its_items():
    parts = nn.ModuleDict({"b": nn.Linear(1, 1), "a": nn.ReLU()}).eval()
    parts.update(c=nn.ParameterDict({"w": plait.ones(1)}))
    assert (list(parts), len(parts), "training" in parts) == (["b", "a", "c"], 3, False)
    assert parts.pop("b").training is False
    assert list(parts.state_dict()) == ["c.w"]
    for key in ("keys", "a.b", "", 1):
        with pytest.raises(KeyError, match="cannot be a key"):
            parts[key] = nn.ReLU()


def test_layers_can_be_copied_and_pickled():
    model = nn.ModuleList([nn.LSTM(2, 2), nn.Transformer(2, 1, 2, 1, 2, 0.0), nn.Flatten(0)])
    x = plait.random.normal(size=(3, 2))

    def run(layers):
        return layers[2](layers[1](layers[0](x)[0], x)).detach()

    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_same(run(twin), np.asarray(run(model)))
    first, second = model[1].encoder.layers
    assert plait.any(first.linear1.weight != second.linear1.weight)


def test_pretrained_embeddings_are_frozen():
    layer = nn.Embedding.from_pretrained([[1.0, 2], [3, 4]], padding_idx=0)
    assert_same(layer([0, 1]), [[1, 2], [3, 4]])
    assert (layer.weight.requires_grad, list(layer.state_dict())) == (False, ["weight"])


def ones(*shape):
    return plait.ones(shape)


def attend(**masks):
    return nn.MultiheadAttention(4, 2, batch_first=True)(ones(2, 3, 4), **masks)


REFUSED = {
    "LSTM: an input of shape": lambda: nn.LSTM(3, 2)(ones(4, 2, 5)),
    "LSTM: the hidden state has shape": lambda: nn.LSTM(3, 2)(
        ones(4, 2, 3), (ones(1, 1, 2), ones(1, 2, 2))
    ),
    "LSTM: the state is a pair": lambda: nn.LSTM(3, 2)(ones(4, 2, 3), ones(2, 2, 2)),
    "LSTM: shape .* with a length above 0": lambda: nn.LSTM(3, 2)(ones(0, 2, 3)),
    "LSTM: a length is not from 0 to 4": lambda: nn.LSTM(3, 2)(ones(4, 2, 3), lengths=[5, 1])[
        0
    ].tolist(),
    "LSTM: a projection of 2": lambda: nn.LSTM(3, 2, proj_size=2),
    "LSTM: a number of layers of 0": lambda: nn.LSTM(3, 2, 0),
    "LSTM: one of the arguments": lambda: nn.LSTM(3.0, 2),
    "LSTM: there is no argument 'layers'": lambda: nn.LSTM(3, 2, layers=2),
    "GRU: only an LSTM": lambda: nn.GRU(3, 2, proj_size=1),
    "GRU: shape": lambda: nn.GRUCell(3, 2)(ones(1, 1, 3)),
    "RNN: the nonlinearity": lambda: nn.RNN(3, 2, nonlinearity="lstm"),
    "GroupNorm: 4 channels do not make 3": lambda: nn.GroupNorm(3, 4),
    "group_norm: the weight has shape": lambda: nn.GroupNorm(2, 4)(ones(1, 6, 2)),
    "instance_norm: it needs two values": lambda: nn.InstanceNorm1d(2)(ones(3, 2, 1)),
    "BatchNorm2d: shape": lambda: nn.BatchNorm2d(2)(ones(3, 2, 4)),
    "MaxPool2d: .*return_indices": lambda: nn.MaxPool2d(2, return_indices=True),
    "Conv1d: the padding_mode": lambda: nn.Conv1d(1, 1, 1, padding_mode="edge"),
    "conv1d: .* too small to reflect": lambda: nn.Conv1d(1, 1, 1, 1, 2, padding_mode="reflect")(
        ones(1, 2)
    ),
    "ConvTranspose1d: .* cannot give": lambda: nn.ConvTranspose1d(1, 1, 2, 2)(ones(1, 2), [6]),
    "MultiheadAttention: .*batch_first": lambda: nn.MultiheadAttention(4, 2)(
        ones(3, 4), need_weights=False
    ),
    "multi_head_attention: the attention mask": lambda: attend(attn_mask=ones(2, 3, 3)),
    "multi_head_attention: the key padding mask": lambda: attend(key_padding_mask=ones(3, 2)),
    "multi_head_attention: a mask holds": lambda: attend(attn_mask=ones(3, 3).astype("int32")),
    "TransformerEncoderLayer: the activation": lambda: nn.TransformerEncoderLayer(
        4, 2, activation="exp"
    ),
    "rotary: a width of 3": lambda: nn.rotary(ones(2, 3)),
    "rotary: positions of shape": lambda: nn.rotary(ones(2, 4), [1, 2, 3]),
    "rotary: give either": lambda: nn.rotary(ones(2, 2), base=2, frequencies=[1]),
    "rotary: expected int": lambda: nn.rotary(ones(2, 2), offset=0.5),
    "unflatten: axis": lambda: nn.Unflatten(0, (-1, 2))(ones(3)),
    "pixel_shuffle: 3 channels": lambda: nn.pixel_shuffle(ones(3, 1, 1), 2),
    "pad: .* pairs": lambda: nn.pad(ones(3), [1]),
    "PReLU: slopes": lambda: nn.PReLU(3)(ones(2, 2, 3)),
    "MSELoss: the reduction": lambda: nn.MSELoss(reduction="max"),
    "nll_loss: index 3": lambda: nn.nll_loss(ones(1, 3), [3]).item(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_refused_by_name(message):
    with pytest.raises((ValueError, TypeError, IndexError), match=f"^{message}"):
        REFUSED[message]()
