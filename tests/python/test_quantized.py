"""Quantised weights, beside the gguf package and PyTorch."""

import copy
import pickle

import gguf
import numpy as np
import pytest
from checks import assert_close, assert_same, is_imitated, wide

import plait
from plait import nn

SMALL_BLOCKS = ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1"]
BLOCKS = [*SMALL_BLOCKS, "q4_k", "q5_k", "q6_k"]
FLOAT8 = ["f8_e4m3", "f8_e5m2"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def skip_most_if_imitated(format):
    if is_imitated() and format not in ("q4_0", "q4_k"):
        pytest.skip("too slow to compile")


@pytest.mark.parametrize("format", SMALL_BLOCKS)
def test_codes_are_those_of_the_reference(format, tmp_path):
    w = normal(40, 96)
    w[0], w[1], w[2, :32], w[3] = 0, 1, np.arange(32) - 15.5, w[3] * 1e-6
    plait.save(tmp_path / "w.gguf", {"w": plait.quantize(plait.asarray(w, device="cpu"), format)})
    [stored] = gguf.GGUFReader(tmp_path / "w.gguf").tensors
    np.testing.assert_array_equal(stored.data, gguf.quantize(w, stored.tensor_type))
    assert stored.tensor_type.name == format.upper()


@pytest.mark.parametrize(
    ("format", "error"),
    [("q8_0", 0.006), ("q4_0", 0.09), ("q4_k", 0.074), ("q5_k", 0.038), ("q6_k", 0.019)],
)
def test_the_error_is_what_the_bits_allow(device, format, error):
    skip_most_if_imitated(format)
    w = normal(2, 8, 512)
    q = plait.quantize(w, format.upper())
    assert (q.format, q.shape, q.dtype, q.device) == (format, w.shape, plait.float32, device)
    assert np.sqrt(np.mean((np.asarray(q) - w) ** 2)) < error
    assert q.nbytes < w.size * (int(format[1]) + 0.7) / 8


@pytest.mark.parametrize("format", BLOCKS)
def test_constant_and_empty_rows_survive(format):
    w = np.repeat(np.float32([[0], [1], [-2], [0.01]]), 256, axis=1)
    with plait.DeviceScope("cpu"):
        np.testing.assert_allclose(plait.quantize(w, format), w, rtol=0.02)
        assert plait.dequantize(plait.quantize(w[:0], format)).shape == (0, 256)
        assert not np.isfinite(plait.quantize(w + np.nan, format)).any()


@pytest.mark.parametrize("format", FLOAT8)
def test_float8_is_pytorchs(device, format):
    torch = pytest.importorskip("torch")
    dtype = torch.float8_e4m3fn if format == "f8_e4m3" else torch.float8_e5m2
    codes = np.arange(256, dtype=np.uint8)
    values = torch.from_numpy(codes).view(dtype).float().numpy()
    assert_same(plait.dequantize(plait.Quantized(format, {"codes": codes})), values)
    finite = np.sort(values[np.isfinite(values)])
    between = (finite[1:] + finite[:-1]) / 2
    x = np.concatenate([finite, between, np.nextafter(between, 1e9), normal(500), [np.nan]])
    x = x.astype(np.float32)
    assert_same(plait.dequantize(plait.quantize(x, format)), torch.from_numpy(x).to(dtype).float())
    assert not np.isfinite(plait.quantize([np.inf, -np.inf], format)).any()


@pytest.mark.parametrize("format", [*BLOCKS, *FLOAT8])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_they_go_where_a_weight_does(device, format, dtype):
    skip_most_if_imitated(format)
    q = (
        plait.quantize(plait.asarray(normal(48, 256), device="cpu"), format)
        .to(device)
        .astype(dtype)
    )
    w, tolerance = wide(plait.dequantize(q)), 1e-4 if dtype == "float32" else 0.3
    for rows in [3] if is_imitated() else [1, 3, 70]:
        x = plait.asarray(normal(rows, 256, seed=1), dtype).requires_grad_()
        for y in [nn.linear(x, q), x @ q.T, plait.matmul(q, x.T).T, (q @ x.T).T]:
            assert y.dtype == dtype
            np.testing.assert_allclose(wide(y), wide(x) @ w.T, atol=tolerance)
        (nn.linear(x, q) * 0.5).sum().backward()
        np.testing.assert_allclose(wide(x.grad), np.tile(w.sum(0) / 2, (rows, 1)), atol=tolerance)
    np.testing.assert_array_equal(wide(nn.embedding([[47, 0]], q)), w[[[47, 0]]].reshape(1, 2, -1))
    np.testing.assert_array_equal(wide(plait.dequantize(q[5:7])), w[5:7])


def test_a_stack_of_weights_and_vmap():
    with plait.DeviceScope("cpu"):
        q, x = plait.quantize(normal(3, 32, 64), "q4_0"), plait.asarray(normal(3, 5, 64))
        exact = wide(x) @ np.asarray(q).transpose(0, 2, 1)
        for allowed, tolerance in [(False, 1e-5), (True, 0.2)]:
            with plait.allow_int8(allowed):
                np.testing.assert_allclose(x @ q.mT, exact, atol=tolerance)
                np.testing.assert_allclose(x[:, :1] @ q.mT, exact[:, :1], atol=tolerance)
                mapped = plait.vmap(lambda row: nn.linear(row, q[1]))(x[1])
                np.testing.assert_allclose(mapped, exact[1], atol=tolerance)


def test_only_the_scope_rounds_and_gradients_stay_exact():
    with plait.DeviceScope("cpu"):
        q, x = plait.quantize(normal(256, 64), "q8_0"), plait.asarray(normal(16, 64))
        exact = nn.linear(x.requires_grad_(), q)
        with plait.allow_int8():
            rounded = nn.linear(x, q)
            rounded.backward(exact.detach())
        assert_close(exact.detach(), wide(x) @ np.asarray(q).T, 1e-3)
        assert_close(x.grad, wide(exact) @ np.asarray(q), 1e-2)
        is_avx2 = "AVX" in plait.device_info("cpu").name and plait.fusion_enabled()
        assert (1e-3 < abs(rounded - exact).max().item() < 0.3) == is_avx2


class Lora(nn.Module):
    def __init__(self, weight):
        self.base = nn.Linear(256, 256, bias=False)
        self.base.weight = self.tied = weight
        self.down, self.up = nn.Linear(256, 4, bias=False), nn.Linear(4, 256, bias=False)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))


