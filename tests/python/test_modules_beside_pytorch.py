"""Each script runs on plait's modules and on PyTorch's, and must see the same."""

import copy
import gc
import pickle
import subprocess
import sys
import weakref
from collections import OrderedDict

import numpy as np
import pytest

import plait
import plait.numpy
from plait import nn

torch = pytest.importorskip("torch")


def in_both(script):
    def test():
        assert script(nn, plait.asarray) == script(torch.nn, torch.tensor)

    return test


def scale_of(library):
    class Scale(library.Module):
        def forward(self, x, by=2):
            return x * by if by else 1 / by

    return Scale()


@in_both
def test_hooks_run_in_order_and_replace_arguments_and_outputs(library, tensor):
    module, seen = scale_of(library), []
    handles = [
        module.register_forward_pre_hook(lambda m, args: args[0] + 1),
        module.register_forward_pre_hook(lambda m, args: (args[0] * 10,), prepend=True),
        module.register_forward_pre_hook(lambda m, a, k: (a, k | {"by": 3}), with_kwargs=True),
        module.register_forward_hook(lambda m, args, out: seen.append((m is module, args, out))),
        module.register_forward_hook(lambda m, args, out: out - 0.5, prepend=True),
        module.register_forward_hook(lambda m, a, k, out: seen.append(k), with_kwargs=True),
    ]
    for handle in handles:
        seen.append(module(1))
        handle.remove()
        handle.remove()
    with module.register_forward_hook(lambda m, args, out: -out):
        twin = copy.deepcopy(module)
        seen.append(module(1))
    return seen, module(1), twin(1), module.forward(1)


@in_both
def test_only_some_hooks_run_after_a_failure(library, tensor):
    module, seen = scale_of(library), []
    module.register_forward_hook(lambda m, args, out: seen.append(("first", out)), always_call=True)
    module.register_forward_hook(lambda m, args, out: 1 / (out - 2))
    module.register_forward_hook(lambda m, args, out: seen.append(("last", out)), always_call=True)
    for by in (0, 2):
        with pytest.raises(ZeroDivisionError):
            module(1, by)
    return seen


@in_both
def test_hooks_on_outputs_see_and_change_gradients(library, tensor):
    def watch(module, args, output):
        output.register_hook(lambda g: seen.append(g.tolist()) or g * 2)

    model, seen = library.Sequential(scale_of(library), scale_of(library)), []
    for layer in model:
        layer.register_forward_hook(watch)
    x = tensor([1.0, 2.0]).requires_grad_()
    x.register_hook(lambda g: g + 1)
    (model(x) ** 2).sum().backward()
    return seen, x.grad.tolist()


@in_both
def test_members_are_found_and_replaced_by_name(library, tensor):
    model, visited = library.Module(), []
    model.register_parameter("gain", library.Parameter(tensor([1.0])))
    model.register_parameter("absent", None)
    model.register_buffer("mask", tensor([1.0]), persistent=False)
    model.register_buffer("cache", None)
    layers = OrderedDict(first=library.Linear(1, 2), norm=library.LayerNorm(2))
    layers["norm"].register_buffer("count", tensor(0))
    model.add_module("body", library.Sequential(layers))
    model.body.add_module("last", library.Linear(2, 3))
    model.body.append(library.Sequential(library.Linear(3, 4)))
    model.set_submodule("body.3.0", library.Linear(3, 5, bias=False))
    model.body.first = library.Linear(1, 2, bias=False)
    model.apply(lambda module: visited.append(type(module).__name__))
    with pytest.raises(AttributeError):
        model.get_submodule("body.other")
    listings = [
        model.named_children(),
        model.body.named_children(),
        model.body[1:3].named_children(),
        model.named_modules(),
        model.named_parameters(),
        model.named_parameters(recurse=False),
        model.named_buffers(),
        model.named_buffers(recurse=False),
        model.state_dict().items(),
    ]
    return (
        [[name for name, _ in listing] for listing in listings],
        visited,
        tuple(model.body(tensor([[1.0], [2.0]])).shape),
        model.get_submodule("body.last").weight is model.get_parameter("body.last.weight"),
    )


def test_modules_in_plain_containers_can_be_replaced():
    model, new = nn.Module(), nn.Linear(1, 1)
    model.blocks = [{7: nn.Linear(1, 1)}]
    model.set_submodule("blocks.0.7", new)
    assert model.blocks == [{7: new}] and model.named_children() == [("blocks.0.7", new)]


class Watched(nn.Linear):
    def __init__(self):
        super().__init__(1, 1, bias=False)
        self.handle = self.register_forward_hook(self.add_weight)

    def add_weight(self, module, args, output):
        return output + self.weight[0]


def test_hooks_follow_copies_and_keep_nothing_alive():
    model, x = Watched(), plait.ones(1)
    assert nn.functional_call(model, {"weight": [[3]]}, x).item() == 6
    twin = pickle.loads(pickle.dumps(model))
    twin.handle.remove()
    assert model(x).item() == 2 * twin(x).item()
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("xp", [plait, plait.numpy])
def test_a_data_loader_stacks_tensors(xp, workers):
    numbers = np.arange(10.0, dtype="f").reshape(5, 2)
    with plait.DeviceScope("cpu"):
        rows = xp.asarray(numbers)
        samples = [{"x": rows[i] * 2, "y": (rows[i, 0], i)} for i in range(5)]
        batches = list(torch.utils.data.DataLoader(samples, 2, num_workers=workers))
    assert {type(batch["x"]) for batch in batches} == {type(rows)}
    assert [batch["x"].shape for batch in batches] == [(2, 2), (2, 2), (1, 2)]
    assert [row for batch in batches for row in batch["x"].tolist()] == (numbers * 2).tolist()
    assert [part.tolist() for part in batches[1]["y"]] == [[4, 6], [2, 3]]


@pytest.mark.parametrize("first", ["plait", "torch.utils.data._utils.collate"])
def test_either_may_be_imported_first(first, tmp_path):
    """A package with only that module stands in for PyTorch, which takes seconds to import."""
    (folder := tmp_path / "torch/utils/data/_utils").mkdir(parents=True)
    (tmp_path / "torch/__init__.py").touch()
    (folder / "collate.py").write_text("default_collate_fn_map = {}")
    script = f"""import sys, {first}
assert ("torch" in sys.modules) != ("plait" in sys.modules)
import plait, torch.utils.data._utils.collate as home
assert plait.Tensor in home.default_collate_fn_map"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
