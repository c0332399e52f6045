"""Sums, extrema, moments and norms."""

from __future__ import annotations

import math
from typing import Any

from pi._base import dtypes
from pi._base.symbolic import same, surely, sym_max
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.reductions.dims import Dims, cast, count, listed, real_part, reduced, widen
from pi._functions.reductions.scans import running
from pi._lowering.table import LINALG, STABLEHLO, TARGETS, TOSA, Site, rewrite

_SUMS = ("aten.sum", "aten.sum.dim_IntList")
_PRODUCTS = ("aten.prod", "aten.prod.dim_int")
_MEANS = ("aten.mean", "aten.mean.dim")
_EXTREMA = ("aten.max", "aten.min", "aten.max.dim", "aten.min.dim")
_TRUTHS = ("aten.all", "aten.any", "aten.all.dim", "aten.any.dim", "aten.any.dims")
_VARIANCES = tuple(
    f"aten.{name}{overload}"
    for name in ("var", "std", "var_mean")
    for overload in ("", ".dim", ".correction")
)
# A running float32 sum of this many terms loses about as much as PyTorch's own sums do.
_LONG = 4096
_BLOCK = 256


def is_used(site: Site, result: int) -> bool:
    return any(True for _ in site.call.results[result].uses)


def _over(site: Site) -> tuple[Dims, bool]:
    """The `dim` and `keepdim` of a reduction, whichever overload it is."""
    return site.call.argument("dim"), site.call.argument("keepdim", False)


@rewrite(
    "aten.all.dim",
    "aten.amax",
    "aten.amin",
    "aten.any.dim",
    "aten.any.dims",
    "aten.argmax",
    "aten.argmin",
    "aten.argsort",
    "aten.cumprod",
    "aten.cumsum",
    "aten.logcumsumexp",
    "aten.sort",
    "aten._log_softmax",
    "aten._log_softmax_backward_data",
    "aten._safe_softmax",
    "aten._softmax",
    "aten._softmax_backward_data",
    "aten.log_softmax.int",
    "aten.softmax.int",
    *_SUMS,
    *_PRODUCTS,
    *_MEANS,
    *_EXTREMA,
    *_VARIANCES,
    targets=TARGETS,
    priority=10,
)
def reduction_of_a_scalar(site: Site, self: Tensor, *rest: Any) -> list[Tensor] | None:
    """Passes hang, crash or give up on dim 0 of a 0-dim tensor."""
    if self.ndim:
        return None
    made = site.again(*(x.unsqueeze(0) if isinstance(x, Tensor) else x for x in (self, *rest)))
    return [x.squeeze(0) if x.ndim else x for x in (made if isinstance(made, tuple) else [made])]


@rewrite("prims.prod", targets=(TOSA, STABLEHLO))
def primitive_product(site: Site, self: Tensor, dims: Dims, dtype: Any) -> Tensor:
    """Only linalg takes it."""
    for dim in reversed(reduced(self, dims)):
        self = aten.prod.dim_int(self, dim, dtype=dtype)
    return cast(self, site.result.dtype)


@rewrite(*_SUMS, *_PRODUCTS, *_MEANS, "aten.cumsum", "aten.cumprod", targets=TARGETS, priority=5)
def narrow_accumulator(site: Site, self: Tensor, *rest: Any) -> Tensor | None:
    """Half-precision totals are rounded at every step, and uint8 is widened as if signed.

    `cumprod` refuses any `dtype`.
    """
    dtype = site.result.dtype
    wide = dtypes.int64 if dtype._category <= dtypes.INTEGER else dtypes.widened(dtype)
    if self.dtype is dtype is wide and not (site.name == "aten.cumprod" and rest[-1]):
        return None
    return cast(site.again(cast(cast(self, dtype), wide), *rest[:-1], None), dtype)


@rewrite(*_SUMS, *_MEANS, "aten.cumsum", targets=TARGETS, priority=4)
def complex_sum(site: Site, self: Tensor, *rest: Any) -> Tensor | None:
    """No target adds up complex numbers."""
    if not self.dtype.is_complex:
        return None
    return aten.complex(*(site.again(part, *rest[:-1], None) for part in (self.real, self.imag)))


