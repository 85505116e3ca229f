"""einsum and einsum_path, in the forms that NumPy and opt_einsum give their arguments."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from . import _core
from ._core import Plan, Tensor
from ._types import DTypeLike

Label = int | str
Progress = Callable[[str, float, float], object]


def _number(label: Any) -> int:
    if label is ...:
        return _core._ellipsis_label
    if isinstance(label, str) and len(label) == 1:
        return ord(label)
    if not hasattr(label, "__index__"):
        raise TypeError(f"einsum: a label is an integer or one letter, not {label!r}")
    if not 0 <= label < 2**63:
        raise ValueError(f"einsum: label {label} is not from 0 to 2^63 - 1")
    return operator.index(label)


def _numbers(labels: Iterable[Any]) -> list[int]:
    return [_number(label) for label in labels]


def _plan(optimize: Any) -> Plan | None:
    if optimize is None or isinstance(optimize, bool | str):
        return None
    if isinstance(optimize, Plan):
        return optimize
    try:
        steps = list(optimize)
        # NumPy's paths begin with a word. It also takes the name of a method with a limit.
        if steps and isinstance(steps[0], str):
            return Plan(steps[1:]) if steps[0] == "einsum_path" else None
        return Plan(steps)
    except TypeError:
        raise TypeError(
            f"einsum: `optimize` must be a bool, a plan or a path like [(0, 1)], not {optimize!r}"
        ) from None


def _count(limit: float | None) -> int | None:
    return None if limit is None else int(min(limit, 2**63 - 1))


def _taken_apart(operands: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...], list[int] | None]:
    """The equation or each tensor's labels, the tensors, and the output's labels if any."""
    if operands and isinstance(operands[0], str):
        return operands[0], operands[1:], None
    labels = [_numbers(each) for each in operands[1::2]]
    tensors = operands[: 2 * len(labels) : 2]
    has_output = len(operands) % 2 == 1 and len(tensors) > 0
    return labels, tensors, _numbers(operands[-1]) if has_output else None


def einsum(
    *operands: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    optimize: Plan | Sequence[Any] | bool | str = True,
    seconds: float | None = None,
    memory_limit: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tensor:
    """Sums products over labelled axes: `einsum("ij,jk->ik", a, b)`, or with integers for labels,
    `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    `optimize` may be a plan or a path to follow. Otherwise an order is searched for, with the last
    four arguments as in `einsum_path`. `dtype` is what each operand is cast to first.
    """
    equation, tensors, output = _taken_apart(operands)
    plan, limit = _plan(optimize), _count(memory_limit)
    result = _core._einsum(equation, tensors, output, dtype, plan, seconds, limit, seed, progress)
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"einsum: `out` has shape {out.shape}, and the result {result.shape}")
    out[...] = result
    return out


def einsum_path(
    inputs: Iterable[Iterable[Label]],
    output: Iterable[Label],
    sizes: Mapping[Any, int],
    *,
    seconds: float | None = None,
    memory_limit: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Plan:
    """A plan from labels and extents: `einsum_path(["ij", "jk"], "ik", dict(i=2, j=3, k=4))`.

    Without `seconds` the effort follows the work that it could save, and the plan is the same on
    every machine. `memory_limit` is the most elements that intermediates may hold at once; labels
    are sliced until they fit. `progress(stage, share_done, log10_flops)` is called now and then.
    """
    if isinstance(inputs, str):
        raise TypeError("einsum_path: `inputs` has each operand's labels, as in ['ij', 'jk']")
    # JSON has only strings for keys.
    extents = {
        _number(int(label) if isinstance(label, str) and label.isdecimal() else label): extent
        for label, extent in sizes.items()
    }
    terms, limit = [_numbers(labels) for labels in inputs], _count(memory_limit)
    return _core._einsum_path(terms, _numbers(output), extents, seconds, limit, seed, progress)
