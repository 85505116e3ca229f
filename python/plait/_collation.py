"""Teaches PyTorch's DataLoader to stack tensors, whichever of the two is imported first."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _core
from ._core import Tensor

_HOME = "torch.utils.data._utils.collate"  # Of `default_collate_fn_map`.


def _collate(batch: Sequence[Tensor], **options: Any) -> Tensor:
    stacked: Tensor = batch[0].__array_namespace__().stack(batch)
    # A worker pickles the batch on another thread, where a failure would leave the loader waiting.
    _core.synchronize(stacked)
    return stacked


def _register(home: ModuleType) -> None:
    getattr(home, "default_collate_fn_map", {}).setdefault(Tensor, _collate)


class _Finder:
    """Finds that one module as Python would, and registers once it has run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == _HOME else None
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        def run_and_register(module: ModuleType) -> None:
            run(module)
            _register(module)

        spec.loader.exec_module = run_and_register  # type: ignore[method-assign]
        return spec


def install() -> None:
    if _HOME in sys.modules:
        _register(sys.modules[_HOME])
    else:
        sys.meta_path.insert(0, _Finder())
