"""Ops that take a part of a tensor as a view, cut it into several, or replace such a part."""

from __future__ import annotations

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text, wrap_dim
from pi._base.symbolic import IntLike, SymInt, same, surely, sym_max, sym_min
from pi._infer import layout
from pi._infer.checks import existing_dim, has_shape
from pi._infer.meta import TensorMeta
from pi._infer.registry import rule

_INT64_MAX = 2**63 - 1


def from_the_front(position: IntLike, size: IntLike) -> IntLike:
    """A position along a dim, where a negative one counts from the end."""
    # The sign of a symbol may be unknown: in `x[:-n]`, an n of 0 counts from the front.
    negative: IntLike = 1 if surely(position < 0) else sym_min(sym_max(-position, 0), 1)
    return position + negative * size


def clamp_bound(bound: IntLike | None, size: IntLike, default: IntLike) -> IntLike:
    """One end of a slice, counted from the front and within [0, size]."""
    if bound is None:
        return default
    if same(bound, _INT64_MAX):
        return size
    clamped: IntLike = sym_min(sym_max(from_the_front(bound, size), 0), size)
    return clamped


@rule("aten.slice.Tensor", "aten.slice_copy.Tensor")
def slice_(
    self: TensorMeta, dim: int, start: IntLike | None, end: IntLike | None, step: IntLike
) -> TensorMeta:
    dim = existing_dim(self, dim)
    if step <= 0:
        raise errors.ShapeError(f"a slice only goes forwards, but its step is {step}")
    size = self.shape[dim]
    last = clamp_bound(end, size, size)
    if start is not None and surely(start < 0) and same(last, size):
        # The general form has `size` in it twice, and so doubles in length with each `x[-n:]`.
        length = sym_min(size, -start)
    else:
        length = sym_max(last - clamp_bound(start, size, 0), 0)
    return self.replace_dim(dim, [(length + step - 1) // step], [self.strides[dim] * step])


@rule("aten.narrow", "aten.narrow.Tensor")
def narrow(self: TensorMeta, dim: int, start: IntLike | TensorMeta, length: IntLike) -> TensorMeta:
    dim = existing_dim(self, dim, errors.ShapeError)
    size = self.shape[dim]
    if isinstance(start, TensorMeta):
        if start.rank or start.dtype._category != dtypes.INTEGER:
            raise errors.ShapeError(f"start must be a 0-dim integer tensor, but is {start}")
        start = 0
    if length < 0:
        raise errors.ShapeError(f"length must not be negative, but is {length}")
    if start < -size or start > size:
        raise errors.IndexError(f"start {start} is out of range for dim {dim} of {self}")
    if start + length > (0 if start < 0 else size):
        raise errors.ShapeError(f"start {start} + length {length} exceeds dim {dim} of {self}")
    return self.replace_dim(dim, [length], [self.strides[dim]])


@rule("aten.select.int", "aten.select_copy.int")
def select(self: TensorMeta, dim: int, index: IntLike) -> TensorMeta:
    dim = existing_dim(self, dim)
    if index < -self.shape[dim] or index >= self.shape[dim]:
        raise errors.IndexError(f"index {index} is out of bounds for dim {dim} of {self}")
    return self.replace_dim(dim, [], [])


@rule("aten.diagonal", "aten.diagonal_copy")
def diagonal(self: TensorMeta, offset: int, dim1: int, dim2: int) -> TensorMeta:
    a, b = wrap_dim(dim1, self.rank), wrap_dim(dim2, self.rank)
    if a == b:
        raise errors.ShapeError(f"dims {dim1} and {dim2} of {self} are the same dim")
    length = sym_max(sym_min(self.shape[a] + min(offset, 0), self.shape[b] - max(offset, 0)), 0)
    rest = [dim for dim in range(self.rank) if dim not in (a, b)]
    return self.view(
        [*(self.shape[dim] for dim in rest), length],
        [*(self.strides[dim] for dim in rest), self.strides[a] + self.strides[b]],
    )


@rule("aten.unfold", "aten.unfold_copy")
def unfold(self: TensorMeta, dim: int, size: int, step: int) -> TensorMeta:
    dim = wrap_dim(dim, self.rank)
    total = self.shape[dim] if self.rank else 1
    if size < 0 or size > total or step <= 0:
        raise errors.ShapeError(f"dim {dim} of {self} has no windows of size {size}, step {step}")
    if not self.rank:
        return self.view([size], [1])
    shape, strides = [*self.shape, size], [*self.strides, self.strides[dim]]
    shape[dim], strides[dim] = (total - size) // step + 1, strides[dim] * step
    return self.view(shape, strides)


@rule("aten.diag")
def diag(self: TensorMeta, offset: int) -> TensorMeta:
    if self.rank not in (1, 2):
        raise errors.ShapeError(f"it takes a vector or a matrix, but got {self}")
    if self.rank == 2:
        return diagonal(self, offset, 0, 1).like()
    return self.like([self.shape[0] + abs(offset)] * 2)


def _static_count(number: IntLike, self: TensorMeta, dim: int) -> int:
    if isinstance(number, SymInt):
        raise errors.NeedsValueError(
            f"the number of pieces of dim {dim} of {self} would be {number}, which is known only "
            "at run time: give the pieces' sizes, or make the size static"
        )
    return number


@rule("aten.unbind.int", "aten.unbind_copy.int")
def unbind(self: TensorMeta, dim: int) -> list[TensorMeta]:
    dim = existing_dim(self, dim)
    return [self.replace_dim(dim, [], [])] * _static_count(self.shape[dim], self, dim)


@rule("aten.split_with_sizes", "aten.split_with_sizes_copy", "aten.split.sizes")
def split_with_sizes(self: TensorMeta, sizes: Shape, dim: int) -> list[TensorMeta]:
    dim = existing_dim(self, dim, errors.ShapeError)
    if any(size < 0 for size in sizes) or sum(sizes) != self.shape[dim]:
        raise errors.ShapeError(
            f"sizes {shape_text(sizes)} must not be negative, and must sum to dim {dim} of {self}"
        )
    return [self.replace_dim(dim, [size], [self.strides[dim]]) for size in sizes]


@rule("aten.split.Tensor", "aten.split_copy.Tensor")
def split(self: TensorMeta, size: IntLike, dim: int) -> list[TensorMeta]:
    dim = existing_dim(self, dim, errors.ShapeError)
    total = self.shape[dim]
    if size < 0 or (size == 0 and total != 0):
        raise errors.ShapeError(f"dim {dim} of {self} cannot be split into pieces of {size}")
    whole = 0 if same(total, 0) else _static_count((total - 1) // size, self, dim)
    return split_with_sizes(self, [*[size] * whole, total - size * whole], dim)


@rule("aten.chunk")
def chunk(self: TensorMeta, chunks: int, dim: int) -> list[TensorMeta]:
    dim = existing_dim(self, dim, errors.ShapeError)
    if chunks <= 0:
        raise errors.ShapeError(f"chunks must be greater than 0, but is {chunks}")
    total = self.shape[dim]
    size = (total + chunks - 1) // chunks
    if isinstance(total, int) and total:
        return split(self, size, dim)
    last = total - size * (chunks - 1)
    if isinstance(total, SymInt) and last <= 0:
        raise errors.ShapeError(f"dim {dim} of {self} is too short to give {chunks} chunks")
    return split_with_sizes(self, [*[size] * (chunks - 1), last], dim)


@rule("aten.tensor_split.sections")
def tensor_split(self: TensorMeta, sections: int, dim: int) -> list[TensorMeta]:
    dim = existing_dim(self, dim, errors.ShapeError)
    if sections <= 0:
        raise errors.ShapeError(f"sections must be greater than 0, but is {sections}")
    sizes = [(self.shape[dim] + sections - 1 - at) // sections for at in range(sections)]
    return [self.replace_dim(dim, [size], [self.strides[dim]]) for size in sizes]


def scattered(self: TensorMeta, src: TensorMeta, part: TensorMeta) -> TensorMeta:
    """`self`, with `src` in the place of a view of it."""
    if not has_shape(src.shape, part.shape):
        raise errors.ShapeError(f"src is {src}, but the part of {self} that it replaces is {part}")
    if layout.has_overlapping_windows(self):
        raise errors.UnsupportedError(
            f"the windows of {self} share elements, and in PyTorch so would the result's: "
            "clone() it first"
        )
    return self.like()


@rule("aten.slice_scatter", strides=layout.like_first)
def slice_scatter(
    self: TensorMeta, src: TensorMeta,
    dim: int, start: IntLike | None, end: IntLike | None, step: IntLike,
) -> TensorMeta:  # fmt: skip
    return scattered(self, src, slice_(self, dim, start, end, step))


@rule("aten.select_scatter", strides=layout.like_first)
def select_scatter(self: TensorMeta, src: TensorMeta, dim: int, index: IntLike) -> TensorMeta:
    return scattered(self, src, select(self, dim, index))


@rule("aten.diagonal_scatter", strides=layout.like_first)
def diagonal_scatter(
    self: TensorMeta, src: TensorMeta, offset: int, dim1: int, dim2: int
) -> TensorMeta:
    return scattered(self, src, diagonal(self, offset, dim1, dim2))