def test_lora_trains_over_them_and_modules_keep_them(tmp_path):
    with plait.DeviceScope("cpu"):
        plait.random.seed(0)
        model = Lora(plait.quantize(normal(256, 256) / 16, "q4_k"))
        x = plait.asarray(normal(64, 256, seed=1))
        target = nn.linear(x, model.tied) + x[:, :1]
        optimizer, losses = nn.Adam(model.parameters(), 1e-2), []
        for _ in range(60):
            optimizer.zero_grad()
            losses.append(nn.mse_loss(model(x), target))
            losses[-1].backward()
            optimizer.step()
        assert len(model.parameters()) == 2 and losses[-1] < losses[0] / 10

        plait.save(tmp_path / "all.safetensors", model.state_dict())
        nn.save_checkpoint(tmp_path / "few.safetensors", model, trainable_only=True)
        assert (tmp_path / "few.safetensors").stat().st_size < model.tied.nbytes / 3
        other = Lora(plait.quantize(plait.zeros((256, 256)), "q4_k"))
        other.load_weights(tmp_path / "all.safetensors")
        nn.load_checkpoint(tmp_path / "few.safetensors", other)
        for twin in [other, copy.deepcopy(model), pickle.loads(pickle.dumps(model))]:
            assert twin.tied is twin.base.weight
            assert_same(twin(x).detach(), np.asarray(model(x).detach()))
        assert model.to("float16").tied.dtype == plait.float16


def test_they_owe_their_source_nothing():
    codes = np.zeros(32, np.uint8)
    q = plait.Quantized("f8_e4m3", {"codes": plait.from_dlpack(codes)})
    codes[:] = 56
    q.parts()["codes"][:] = 56
    assert not np.asarray(q).any()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plait.quantize(normal(2, 48), "q4_0"), ValueError, "multiple of 32"),
        (lambda: plait.quantize(normal(2, 32), "q4_k"), ValueError, "multiple of 256"),
        (lambda: plait.quantize([np.nan, 500], "f8_e4m3"), OverflowError, "as large as 500"),
        (lambda: plait.quantize([1e9] * 32, "q4_0"), OverflowError, "q4_0 cannot hold"),
        (lambda: plait.quantize([1e12] * 256, "q6_k"), OverflowError, "q6_k cannot hold"),
        (lambda: plait.quantize(1.0, "q8_0"), ValueError, "last axis"),
        (lambda: plait.quantize(normal(32), "q4"), ValueError, "no format named 'q4'; there are"),
        (lambda: plait.quantize(plait.arange(32), "q4_0"), TypeError, "takes real floats"),
        (lambda: plait.quantize(normal(32), "q4_0").astype("int8"), TypeError, "real floating"),
        (lambda: plait.quantize(normal(32), "q4_0")[0], IndexError, "picked by rows"),
        (lambda: plait.Quantized("q8_0", {"codes": np.int8([1])}), ValueError, "whole blocks"),
        (lambda: plait.Quantized("q8_0", {}), ValueError, "needs a part named 'codes'"),
        (lambda: plait.Quantized("q8_0", {"codes": [1.0]}), TypeError, "are int8, not float32"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