@rewrite(*_PRODUCTS, "aten.cumprod", targets=TARGETS, priority=4)
def complex_product(site: Site, self: Tensor, *_: Any) -> Tensor | None:
    """No target multiplies up complex numbers."""
    if not self.dtype.is_complex:
        return None
    dim, keepdim = _over(site)
    if same(self.numel(), 0):
        return aten.complex(
            *(aten.full(site.result.shape, x, dtype=self.dtype.to_real()) for x in (1, 0))
        )
    factors, at = (self.flatten(), 0) if dim is None else (self, listed(dim)[0])
    (products,) = running(lambda a, b: [a * b], at, factors)
    if site.name == "aten.cumprod":
        return products
    return products.narrow(at, -1, 1) if keepdim else products.select(at, -1)


@rewrite("aten.cumprod", targets=(TOSA, STABLEHLO))
def running_product(site: Site, self: Tensor, dim: int, _: Any) -> Tensor:
    """Only linalg takes it."""
    return running(lambda a, b: [a * b], dim, self)[0]


@rewrite(*_SUMS, targets=(LINALG,))
def long_sum(site: Site, self: Tensor, *_: Any) -> Tensor | None:
    """One running float32 total drifts, and stops growing altogether at 2**24 terms."""
    dim, keepdim = _over(site)
    if self.dtype is not dtypes.float32 or surely(count(self, dim) <= _LONG):
        return None
    *outer, last = reduced(self, dim)
    if outer:
        return self.sum(last, keepdim).sum(outer, keepdim)
    size = self.shape[last]
    if not isinstance(size, int):
        # Blocks would slow every softmax over a dynamic length, so only a lone total is widened.
        return self.double().sum(last, keepdim).float() if same(site.result.numel, 1) else None
    whole = size - size % _BLOCK
    blocks = self.narrow(last, 0, whole).unflatten(last, (-1, _BLOCK))
    total = blocks.sum(last + 1).sum(last, keepdim)
    return (
        total
        if whole == size
        else total + self.narrow(last, whole, size - whole).sum(last, keepdim)
    )


@rewrite("aten.cumsum", targets=(LINALG,))
def long_running_sum(site: Site, self: Tensor, dim: int, _: Any) -> Tensor | None:
    """PyTorch keeps the running total in float64, so it does not drift."""
    if self.dtype is not dtypes.float32 or not surely(self.shape[dim] > _LONG):
        return None
    return self.double().cumsum(dim).float()


@rewrite(*_EXTREMA)
def extremum_of_bytes(site: Site, self: Tensor, *_: Any) -> Any:
    """8-bit integers are refused, and bools are compared as signed numbers."""
    if self.dtype not in (dtypes.bool, dtypes.uint8, dtypes.int8):
        return None
    made = site.again(self.int())
    return (
        (cast(made[0], self.dtype), made[1]) if isinstance(made, tuple) else cast(made, self.dtype)
    )


@rewrite("aten.max.dim", "aten.min.dim", targets=(LINALG, STABLEHLO))
def index_of_a_nan(site: Site, self: Tensor, dim: int, keepdim: bool) -> Any:
    """The value is the NaN, but the index is that of the best number."""
    if not (self.dtype.is_floating_point and is_used(site, 1)):
        return None
    values = site.again(self, dim, True)[0]
    hits = ((self == values) | self.isnan()).int()
    return values if keepdim else values.squeeze(dim), aten.max.dim(hits, dim, keepdim)[1]


@rewrite(*_TRUTHS, targets=TARGETS)
def truth_of_numbers(site: Site, self: Tensor, dim: Dims = None, *_: Any) -> Tensor | None:
    """uint8 and complex numbers are refused, and an empty list of dims reduces them all."""
    if dim != () and self.dtype is dtypes.bool:
        return None
    truths = cast(self, dtypes.bool)
    return cast(truths if dim == () else site.again(truths), site.result.dtype)


