"""Samplers of vectors. The draw's shape is that of the batch, and a last axis is added to it."""

import warnings
from collections.abc import Callable

from ... import _core
from ... import numpy as np
from .._array import ndarray
from .._conversion import asarray
from ._discrete import good_ones, successes
from ._draw import Draw, Values, forbid
from ._gamma import log_of_gamma

# Up to so many trials are drawn one by one and counted, which is cheaper than binomial numbers.
_MOST_SINGLE_TRIALS = 32


def _dealt(
    draw: Draw, total: Values, weights: ndarray, first_share: Callable[..., Values]
) -> Values:
    """Deals a total out among the categories of the last axis, by halving them again and again.

    `first_share(draw, first, second, total)` draws the share of the first of two weights.
    """
    count = weights.shape[-1]
    width = 1 << (count - 1).bit_length()
    padding = np.zeros_like(weights, shape=(*weights.shape[:-1], width - count))
    levels = [np.concatenate([weights, padding], axis=-1)]
    while levels[-1].shape[-1] > 2:
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    shares = np.broadcast_to(asarray(total, device=draw.device), draw.shape)[..., None]
    for level in reversed(levels if count > 1 else []):
        first = first_share(draw.of_shape(*shares.shape), level[..., ::2], level[..., 1::2], shares)
        shares = np.stack([first, shares - first], axis=-1).reshape(*draw.shape, level.shape[-1])
    return shares[..., :count].copy()


def _by_chance(draw: Draw, first: Values, second: Values, total: Values) -> Values:
    return successes(draw, total, np.where(first > 0, first / (first + second), 0.0))


def multinomial(draw: Draw, n: Values, pvals: ndarray) -> Values:
    forbid(n < 0, "n < 0")
    forbid(~((pvals >= 0) & (pvals <= 1)), "pvals < 0, pvals > 1 or pvals contains NaNs")
    rest = 1 - pvals[..., :-1].sum(axis=-1, keepdims=True)
    forbid(rest < -1e-12, "sum(pvals[:-1]) > 1.0")
    if n.ndim == 0 and n <= _MOST_SINGLE_TRIALS and pvals.shape[-1] > 1:
        u = draw.of_shape(*draw.shape, int(n), 1).uniform()
        below = (u < np.cumsum(pvals[..., None, :-1], axis=-1)).sum(axis=-2)
        return np.diff(below, prepend=0, append=n)
    weights = np.concatenate([pvals[..., :-1], np.maximum(rest, 0)], axis=-1)
    return _dealt(draw, n, weights, _by_chance)


def multivariate_hypergeometric(draw: Draw, colors: ndarray, nsample: int) -> Values:
    forbid(colors < 0, "colors must not be negative")
    total = float(colors.sum(dtype=float))
    forbid(total >= 10**9, "sum(colors) must be less than 10**9")
    forbid(not 0 <= nsample <= total, "nsample < 0 or nsample > sum(colors)")
    if colors.size == 0:
        return np.empty((*draw.shape, 0), int, device=draw.device)
    return _dealt(draw, nsample, colors, good_ones)


def dirichlet(draw: Draw, alpha: ndarray) -> Values:
    forbid(alpha < 0, "alpha < 0")
    logarithms = log_of_gamma(draw.of_shape(*draw.shape, len(alpha)), alpha)
    if logarithms.size == 0:
        return logarithms
    return np.where(alpha == 0, 0.0, asarray(_core.softmax(logarithms, axis=-1)))


def covariance_root(cov: ndarray, check_valid: str, tol: float, method: str) -> ndarray:
    """A matrix whose product with its own transpose is `cov`."""
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError("check_valid must equal 'warn', 'raise', or 'ignore'")
    if method == "cholesky":
        return np.linalg.cholesky(cov)
    if method == "svd":
        vectors, values, _ = np.linalg.svd(cov)
    elif method == "eigh":
        values, vectors = np.linalg.eigh(cov)
    else:
        raise ValueError("method must be one of 'svd', 'eigh' and 'cholesky'")
    root: ndarray = vectors * np.sqrt(abs(values))
    if check_valid != "ignore" and not np.allclose(root @ root.T, cov, rtol=tol, atol=tol):
        message = "covariance is not symmetric positive-semidefinite."
        if check_valid == "raise":
            raise ValueError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return root
