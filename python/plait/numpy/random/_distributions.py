"""The distributions that `Generator` and `RandomState` both have."""

import builtins
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from ... import _arrays
from ... import numpy as np
from ..._core import Tensor
from ..._transforms import is_in_vmap
from .._arguments import CPU, ArrayLike, DTypeLike, Result, checked_dtype
from .._array import ndarray
from .._conversion import arrays_of, asarray, deliver, destination, device_of
from . import _continuous, _discrete, _multivariate, _selection
from ._draw import Draw, Sampler, Size, Values, broadcast_size, forbid, shape_of

NUMBER_TYPES = frozenset({bool, int, float, *(numpy.dtype(code).type for code in "?bhilqBHILQefd")})

# How many of a sampler's first parameters are integers.
_COUNTS: dict[Sampler, int] = {_discrete.binomial: 1, _discrete.hypergeometric: 3}


def _parameter(given: ArrayLike, dtype: type, device: Any) -> Values:
    """A scalar stays on the host, where it is checked without a wait for the device."""
    if type(given) in NUMBER_TYPES:
        return numpy.dtype(dtype).type(given)
    x = asarray(given, device=None if isinstance(given, Tensor) else device)
    if x.size > 0 and not numpy.can_cast(x.dtype, dtype, "same_kind"):
        raise TypeError(f"Cannot cast a parameter from {x.dtype} to {numpy.dtype(dtype)}")
    return asarray(x, dtype).reshape(x.shape or 1)


def _bound(given: ArrayLike, device: Any) -> Any:
    """One of Python's integers, or an array of integers that has axes."""
    if type(given) in NUMBER_TYPES:
        return int(given)
    x = asarray(given, device=None if isinstance(given, Tensor) else device)
    return int(x) if x.ndim == 0 else x if x.dtype.kind in "iu" else x.astype(int)


def sized(size: Size) -> tuple[int, ...]:
    return () if size is None else shape_of(size)


