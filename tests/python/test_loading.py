"""A model is loaded with no time spent on its first weights, and with no second copy."""

import copy

import numpy as np
import pytest
from checks import assert_same, is_imitated

import plait as xp
from plait import nn

pytestmark = pytest.mark.usefixtures("device")

WIDTH = 128


def make_model():
    model = nn.Sequential(
        nn.Embedding(WIDTH, WIDTH, padding_idx=1),
        nn.Linear(WIDTH, WIDTH, bias=False),
        nn.Linear(WIDTH, WIDTH, bias=False),
    )
    model.gain = nn.Parameter(xp.empty((WIDTH, WIDTH)))
    nn.init.kaiming_normal(model.gain)
    nn.init.constant(model[2].weight, 0.5)
    return model


def cost_of(work):
    xp.synchronize()
    xp.reset_stats()
    before = xp.stats().bytes_in_use
    work()
    return xp.stats().bytes_written, xp.stats().peak_bytes - before


def arrays_of(model):
    return {name: np.asarray(x) for name, x in model.state_dict().items()}


@pytest.mark.parametrize(
    "load",
    [
        lambda model, path: model.load_state_dict(xp.load(path / "weights.safetensors")),
        lambda model, path: model.load_weights(path / "weights.safetensors"),
        lambda model, path: nn.load_checkpoint(path / "run.safetensors", model),
    ],
)
def test_weights_that_are_replaced_are_never_drawn(load, tmp_path):
    saved, loaded = make_model(), []
    xp.save(tmp_path / "weights.safetensors", saved.state_dict())
    nn.save_checkpoint(tmp_path / "run.safetensors", saved)
    size = sum(x.nbytes for x in saved.parameters())
    written, peak = cost_of(lambda: loaded.append(make_model()) or load(loaded[0], tmp_path))
    assert written <= 8 * WIDTH  # The mask of the padding row.
    assert peak < 1.3 * size
    np.testing.assert_equal(arrays_of(loaded[0]), arrays_of(saved))


def test_first_weights_are_the_same_whenever_they_are_drawn_and_are_drawn_once():
    def run(model):
        with xp.no_grad():
            return np.asarray(model([0, 1, 5]) @ model.gain)

    xp.random.seed(4)
    early = make_model()
    expected, after = arrays_of(early), xp.random.random(2).tolist()
    xp.random.seed(4)
    late = make_model()
    assert xp.random.random(2).tolist() == after
    xp.random.seed(5)
    np.testing.assert_array_equal(run(late), run(early))
    assert cost_of(lambda: xp.eval(*late.parameters()))[0] == 0
    np.testing.assert_equal(arrays_of(late), expected)


def large_model():
    """Over the 64 MiB up to which old values are kept."""
    if is_imitated():
        pytest.skip("too slow")
    model = nn.Module()
    model.parts = [nn.Parameter(xp.full((1 << 20,), i + 0.0)) for i in range(17)]
    xp.eval(*model.parts)
    return model


def test_a_model_in_use_is_loaded_a_tensor_at_a_time(tmp_path):
    model = large_model()
    optimizer = nn.SGD(model.parts[:4], 1.0, momentum=0.5)
    sum(x.sum() for x in model.parts[:4]).backward()
    optimizer.step()
    nn.save_checkpoint(tmp_path / "run.safetensors", model, optimizer)
    for _ in range(2):
        optimizer.step()
        stepped = model.parts[0][0].item()
        with pytest.raises(ValueError, match="another"):
            nn.load_checkpoint(tmp_path / "run.safetensors", model, nn.Adam(model.parts[:4]))
        assert model.parts[0][0].item() == stepped == -2.5
        _, peak = cost_of(
            lambda: nn.load_checkpoint(tmp_path / "run.safetensors", model, optimizer)
        )
        assert peak < 2.1 * model.parts[0].nbytes


@pytest.mark.parametrize("is_large", [False, True])
def test_a_read_that_fails_changes_nothing_or_says_what_it_changed(is_large, tmp_path):
    model, path = large_model(), tmp_path / "weights.npz"
    del model.parts[17 if is_large else 2 :]
    xp.save(path, {name: x - 100 for name, x in model.state_dict().items()})
    with path.open("r+b") as file:
        file.seek(path.stat().st_size - 100_000)
        file.write(b"damage")
    with pytest.raises(ValueError) as raised:
        model.load_weights(path)
    assert ("some are gone: load again" in str(raised.value)) == is_large
    assert model.parts[0][0].item() == (-100 if is_large else 0)


def test_weights_that_do_not_fit_change_nothing(tmp_path):
    model, path = nn.Linear(2, 1), tmp_path / "weights.safetensors"
    before = arrays_of(model)
    for weight, error in ((np.ones((2, 1)), ValueError), (np.ones((1, 2), "F"), TypeError)):
        xp.save(path, {"bias": np.ones(1), "weight": weight})
        with pytest.raises(error, match="load_weights: 'weight'"):
            model.load_weights(path)
    xp.save(path, {"bias": np.ones(1), "other": np.ones(1)})
    with pytest.raises(ValueError, match="no values for 'weight'; the module has no 'other'"):
        model.load_weights(path)
    np.testing.assert_equal(arrays_of(model), before)
    assert model.load_weights(path, strict=False) == (["weight"], ["other"])
    assert_same(model.bias.detach(), [1])


class Adapted(nn.Module):
    def __init__(self, width=64):
        self.base = nn.Linear(8, width).requires_grad_(False)
        self.norm = nn.BatchNorm(width, affine=False)
        self.down, self.up = nn.Linear(8, 1, bias=False), nn.Linear(1, width, bias=False)

    def forward(self, x):
        return self.norm(self.base(x) + self.up(self.down(x)))


def train(model, optimizer):
    for _ in range(2):
        optimizer.zero_grad()
        (model(xp.random.random((4, 8))) ** 3).sum().backward()
        optimizer.step()
    return arrays_of(model)


def test_a_checkpoint_of_what_is_trained_loads_over_the_base(tmp_path):
    model, resumed, path = Adapted(), Adapted(), tmp_path / "adapter.safetensors"
    resumed.base = copy.deepcopy(model.base)
    first, second = nn.Adam(model.parameters(), 0.1), nn.Adam(resumed.parameters()[::-1], 0.1)
    train(model, first)
    nn.save_checkpoint(path, model, first, trainable_only=True)
    assert max(x.size for x in xp.load(path, device="cpu").values()) == 64
    expected = train(model, first)
    nn.load_checkpoint(path, resumed, second)
    np.testing.assert_equal(train(resumed, second), expected)

    nn.load_checkpoint(path, Adapted().requires_grad_(True))
    resumed.base = nn.Linear(9, 64)
    with pytest.raises(ValueError, match=r"'base\.weight' has shape \(64, 9\) in the module"):
        nn.load_checkpoint(path, resumed)


def test_what_was_trained_and_then_frozen_is_still_saved(tmp_path):
    model, path = Adapted(), tmp_path / "adapter.safetensors"
    optimizer = nn.SGD(model.parameters())
    train(model, optimizer)
    model.down.requires_grad_(False)
    nn.save_checkpoint(path, model, optimizer, trainable_only=True)
    names = xp.load(path, device="cpu").keys()
    assert "model.down.weight" in names and "model.base.weight" not in names
