"""Gathers and scatters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pi._base import dtypes, errors
from pi._base.size import wrap_dim
from pi._base.symbolic import IntLike, SymInt, same, surely
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._infer.branching import explore
from pi._infer.rules.indexing import selection
from pi._lowering.rewrites.empty import is_empty
from pi._lowering.rewrites.masks import Indices, has_mask, truth, without_masks
from pi._lowering.table import LINALG, STABLEHLO, TARGETS, Site, rewrite

_SCATTERS = ("aten.scatter.src", "aten.scatter_add", "aten.scatter_reduce.two")
_PUT = "aten.index_put.hacked_twin"
_PUTS = (_PUT, "aten.index_put", "aten._index_put_impl", "aten._unsafe_index_put.hacked_twin")


def _with_dims(tensor: Tensor, before: int, after: int) -> Tensor:
    return tensor[(None,) * before + (...,) + (None,) * after] if before or after else tensor


def _by_parts(add: Callable[[Tensor, Tensor], Tensor], target: Tensor, source: Tensor) -> Tensor:
    """Runs a scatter of bools or complex numbers on numbers that it can take."""
    if target.dtype.is_complex:
        parts = (add(part(target), part(source)) for part in (aten.real, aten.imag))
        return aten.complex(*parts)
    return add(*(aten.to.dtype(x, dtypes.int64) for x in (target, source))) != 0


def _is_hard_to_add(tensor: Tensor) -> bool:
    return tensor.dtype is dtypes.bool or tensor.dtype.is_complex


@rewrite(*_PUTS, targets=TARGETS, priority=2)
def put_by_mask(
    site: Site, self: Tensor, indices: Indices, values: Tensor, add: bool, *_: Any
) -> Any:
    """Masks go through the faulty `nonzero`, even where a `where` would do."""
    if not has_mask(indices):
        return None
    (dim, mask), *others = [(at, index) for at, index in enumerate(indices) if index is not None]
    after = self.ndim - dim - mask.ndim
    if others or (values.ndim > after and not same(values.shape[-after - 1], 1)):
        return aten.reshape(aten.index_put(*without_masks(self, indices), values, add), self.shape)
    for _dim in range(mask.ndim - 1 if values.ndim > after else 0):
        values = aten.unsqueeze(values, -after - 1)
    return aten.where(_with_dims(truth(mask), 0, after), self + values if add else values, self)


@rewrite(*_PUTS, targets=TARGETS, priority=1)
def put_adding_bools_or_complex(
    site: Site, self: Tensor, indices: Indices, values: Tensor, add: bool, *_: Any
) -> Tensor | None:
    """Bools are added modulo 2, and complex numbers are refused."""
    if not (add and _is_hard_to_add(self)):
        return None
    return _by_parts(lambda a, b: aten.index_put(a, indices, b, True), self, values)


@rewrite(*_PUTS, targets=TARGETS)
def put_row_by_row(
    site: Site, self: Tensor, indices: Indices, values: Tensor, add: bool, *_: Any
) -> Tensor | None:
    """Negative, non-adjacent and broadcast indices are refused or misread.

    What is lowered rightly is a list of updates: vectors that index the leading dims, all of one
    length, and as many whole slices.
    """
    metas = [None if index is None else index._meta for index in indices]
    (before, picked, after, _counted), _checks = explore(lambda: selection(self._meta, metas))
    shape = [*before, *picked, *after]
    if any(same(size, 0) for size in shape):
        return self
    if (
        site.name == _PUT
        and _fills(values, shape)
        and all(_fills(x, picked[-1:] or [1]) for x in indices)
    ):
        return None
    named = 1 + max(dim for dim, index in enumerate(indices) if index is not None)
    leading = shape[: len(shape) - (self.ndim - named)]
    kept = (axis for axis in range(len(leading)) if not 0 <= axis - len(before) < len(picked))
    vectors = []
    for index, size in zip(indices[:named], self.shape, strict=False):
        if index is None:
            index, last = aten.arange(size), next(kept)
        else:
            index, last = _from_the_front(index, size), len(before) + len(picked) - 1
        index = _with_dims(index, 0, len(leading) - 1 - last)
        vectors.append(aten.flatten(aten.expand(index, leading)))
    values = aten.expand(values, shape)
    rows = aten.flatten(values, 0, len(leading) - 1) if leading else values[None]
    return aten.index_put.hacked_twin(self, vectors, rows, add)


def _merged(self: Tensor, dim: int, indices: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The dims from `dim` that `indices` index, as one dim; and the one index into it."""
    flat = aten.flatten(self, dim, dim + len(indices) - 1)
    position: Any = 0
    outside: Any = False
    for index, size in zip(indices, self.shape[dim:], strict=False):
        index = _from_the_front(index, size)
        position, outside = position * size + index, (index < 0) | (index >= size) | outside
    return flat, aten.masked_fill(position, outside, flat.shape[dim])  # Still out of bounds.


@rewrite(_PUT, targets=[LINALG], priority=-1)
def put_of_perhaps_nothing(
    site: Site, self: Tensor, indices: Sequence[Tensor], values: Tensor, add: bool
) -> Tensor | None:
    """The conversion makes at least one update, even if there turn out to be no indices."""
    if surely(indices[0].numel() > 0):
        return None
    flat, position = _merged(self, 0, indices)
    position = aten.expand(_with_dims(position, 0, values.ndim - 1), values.shape)
    scatter = aten.scatter_add if add else aten.scatter.src
    return aten.reshape(scatter(flat, 0, position, values), self.shape)


