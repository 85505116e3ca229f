"""Factorisations, eigenvalues and singular values."""

import functools
from typing import NamedTuple

import numpy

from ... import _linalg
from .._arguments import ArrayLike, Result, refuse
from .._array import ndarray
from .._conversion import asarray
from ._operands import computed, from_lower_triangle, matrices

__all__ = ["cholesky", "eig", "eigh", "eigvals", "eigvalsh", "qr", "svd", "svdvals"]


class EigResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class EighResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> ndarray:
    """The lower or upper factor of a Hermitian matrix, of which only that triangle is read."""
    x = matrices("cholesky", a, square=True)
    return asarray(computed(_linalg.cholesky, x, upper=bool(upper)))


def qr(a: ArrayLike, mode: str = "reduced") -> Result:
    """Orthonormal columns Q and an upper triangle R whose product is `a`; in mode "r", only R."""
    if mode in ("raw", "economic", "e"):
        refuse("qr", f"mode {mode!r}", "use 'reduced', 'complete' or 'r'")
    if mode not in ("reduced", "complete", "r", "full", "f"):
        raise ValueError(f"qr: the mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    basis = "complete" if mode == "complete" else "reduced"
    found = QRResult(*computed(_linalg._qr, matrices("qr", a), basis))
    return found.R if mode == "r" else found


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Result:
    """The singular values, descending, and with `compute_uv` their vectors."""
    x = (from_lower_triangle if hermitian else matrices)("svd", a)
    if not compute_uv:
        return asarray(computed(_linalg.svdvals, x))
    return SVDResult(*computed(_linalg._svd, x, bool(full_matrices)))


def svdvals(x: ArrayLike, /) -> ndarray:
    """The singular values, descending."""
    return asarray(computed(_linalg.svdvals, matrices("svdvals", x)))


@functools.cache
def _numpy_gives_real_values() -> bool:
    """It does up to version 2.4."""
    return not numpy.iscomplexobj(numpy.linalg.eigvals([[1.0]]))


def _real_if_possible(x: ndarray, values: ndarray, *vectors: ndarray) -> list[ndarray]:
    parts = [values, *vectors]
    if x.dtype.kind != "c" and _numpy_gives_real_values() and not values.imag.any():
        return [part.real.copy() for part in parts]
    return parts


def eig(a: ArrayLike) -> EigResult:
    """Eigenvalues and unit vectors, as columns. Up to NumPy 2.4 they are real if they can be."""
    x = matrices("eig", a, square=True)
    return EigResult(*_real_if_possible(x, *computed(_linalg._eig, x)))


def eigvals(a: ArrayLike) -> ndarray:
    """The eigenvalues, in no set order. Up to NumPy 2.4 they are real if they can be."""
    x = matrices("eigvals", a, square=True)
    return _real_if_possible(x, computed(_linalg.eigvals, x))[0]


def _triangle(name: str, letter: str) -> str:
    if letter.upper() not in ("L", "U"):
        raise ValueError(f"{name}: UPLO must be 'L' or 'U', not {letter!r}")
    return letter.upper()


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:
    """A Hermitian matrix's eigenvalues, ascending, and vectors. Only one triangle is read."""
    x = matrices("eigh", a, square=True)
    return EighResult(*computed(_linalg._eigh, x, _triangle("eigh", UPLO)))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> ndarray:
    """A Hermitian matrix's eigenvalues, ascending. Only one triangle is read."""
    x = matrices("eigvalsh", a, square=True)
    return asarray(computed(_linalg.eigvalsh, x, _triangle("eigvalsh", UPLO)))
