"""Reductions, scans, sorting, norms and softmax.

The library is lax about dims, empty inputs and dtypes, and wrong for 0-dim tensors.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from pi._base import dtypes, errors
from pi._base.size import wrap_dim, wrap_dims
from pi._base.symbolic import bounds, same, unknown_int
from pi._infer.meta import TensorMeta
from pi._infer.registry import rule

Dims: TypeAlias = "int | Sequence[int] | None"
Pair: TypeAlias = tuple[TensorMeta, TensorMeta]


def _listed(dim: Dims) -> list[Any]:
    dims = list(dim) if isinstance(dim, Sequence) else [] if dim is None else [dim]
    if not all(isinstance(each, int) for each in dims):
        raise errors.TraceError(f"dim must be known while tracing, but is {dim}")
    return dims


def reduced_dims(dim: Dims, rank: int) -> list[int]:
    """The dims that `dim` names, in order. None and an empty list name them all."""
    dims = sorted(wrap_dims(_listed(dim), rank))
    return dims if dims and rank else list(range(rank))


def _reduce(
    self: TensorMeta, dim: Dims = None, keepdim: bool = False, dtype: dtypes.dtype | None = None
) -> TensorMeta:
    dims = reduced_dims(dim, self.rank)
    kept = [1 if at in dims else n for at, n in enumerate(self.shape) if keepdim or at not in dims]
    return self.like(kept, dtype)


def require_floating(self: TensorMeta, *, or_complex: bool = False) -> None:
    if not (self.dtype.is_floating_point or (or_complex and self.dtype.is_complex)):
        kinds = "floating point or complex" if or_complex else "floating point"
        raise errors.DTypeError(f"it needs a {kinds} tensor, but got {self}")


def _require_ordered(self: TensorMeta) -> None:
    if self.dtype.is_complex:
        raise errors.DTypeError(f"complex numbers have no order, but got {self}")


def _require_elements(
    self: TensorMeta, dim: Dims, error: type[errors.Error] = errors.IndexError
) -> None:
    for at in reduced_dims(dim, self.rank):
        if self.shape[at] == 0:
            raise error(f"it has no identity, so it cannot reduce the empty dim {at} of {self}")


def _require_dims(self: TensorMeta, function: str) -> None:
    if not self.rank:
        raise errors.UnsupportedError(f"its verifier refuses a dim of {self}: use pi.{function}")


def _total_dtype(self: TensorMeta, dtype: dtypes.dtype | None) -> dtypes.dtype:
    return dtype or (dtypes.int64 if self.dtype._category <= dtypes.INTEGER else self.dtype)


def _with_indices(values: TensorMeta) -> Pair:
    return values, values.like(dtype=dtypes.int64)


@rule("aten.sum", "aten.prod")
def total(self: TensorMeta, dtype: dtypes.dtype | None = None) -> TensorMeta:
    return self.like((), _total_dtype(self, dtype))


@rule("aten.sum.dim_IntList", "aten.prod.dim_int")
def total_over(self: TensorMeta, dim: Dims, keepdim: bool, dtype: Any) -> TensorMeta:
    return _reduce(self, dim, keepdim, _total_dtype(self, dtype))


@rule("prims.sum", "prims.prod")
def primitive_total(self: TensorMeta, dims: Dims, dtype: dtypes.dtype | None) -> TensorMeta:
    return total_over(self, dims, False, dtype)


@rule("aten.mean.dim")
def mean_over(self: TensorMeta, dim: Dims, keepdim: bool, dtype: Any) -> TensorMeta:
    require_floating(self.like(dtype=dtype), or_complex=True)
    return _reduce(self, dim, keepdim, dtype)


@rule("aten.mean")
def mean(self: TensorMeta, dtype: dtypes.dtype | None) -> TensorMeta:
    return mean_over(self, None, False, dtype)


@rule("aten.var", "aten.std", "aten.var.dim", "aten.std.dim")
@rule("aten.var.correction", "aten.std.correction")
def variance(self: TensorMeta, dim: Dims, correction: Any = 1, keepdim: bool = False) -> TensorMeta:
    require_floating(self, or_complex=True)
    # The overloads without dims have `unbiased` in their place.
    return _reduce(self, None if isinstance(dim, bool) else dim, keepdim, self.dtype.to_real())


@rule("prims.var")
def primitive_variance(self: TensorMeta, dims: Dims, correction: Any, dtype: Any) -> TensorMeta:
    return variance(self, dims).like(dtype=dtype)


@rule("aten.var_mean", "aten.var_mean.dim", "aten.var_mean.correction")
def variance_and_mean(self: TensorMeta, *options: Any) -> Pair:
    result = variance(self, *options)
    return result, result.like(dtype=self.dtype)


@rule("aten.logsumexp")
def logsumexp(self: TensorMeta, dim: Dims, keepdim: bool) -> TensorMeta:
    return _reduce(self, dim, keepdim, dtypes.floating(self.dtype))


@rule("aten.count_nonzero", "aten.count_nonzero.dim_IntList")
def count_nonzero(self: TensorMeta, dim: Dims) -> TensorMeta:
    if _listed(dim):
        _require_dims(self, "count_nonzero")
    return _reduce(self, dim, False, dtypes.int64)


@rule("aten.trace")
def trace(self: TensorMeta) -> TensorMeta:
    if self.rank != 2:
        raise errors.ShapeError(f"expected a matrix, but got {self}")
    return total(self)


@rule("aten.all", "aten.all.dim", "aten.any", "aten.any.dim", "aten.any.dims")
def truth(self: TensorMeta, dim: Dims = None, keepdim: bool = False) -> TensorMeta:
    dtype = dtypes.uint8 if self.dtype is dtypes.uint8 else dtypes.bool
    return self.like(dtype=dtype) if dim == () else _reduce(self, dim, keepdim, dtype)


@rule("aten.max", "aten.min", "aten.amax", "aten.amin")
def extremum(self: TensorMeta, dim: Dims = None, keepdim: bool = False) -> TensorMeta:
    _require_ordered(self)
    _require_elements(self, dim, errors.IndexError if _listed(dim) else errors.ShapeError)
    return _reduce(self, dim, keepdim)


@rule("aten.max.dim", "aten.min.dim")
def extremum_with_indices(self: TensorMeta, dim: int, keepdim: bool) -> Pair:
    return _with_indices(extremum(self, dim, keepdim))


@rule("aten.aminmax")
def extrema(self: TensorMeta, dim: int | None, keepdim: bool) -> Pair:
    result = extremum(self, dim, keepdim)
    return result, result


@rule("aten.argmax", "aten.argmin")
def index_of_extremum(self: TensorMeta, dim: int | None, keepdim: bool) -> TensorMeta:
    if self.dtype is dtypes.bool:
        raise errors.DTypeError(f"it does not take {self}: convert it with .int()")
    _require_elements(self, dim)
    return extremum(self, dim, keepdim).like(dtype=dtypes.int64)


@rule("aten.cumsum", "aten.cumprod")
def running_total(self: TensorMeta, dim: int, dtype: dtypes.dtype | None) -> TensorMeta:
    reduced_dims(dim, self.rank)
    return self.like(dtype=_total_dtype(self, dtype))


@rule("aten.logcumsumexp")
def logcumsumexp(self: TensorMeta, dim: int) -> TensorMeta:
    require_floating(self, or_complex=True)
    return running_total(self, dim, None)


@rule("aten.sort")
def sort(self: TensorMeta, dim: int, descending: bool = False) -> Pair:
    _require_ordered(self)
    reduced_dims(dim, self.rank)
    return _with_indices(self.like())


@rule("aten.argsort")
def argsort(self: TensorMeta, dim: int, descending: bool) -> TensorMeta:
    return sort(self, dim)[1]


def _require_rank_among(self: TensorMeta, k: Any, dim: int, least: int) -> None:
    sort(self, dim)
    size = self.shape[dim] if self.rank else 1
    if self.dtype is dtypes.bool:
        raise errors.DTypeError(f"it does not take {self}: convert it with .int()")
    if k < least or k > size:
        raise errors.ShapeError(f"k = {k} is out of range for dim {dim} of {self}")


@rule("aten.topk")
def topk(self: TensorMeta, k: Any, dim: int, largest: bool, sorted: bool) -> Pair:
    _require_rank_among(self, k, dim, 0)
    dim = wrap_dim(dim, self.rank)
    return _with_indices(self.like([k if at == dim else n for at, n in enumerate(self.shape)]))


@rule("aten.kthvalue")
def kthvalue(self: TensorMeta, k: Any, dim: int, keepdim: bool) -> Pair:
    _require_elements(self, dim)
    _require_rank_among(self, k, dim, 1)
    _require_dims(self, "kthvalue")
    return _with_indices(_reduce(self, dim, keepdim))


@rule("aten.unique_consecutive")
def unique(self: TensorMeta, inverse: bool, counts: bool, dim: int | None) -> Any:
    if dim is not None and not self.rank:
        raise errors.IndexError(f"dim is {dim}, but {self} has no dims")
    shape, at = ([self.numel], 0) if dim is None else (list(self.shape), wrap_dim(dim, self.rank))
    size = shape[at]
    shape[at] = size if same(size, 0) else unknown_int(0, bounds(size)[1])
    # Only the forms without a dim leave out what is not asked for.
    positions = [size] if dim is not None else self.shape if inverse else [0]
    tallies = [shape[at] if counts or dim is not None else 0]
    return self.like(shape), self.like(positions, dtypes.int64), self.like(tallies, dtypes.int64)


@rule("aten.unique_dim")
def unique_dim(self: TensorMeta, dim: int, sorted: bool, inverse: bool, counts: bool) -> Any:
    return unique(self, inverse, counts, dim)


@rule("aten.bincount")
def bincount(self: TensorMeta, weights: TensorMeta | None, minlength: Any) -> TensorMeta:
    if self.rank != 1 or self.dtype._category != dtypes.INTEGER:
        raise errors.DTypeError(f"it takes a vector of non-negative integers, not {self}")
    if minlength < 0:
        raise errors.ShapeError(f"minlength must not be negative, but is {minlength}")
    if weights is not None and (weights.rank != 1 or weights.shape[0] != self.shape[0]):
        raise errors.ShapeError(f"weights {weights} must have the shape of input {self}")
    if same(self.numel, 0):
        return self.like([minlength], dtypes.int64)
    size = unknown_int(bounds(minlength)[0])
    if weights is None:
        return self.like([size], dtypes.int64)
    return self.like([size], dtypes.float32 if weights.dtype is dtypes.float32 else dtypes.float64)


@rule("aten.linalg_vector_norm")
@rule("aten.norm.Scalar", "aten.norm.ScalarOpt_dim")
def vector_norm(
    self: TensorMeta, p: Any, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> TensorMeta:
    require_floating(self, or_complex=True)
    if dtype and (
        dtype._category != self.dtype._category or dtypes.promote(self.dtype, dtype) is not dtype
    ):
        raise errors.DTypeError(f"dtype must be of the kind of {self} and no narrower, not {dtype}")
    if p is not None and not isinstance(p, (int, float)):
        raise errors.TraceError(f"the order must be a real number known while tracing, not {p}")
    if p is not None and (p < 0 or p == math.inf):
        _require_elements(self, dim, errors.ShapeError)
    return _reduce(self, dim, keepdim, (dtype or self.dtype).to_real())


@rule("aten.frobenius_norm.dim")
def frobenius_norm(self: TensorMeta, dim: Dims, keepdim: bool) -> TensorMeta:
    if len(_listed(dim)) > 2:
        raise errors.ShapeError(f"it takes at most 2 dims, but got {dim}")
    return vector_norm(self, 2, dim, keepdim)


@rule("aten.linalg_norm")
def norm(self: TensorMeta, p: Any, dim: Dims, keepdim: bool, dtype: Any) -> TensorMeta:
    count = self.rank if dim is None else len(_listed(dim))
    if count not in (1, 2) and (dim is not None or p is not None):
        raise errors.ShapeError(f"it takes a vector or a matrix, but got {count} dims of {self}")
    if count != 2 or p is None:
        return vector_norm(self, p, dim, keepdim, dtype)
    result = vector_norm(self, 1, dim, keepdim, dtype)
    if abs(p) == 2:
        raise errors.UnsupportedError("the dialect has no SVD for the spectral norm")
    if abs(p) not in (1, math.inf):
        raise errors.RuntimeError(f"a matrix has no norm of order {p}")
    if p < 0:
        _require_elements(self, (_listed(dim) or [0, 1])[p == -1])
    return result


@rule("aten.renorm")
def renorm(self: TensorMeta, p: Any, dim: int, maxnorm: Any) -> TensorMeta:
    if p <= 0 or maxnorm < 0:
        raise errors.RuntimeError(f"it needs p > 0 and maxnorm >= 0, but got {p} and {maxnorm}")
    if self.rank < 2:
        raise errors.ShapeError(f"input needs at least 2 dims, but is {self}")
    require_floating(self, or_complex=True)
    return running_total(self, dim, None)


@rule("aten.softmax.int", "aten.log_softmax.int", "aten._safe_softmax")
def softmax(self: TensorMeta, dim: int, dtype: dtypes.dtype | None) -> TensorMeta:
    reduced_dims(dim, self.rank)
    result = self.like(dtype=dtype)
    if not same(self.numel, 0):
        require_floating(result)
    return result


@rule("aten._softmax", "aten._log_softmax")
def softmax_kernel(self: TensorMeta, dim: int, half_to_float: bool) -> TensorMeta:
    if half_to_float and self.dtype is not dtypes.float16:
        raise errors.DTypeError(f"half_to_float needs a float16 tensor, but got {self}")
    return softmax(self, dim, dtypes.float32 if half_to_float else None)


@rule("aten._softmax_backward_data", "aten._log_softmax_backward_data")
def softmax_backward(grad: TensorMeta, output: TensorMeta, dim: int, dtype: Any) -> TensorMeta:
    if grad.shape != output.shape or grad.dtype is not output.dtype:
        raise errors.ShapeError(f"grad_output {grad} does not match output {output}")
    undoes_widening = grad.dtype is dtypes.float32 and dtype is dtypes.float16
    return softmax(grad, dim, dtype if undoes_widening else None)