@rewrite("aten.any.dims", targets=(TOSA,))
def any_over_several_dims(site: Site, self: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    """TOSA takes one dim at a time."""
    for at in reversed(reduced(self, dim)):
        self = aten.any.dim(self, at, keepdim)
    return self


def _squared_magnitude(self: Tensor) -> Tensor:
    return self.real.square() + self.imag.square() if self.dtype.is_complex else self.square()


@rewrite(*_VARIANCES, targets=TARGETS)
def variance(site: Site, self: Tensor, *rest: Any) -> Any:
    """Complex numbers are refused, and too large a correction gives a negative variance."""
    dim, keepdim = _over(site)
    given = rest[len(rest) > 1]
    freedom = count(self, dim) - (1 if given is None else given + 0)
    if surely(freedom >= 0) and not self.dtype.is_complex:
        return None
    wide = cast(self, dtypes.promote(self.dtype, dtypes.float64))
    squares = _squared_magnitude(wide - wide.mean(dim, keepdim=True))
    result = squares.sum(dim, keepdim) / sym_max(freedom, 0)
    result = cast(result.sqrt() if "std" in site.name else result, site.result.dtype)
    return (result, self.mean(dim, keepdim)) if "mean" in site.name else result


def _finite_or_zero(shift: Tensor) -> Tensor:
    return shift.masked_fill(shift.abs() == math.inf, 0)


@rewrite("aten.logsumexp", targets=TARGETS)
def logsumexp(site: Site, self: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    """No target takes it."""
    values = widen(cast(self, site.result.dtype))
    if same(self.numel(), 0):
        return cast(values.sum(dim, keepdim).log(), site.result.dtype)
    shift = _finite_or_zero(real_part(values).amax(dim, keepdim=True))
    result = (values - shift).exp().sum(dim, keepdim=True).log() + shift
    return cast(result if keepdim else result.squeeze(reduced(self, dim)), site.result.dtype)


@rewrite("aten.logcumsumexp", targets=TARGETS)
def logcumsumexp(site: Site, self: Tensor, dim: int) -> Tensor:
    """The decomposition is log(cumsum(exp(x))), which overflows."""

    def add(a: Tensor, b: Tensor) -> list[Tensor]:
        shift = _finite_or_zero(real_part(a).maximum(real_part(b)))
        return [((a - shift).exp() + (b - shift).exp()).log() + shift]

    return cast(running(add, dim, widen(self))[0], self.dtype)


def _vector_norm(self: Tensor, p: Any, dim: Dims, keepdim: bool) -> Tensor:
    if p in (2, None):
        return _squared_magnitude(self).sum(dim, keepdim).sqrt()
    sizes = self.abs()
    if abs(p) == math.inf:
        return sizes.amax(dim, keepdim) if p > 0 else sizes.amin(dim, keepdim)
    if p in (0, 1):
        return (sizes if p else sizes != 0).sum(dim, keepdim, dtype=sizes.dtype)
    return sizes.pow(float(p)).sum(dim, keepdim).pow(1 / p)


@rewrite(
    "aten.linalg_vector_norm",
    "aten.linalg_norm",
    "aten.norm.Scalar",
    "aten.norm.ScalarOpt_dim",
    "aten.frobenius_norm.dim",
    targets=TARGETS,
)
def norm(site: Site, self: Tensor, p: Any, *_: Any) -> Tensor:
    """Matrix norms are refused, and the total is kept in the input's precision."""
    dim, keepdim = _over(site)
    dtype, p = site.result.dtype, None if "frobenius" in site.name else p
    values = widen(cast(self, dtypes.promote(self.dtype, dtype)))
    if site.name != "aten.linalg_norm" or p is None or len(reduced(self, dim)) != 2:
        return cast(_vector_norm(values, p, dim, keepdim), dtype)
    summed, compared = (listed(dim) or [0, 1])[:: 1 if abs(p) == 1 else -1]
    if same(self.numel(), 0):
        return aten.zeros(site.result.shape, dtype=dtype)
    sums = _vector_norm(values, 1, summed, True)
    result = _vector_norm(sums, math.copysign(math.inf, p), compared, True)
    return cast(result if keepdim else result.squeeze(reduced(self, dim)), dtype)


@rewrite("aten.renorm", targets=TARGETS)
def renorm(site: Site, self: Tensor, p: Any, dim: int, maxnorm: Any) -> Tensor:
    """The decomposition does not wrap a negative dim, and takes every size to be static."""
    others = [at for at in range(self.ndim) if at != dim % self.ndim]
    norms = _vector_norm(widen(self), p, others, True)
    return cast(self * aten.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1), self.dtype)
