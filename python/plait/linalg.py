"""Linear algebra on the last two axes; the others are a batch.

All run on the tensor's device, except that `eig` goes to the CPU from a GPU without cuSOLVER. A
matrix that cannot be factorised raises `LinAlgError`, which says where in the batch that is.
"""

from typing import Literal, NamedTuple

from . import _core, _linalg
from ._core import Tensor
from ._core import matmul as matmul
from ._core import matrix_transpose as matrix_transpose
from ._core import outer as outer
from ._core import tensordot as tensordot
from ._core import vecdot as vecdot
from ._linalg import *  # noqa: F403
from ._types import TensorLike

_linalg.LinAlgError.__module__ = __name__


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class LstsqResult(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def diagonal(x: TensorLike, /, *, offset: int = 0) -> Tensor:
    """A read-only view along a diagonal of the last two axes."""
    return _core.diagonal(x, offset, -2, -1)


def eig(x: TensorLike, /) -> EigResult:
    """The complex eigenvalues, in no set order, and their vectors as columns of length one."""
    return EigResult(*_linalg._eig(x))


def eigh(x: TensorLike, /, UPLO: Literal["L", "U"] = "L") -> EigResult:
    """A Hermitian matrix's eigenvalues, ascending, and vectors. Only one triangle is read."""
    return EigResult(*_linalg._eigh(x, UPLO))


def lstsq(a: TensorLike, b: TensorLike, /, rcond: TensorLike | None = None) -> LstsqResult:
    """The shortest x that brings `a @ x` nearest to b. `rcond` is `matrix_rank`'s `rtol`.

    `residuals` has a sum of squares for each column of b, whatever the rank.
    """
    return LstsqResult(*_linalg._lstsq(a, b, rcond))


def norm(
    x: TensorLike,
    /,
    ord: float | str | None = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> Tensor:
    """NumPy's: `vector_norm` over one axis, or `matrix_norm` over two."""
    if ord is None:
        return _linalg.vector_norm(x, axis=axis, keepdims=keepdims)
    x = _core.asarray(x)
    axes = tuple(range(x.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(axes) == 2:
        norms = _linalg.matrix_norm(_core.moveaxis(x, axes, (-2, -1)), ord=ord)
        return _core.expand_dims(norms, axes) if keepdims else norms
    if len(axes) != 1 or isinstance(ord, str):
        raise ValueError(f"norm: there is no norm of order {ord!r} over axes {axes}")
    return _linalg.vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)


def qr(x: TensorLike, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Orthonormal columns and an upper triangle whose product is x. A complete Q is square."""
    return QRResult(*_linalg._qr(x, mode))


def slogdet(x: TensorLike, /) -> SlogdetResult:
    """The determinant's sign and the logarithm of its size, which does not overflow."""
    return SlogdetResult(*_linalg._slogdet(x))


def svd(x: TensorLike, /, full_matrices: bool = True) -> SVDResult:
    """The singular values, descending, and their vectors. With `full_matrices` those are square."""
    return SVDResult(*_linalg._svd(x, full_matrices))