@rewrite("aten.index.Tensor", "aten.index.Tensor_hacked_twin", targets=[LINALG])
def index_by_dynamic_tensors(site: Site, self: Tensor, indices: Indices) -> Tensor | None:
    """Two indices that are dynamic along one dim are refused."""
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    dynamic = [
        axis
        for index in given.values()
        for axis, size in enumerate(reversed(index.shape))
        if isinstance(size, SymInt)
    ]
    if len(set(dynamic)) == len(dynamic):
        return None
    first = min(given)
    if max(given) - first >= len(given):  # They are not adjacent, so their dims lead the result.
        rest = [dim for dim in range(self.ndim) if dim not in given]
        self, first = aten.permute(self, [*given, *rest]), 0
    flat, position = _merged(self, first, list(given.values()))
    return aten.index.Tensor(flat, [*[None] * first, position])


@rewrite("aten.index.Tensor", "aten.index.Tensor_hacked_twin", targets=[LINALG])
def index_by_int32(site: Site, self: Tensor, indices: Indices) -> Any:
    """A narrow index is compared with a dynamic size of 64 bits."""
    if not any(index is not None and index.dtype is dtypes.int32 for index in indices):
        return None
    return site.again(self, [x if x is None else aten.to.dtype(x, dtypes.int64) for x in indices])


@rewrite("aten.index.Tensor_hacked_twin", targets=[STABLEHLO])
def index_from_the_end(site: Site, self: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """A negative index picks the first element."""
    flat, position = _merged(self, 0, indices)
    picked = aten.index_select(flat, 0, aten.flatten(position))
    return picked if position.ndim == 1 else aten.reshape(picked, site.result.shape)


def _from_the_front(index: Tensor, size: IntLike) -> Tensor:
    index = aten.to.dtype(index, dtypes.int64)
    return aten.where((index < 0) & (index >= -size), index + size, index)


def _fills(tensor: Any, shape: Sequence[Any]) -> bool:
    """Whether a tensor that broadcasts to this shape has it already."""
    return [same(size, 1) for size in tensor.shape] == [same(size, 1) for size in shape]


@rewrite(
    "aten.gather",
    "aten.index_select",
    "aten.scatter.value",
    *_SCATTERS,
    targets=TARGETS,
    priority=2,
)
def along_a_plain_dim(site: Site, self: Tensor, dim: int, index: Tensor, *rest: Any) -> Any:
    """The conversions crash on a negative dim, and refuse 0-dim operands and an empty index."""
    if same(index.numel(), 0):
        return self
    operands = [self, dim, index, *rest]
    if dim >= 0 and all(x.ndim for x in operands if isinstance(x, Tensor)):
        return None
    operands = [x[None] if isinstance(x, Tensor) and not x.ndim else x for x in operands]
    operands[1] = wrap_dim(dim, self.ndim)
    result = site.again(*operands)
    return result if site.result.rank else aten.squeeze.dim(result, 0)


@rewrite("aten.scatter.reduce", targets=TARGETS)
def scatter_with_reduce(
    site: Site, self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str
) -> Tensor:
    """It has no lowering."""
    if reduce == "add":
        return aten.scatter_add(self, dim, index, source)
    return aten.scatter_reduce(self, dim, index, source, "prod")


@rewrite(*_SCATTERS, priority=1)
def scatter_bools_or_complex(
    site: Site, self: Tensor, dim: int, index: Tensor, source: Tensor, *options: Any
) -> Tensor | None:
    """Bools are treated as signed integers of one bit, and complex numbers crash."""
    if not (self.dtype.is_complex if site.name == "aten.scatter.src" else _is_hard_to_add(self)):
        return None
    if self.dtype.is_complex and "prod" in options:
        raise errors.UnsupportedError(f"{site.name}: products of complex numbers have no lowering")
    return _by_parts(lambda a, b: site.again(a, dim, index, b), self, source)


@rewrite("aten.scatter_reduce.two")
def scatter_reduce_integers(
    site: Site, self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, own: bool
) -> Tensor | None:
    """The mean of integers is rounded towards zero, and bytes are compared as if signed."""
    if reduce == "mean" and not self.dtype.is_floating_point:

        def total(target: Tensor, terms: Tensor) -> Tensor:
            return aten.scatter_reduce(target, dim, index, terms, "sum", include_self=own)

        counts = total(*(aten.ones_like(x, dtype=dtypes.int64) for x in (self, source)))
        return aten.to.dtype(total(self, source) // counts, self.dtype)
    if self.dtype is dtypes.uint8 and reduce.endswith(("max", "min")):
        target, source = (aten.to.dtype(x, dtypes.int32) for x in (self, source))
        return aten.to.dtype(site.again(target, dim, index, source), self.dtype)
    return None


@rewrite("aten.bucketize.Tensor", targets=TARGETS)
def bucketize(site: Site, self: Tensor, boundaries: Tensor, *_: Any) -> Tensor | None:
    """The decomposition fails where there are no boundaries."""
    return aten.zeros_like(self, dtype=site.result.dtype) if is_empty(boundaries._meta) else None