class Distributions:
    """All state is in `_host`, one of NumPy's generators.

    That draws the single numbers, which are Python's and so no work for a device. It also gives
    each array a key, from which the device draws the elements.
    """

    _host: Any

    @property
    def _for_one_number(self) -> Any:
        if is_in_vmap.get():
            raise ValueError("vmap: all examples would share a draw that has no size; give it one")
        return self._host

    def _start(self, shape: tuple[int, ...], *beside: ArrayLike) -> Draw:
        return Draw.keyed_by(self._host, shape, device_of(*beside))

    def _draw(self, sampler: Sampler, size: Size, *given: ArrayLike) -> Result:
        if size is None and NUMBER_TYPES.issuperset(map(type, given)):
            return getattr(self._for_one_number, sampler.__name__)(*given)
        device, counts = device_of(*given), _COUNTS.get(sampler, 0)
        parameters = [
            _parameter(x, int if i < counts else float, device) for i, x in enumerate(given)
        ]
        if sampler.__module__ == _discrete.__name__:
            parameters = [x.detach() if isinstance(x, Tensor) else x for x in parameters]
        shape = broadcast_size(
            size,
            *(
                np.shape(x)
                for x, own in zip(given, parameters, strict=True)
                if isinstance(own, Tensor)
            ),
        )
        # With one axis at least, nothing on the way becomes a scalar.
        with numpy.errstate(all="ignore"):
            values = sampler(Draw.keyed_by(self._host, shape or (1,), device), *parameters)
        if shape:
            return values
        values = values.reshape(())
        return values if size is not None else values[()] if values.requires_grad else values.item()

    def _draw_floats(
        self, sampler: Sampler, size: Size, dtype: DTypeLike, out: Any, *given: ArrayLike
    ) -> Result:
        """For the methods that take `dtype` and `out`."""
        if dtype is float and out is None:
            return self._draw(sampler, size, *given)
        name, dtype = sampler.__name__, numpy.dtype(dtype)
        if dtype not in (numpy.float32, numpy.float64):
            raise TypeError(f"Unsupported dtype {dtype!r} for {name}")
        if out is not None:
            target = destination(name, out)
            if target.dtype != dtype:
                raise TypeError(f"{name}: `out` must hold {dtype}, not {target.dtype}")
            forbid(not target.flags.forc, f"{name}: `out` must be contiguous")
            size = target.shape if size is None else size
        if given:
            values = asarray(self._draw(sampler, size, *given), dtype)
        else:
            values = asarray(sampler(self._start(sized(size), out), dtype))
        if out is not None:
            return deliver(name, values, out)
        return values.item() if size is None and values.ndim == 0 else values

    def _integers(
        self, low: ArrayLike, high: ArrayLike, size: Size, dtype: DTypeLike, *, endpoint: bool
    ) -> Result:
        own, device = numpy.dtype(dtype), device_of(low, high)
        if own.kind not in "biu":
            raise TypeError(f"Unsupported dtype {own!r} for integers")
        low, high = (_bound(x, device) for x in ((0, low) if high is None else (low, high)))
        shape = broadcast_size(size, *(x.shape for x in (low, high) if isinstance(x, Tensor)))
        draw = Draw.keyed_by(self._host, shape, device)
        values = _discrete.integers(draw, low, high, checked_dtype(own), endpoint=endpoint)
        if shape or size is not None:
            return values
        return values.item() if dtype is int or dtype is bool else _arrays.result(values)

    def bytes(self, length: int) -> builtins.bytes:
        """A string of random bytes."""
        data: builtins.bytes = self._for_one_number.bytes(length)
        return data

    def random(self, size: Size = None, dtype: DTypeLike = float, out: Any = None) -> Result:
        """Numbers from [0, 1)."""
        if size is out is None and dtype is float:
            return self._for_one_number.random()
        return self._draw_floats(_continuous.random, size, dtype, out)

    def standard_normal(
        self, size: Size = None, dtype: DTypeLike = float, out: Any = None
    ) -> Result:
        """Normal numbers with a mean of 0 and a deviation of 1."""
        if size is out is None and dtype is float:
            return self._for_one_number.standard_normal()
        return self._draw_floats(_continuous.standard_normal, size, dtype, out)

    def standard_exponential(
        self, size: Size = None, dtype: DTypeLike = float, method: str = "zig", out: Any = None
    ) -> Result:
        """Waiting times with a mean of 1. Both methods give that distribution, in the same way."""
        forbid(method not in ("zig", "inv"), "method must be 'zig' or 'inv'")
        return self._draw_floats(_continuous.standard_exponential, size, dtype, out)

    def standard_gamma(
        self, shape: ArrayLike, size: Size = None, dtype: DTypeLike = float, out: Any = None
    ) -> Result:
        """`gamma` with a scale of 1."""
        return self._draw_floats(_continuous.standard_gamma, size, dtype, out, shape)

    def beta(self, a: ArrayLike, b: ArrayLike, size: Size = None) -> Result:
        """Numbers from [0, 1] with a density in proportion to x^(a-1) (1-x)^(b-1)."""
        return self._draw(_continuous.beta, size, a, b)

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Result:
        """The successes in `n` trials that each have the chance `p`."""
        return self._draw(_discrete.binomial, size, n, p)

    def chisquare(self, df: ArrayLike, size: Size = None) -> Result:
        """Sums of the squares of `df` standard normal numbers."""
        return self._draw(_continuous.chisquare, size, df)

    def exponential(self, scale: ArrayLike = 1.0, size: Size = None) -> Result:
        """Waiting times whose mean is `scale`."""
        return self._draw(_continuous.exponential, size, scale)

    def f(self, dfnum: ArrayLike, dfden: ArrayLike, size: Size = None) -> Result:
        """Ratios of two chi-square numbers, each over its degrees of freedom."""
        return self._draw(_continuous.f, size, dfnum, dfden)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> Result:
        """Numbers with a density in proportion to x^(shape-1) exp(-x/scale)."""
        return self._draw(_continuous.gamma, size, shape, scale)

    def geometric(self, p: ArrayLike, size: Size = None) -> Result:
        """The trials up to and including the first success."""
        return self._draw(_discrete.geometric, size, p)

    def gumbel(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Result:
        """Numbers that are distributed as the largest of many exponential ones."""
        return self._draw(_continuous.gumbel, size, loc, scale)

    def hypergeometric(
        self, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Size = None
    ) -> Result:
        """The good items among `nsample` that are taken without replacement."""
        return self._draw(_discrete.hypergeometric, size, ngood, nbad, nsample)

    def laplace(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Result:
        """Numbers whose density falls exponentially on both sides of `loc`."""
        return self._draw(_continuous.laplace, size, loc, scale)

    def logistic(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Result:
        """Numbers whose distribution function is a sigmoid."""
        return self._draw(_continuous.logistic, size, loc, scale)

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Size = None) -> Result:
        """Numbers whose logarithms are normal."""
        return self._draw(_continuous.lognormal, size, mean, sigma)

    def logseries(self, p: ArrayLike, size: Size = None) -> Result:
        """Integers from 1 on, with chances in proportion to p^k / k."""
        return self._draw(_discrete.logseries, size, p)

    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Result:
        """The failures before the `n`th success."""
        return self._draw(_discrete.negative_binomial, size, n, p)

    def noncentral_chisquare(self, df: ArrayLike, nonc: ArrayLike, size: Size = None) -> Result:
        """Sums of squares of normal numbers, whose means' squares add up to `nonc`."""
        return self._draw(_continuous.noncentral_chisquare, size, df, nonc)

    def noncentral_f(
        self, dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Size = None
    ) -> Result:
        """As `f`, with a noncentral numerator."""
        return self._draw(_continuous.noncentral_f, size, dfnum, dfden, nonc)

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Result:
        """Normal numbers with the mean `loc` and the deviation `scale`."""
        return self._draw(_continuous.normal, size, loc, scale)

    def pareto(self, a: ArrayLike, size: Size = None) -> Result:
        """Numbers from 0 on, with a density in proportion to (1+x)^(-a-1)."""
        return self._draw(_continuous.pareto, size, a)

    def poisson(self, lam: ArrayLike = 1.0, size: Size = None) -> Result:
        """Counts of independent events, with the mean `lam`."""
        return self._draw(_discrete.poisson, size, lam)

    def power(self, a: ArrayLike, size: Size = None) -> Result:
        """Numbers from [0, 1] with a density in proportion to x^(a-1)."""
        return self._draw(_continuous.power, size, a)

    def rayleigh(self, scale: ArrayLike = 1.0, size: Size = None) -> Result:
        """The lengths of pairs of normal numbers with the deviation `scale`."""
        return self._draw(_continuous.rayleigh, size, scale)

    def standard_cauchy(self, size: Size = None) -> Result:
        """Numbers with a density in proportion to 1 / (1 + x^2)."""
        return self._draw(_continuous.standard_cauchy, size)

    def standard_t(self, df: ArrayLike, size: Size = None) -> Result:
        """Student's t with `df` degrees of freedom."""
        return self._draw(_continuous.standard_t, size, df)

    def triangular(
        self, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Size = None
    ) -> Result:
        """Numbers whose density rises straight to `mode`, and falls straight from it."""
        return self._draw(_continuous.triangular, size, left, mode, right)

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Result:
        """Numbers from [low, high)."""
        return self._draw(_continuous.uniform, size, low, high)

    def vonmises(self, mu: ArrayLike, kappa: ArrayLike, size: Size = None) -> Result:
        """Angles with a density in proportion to exp(kappa cos(x - mu))."""
        return self._draw(_continuous.vonmises, size, mu, kappa)

    def wald(self, mean: ArrayLike, scale: ArrayLike, size: Size = None) -> Result:
        """Numbers of the inverse Gaussian distribution."""
        return self._draw(_continuous.wald, size, mean, scale)

    def weibull(self, a: ArrayLike, size: Size = None) -> Result:
        """Exponential numbers to the power 1 / a."""
        return self._draw(_continuous.weibull, size, a)

    def zipf(self, a: ArrayLike, size: Size = None) -> Result:
        """Integers from 1 on, with chances in proportion to k^-a."""
        return self._draw(_discrete.zipf, size, a)

    def dirichlet(self, alpha: ArrayLike, size: Size = None) -> ndarray:
        """Vectors of shares that add up to 1, with means in proportion to `alpha`."""
        weights = asarray(alpha, float)
        forbid(weights.ndim != 1, f"alpha must have one axis, not shape {weights.shape}")
        return asarray(_multivariate.dirichlet(self._start(sized(size), weights), weights))

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Size = None) -> ndarray:
        """How many of `n` trials have each outcome. The last has the chance that the rest leave."""
        chances = asarray(arrays_of(n, pvals)[1], float).detach()
        forbid(chances.shape[-1:] in [(), (0,)], "pvals must have an axis that is not empty")
        trials = _parameter(n, int, chances.device) if np.ndim(n) else numpy.int64(n)
        draw = self._start(broadcast_size(size, trials.shape, chances.shape[:-1]), chances)
        return asarray(_multivariate.multinomial(draw, trials, chances))

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> ndarray:
        """Normal vectors with this mean and covariance, which `method` factorises."""
        # Not every device can factorise, and what is on none yet need not go there first.
        centre, spread = arrays_of(mean, cov)[0], asarray(cov, device=device_of(cov) or CPU)
        if "c" in (centre.dtype.kind, spread.dtype.kind):
            raise TypeError("mean and cov must not be complex")
        forbid(centre.ndim != 1, "mean must be 1 dimensional")
        forbid(spread.shape != centre.shape * 2, "cov must be square, and as long as mean")
        root = _multivariate.covariance_root(asarray(spread, float), check_valid, tol, method)
        noise = self._start(sized(size) + centre.shape, centre).normal()
        return asarray(centre + noise @ root.T.to(centre.device))

    def _choice(self, a: ArrayLike, size: Size, replace: bool, p: ArrayLike, axis: int) -> Result:
        device = device_of(a, p)
        if size is None and device is None and axis == 0 and numpy.ndim(a) < 2:
            return self._for_one_number.choice(a, None, replace, p)
        items = None if type(a) is int else asarray(a, device=device)
        if items is None or items.ndim == 0:
            forbid(
                items is not None and items.dtype.kind not in "iu",
                "a must be a sequence or an integer",
            )
            items, count = None, int(a)
        else:
            axis = normalize_axis_index(axis, items.ndim)
            count = items.shape[axis]
        picks: Any
        if size is p is None:
            picks = self._for_one_number.choice(count)
        else:
            draw = Draw.keyed_by(self._host, sized(size), device)
            chances = None if p is None else _selection.checked_chances(p, count, draw.device)
            picks = _selection.chosen_indices(draw, count, chances, replace=replace)
        if items is None:
            return int(picks) if size is None else picks
        chosen = np.take(items, picks, axis)
        return chosen if size is None else asarray(chosen, device=items.device)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Puts a list, or an array's slices along an axis, in a random order, in place."""
        if isinstance(x, Tensor):
            target = destination("shuffle", x)
            if target.ndim == 0:
                raise TypeError("shuffle: an array with no axes has no order")
            target[...] = _selection.shuffled(self._start((), x), target, axis)
        else:
            self._for_one_number.shuffle(x, **({"axis": axis} if axis else {}))

    def permutation(self, x: ArrayLike, axis: int = 0) -> ndarray:
        """The integers up to a count, or an array's slices along an axis, in a random order."""
        if np.isscalar(x) and numpy.dtype(getattr(x, "dtype", type(x))).kind in "iu":
            return self._start((), x).permutation(max(int(x), 0))
        items = asarray(x)
        return _selection.shuffled(self._start((), items), items, axis)
