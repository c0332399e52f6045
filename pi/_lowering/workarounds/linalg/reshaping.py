"""Reshaping and broadcasting."""

from __future__ import annotations

import math

from pi._base.size import Shape, wrap_dim
from pi._base.symbolic import IntLike, SymInt, same, surely
from pi._core.ops import aten, prims, wrapper_of
from pi._core.tensor import Tensor
from pi._lowering.targets import LINALG
from pi._lowering.workarounds.table import REFUSED, SLOW, WRONG, Site, workaround
from pi._lowering.workarounds.torch.reshaping import without_ones


def with_shape(tensor: Tensor, shape: Shape) -> Tensor:
    """The tensor, typed with a shape that it is known to have at run time."""
    meta = tensor._meta.like(shape)
    if meta.text == tensor._meta.text:
        return tensor
    cast: Tensor = wrapper_of("torch.tensor_static_info_cast")(tensor, result_types=[meta])
    return cast


def _resolved(sizes: Shape, count: IntLike) -> list[IntLike]:
    """`sizes` without its -1. If the count is static, so is a lone dynamic size."""
    known = [size for size in sizes if not same(size, -1)]
    sizes = [count // math.prod(known) if same(size, -1) else size for size in sizes]
    static = [size for size in sizes if isinstance(size, int)]
    if isinstance(count, int) and len(static) == len(sizes) - 1 and all(static):
        return [size if isinstance(size, int) else count // math.prod(static) for size in sizes]
    return sizes


def _can_cut(old: Shape, new: Shape, i: int, j: int) -> bool:
    """Whether `old[:i]` and `new[:j]` hold as many elements, and so do the dims after them."""
    sides = [(old[:i], new[:j]), (old[i:], new[j:])]
    equal = [math.prod(a) for a, b in sides if same(math.prod(a), math.prod(b))]
    # The totals are equal, so one side implies the other unless it is empty.
    return len(equal) == 2 or any(surely(count > 0) for count in equal)


def _groups(old: Shape, new: Shape) -> list[tuple[int, int, Shape]]:
    """The shortest runs `old[start:stop]` that each become some of the `new` sizes."""
    groups, start, taken = [], 0, 0
    for i in range(1, len(old)):
        j = next((j for j in range(taken + 1, len(new)) if _can_cut(old, new, i, j)), None)
        if j is not None:
            groups.append((start, i, new[taken:j]))
            start, taken = i, j
    return [*groups, (start, len(old), new[taken:])]


def _split_dim(tensor: Tensor, dim: int, sizes: Shape) -> Tensor:
    sizes = _resolved(sizes, tensor.shape[dim])
    if any(isinstance(size, SymInt) for size in sizes):
        return aten.unflatten(tensor, dim, sizes) if len(sizes) > 1 else tensor
    # With constant sizes `unflatten` would decompose to a view again.
    tensor = with_shape(tensor, [*tensor.shape[:dim], math.prod(sizes), *tensor.shape[dim + 1 :]])
    for at, size in enumerate(sizes[:-1], dim):
        tensor = prims.split_dim(tensor, at, size)
    return tensor


def _regrouped(tensor: Tensor, shape: Shape) -> Tensor:
    """A reshape made of collapses and splits of dims, which cost nothing at run time."""
    if same(tensor.shape, shape):
        return tensor
    if same(tensor.numel(), 1) or same(math.prod(shape), 1):
        tensor, shape = with_shape(tensor, [1] * tensor.ndim), [1] * len(shape)
    tensor = without_ones(tensor)
    if wanted := [size for size in shape if not same(size, 1)]:
        for start, stop, sizes in reversed(_groups(tensor.shape, wanted)):
            if stop - start > 1:
                tensor = prims.collapse(tensor, start, stop - 1)
            tensor = _split_dim(tensor, start, sizes)
    for dim, size in enumerate(shape):
        if same(size, 1):
            tensor = aten.unsqueeze(tensor, dim)
    return tensor


def _new_shape(site: Site, self: Tensor) -> list[IntLike]:
    """Worked out afresh: a dynamic size of `site.result` may be readable only from that result."""
    operands = site.call.operands[1:]
    if site.name == "aten.flatten.using_ints":
        start, end = (wrap_dim(dim, self.ndim) for dim in operands)
        return [*self.shape[:start], math.prod(self.shape[start : end + 1]), *self.shape[end + 1 :]]
    if site.name == "aten.unflatten.int":
        dim = wrap_dim(operands[0], self.ndim)
        return [*self.shape[:dim], *_resolved(operands[1], self.shape[dim]), *self.shape[dim + 1 :]]
    sizes = operands[0].shape if site.name == "aten.reshape_as" else operands[0]
    return _resolved(sizes, self.numel())


def _is_plain_split(shape: Shape, dim: int, sizes: Shape) -> bool:
    """Whether an `unflatten` to `shape` is one that `_split_dim` might have emitted."""
    is_spelt_out = dim >= 0 and same(sizes, shape[dim : dim + len(sizes)])
    splits = len(sizes) > 1 and not any(same(size, 1) for size in sizes)
    return is_spelt_out and splits and any(isinstance(size, SymInt) for size in sizes)


def _leaves_dynamic_dims_in_place(site: Site, self: Tensor) -> bool:
    """Whether the dynamic dims lead both shapes, so that only static ones are regrouped."""
    old, new = self.shape, site.result.shape
    count = sum(isinstance(size, SymInt) for size in old)
    is_static = all(isinstance(size, int) and size > 0 for size in (*old[count:], *new[count:]))
    return is_static and count < min(len(old), len(new)) and same(old[:count], new[:count])


@workaround(
    "aten.view",
    "aten.reshape",
    "aten.reshape_as",
    "aten._unsafe_view",
    "aten._reshape_alias",
    "aten.flatten.using_ints",
    "aten.unflatten.int",
    effect=WRONG,
    targets=[LINALG],
    harmless=_leaves_dynamic_dims_in_place,
)
def dynamic_reshape(site: Site, self: Tensor) -> Tensor | None:
    """The conversion guesses which dynamic dims go together, and miscompiles [?,?,8] to [?,8]."""
    if not (self._meta.is_dynamic or site.result.is_dynamic):
        return None
    shape = _new_shape(site, self)
    if site.name == "aten.unflatten.int" and _is_plain_split(shape, *site.call.operands[1:]):
        return None
    typed = zip(site.result.shape, shape, strict=True)
    result = _regrouped(self, [known if isinstance(known, int) else size for known, size in typed])
    # A cast that forgets a size is folded into its users, which are then typed wrongly.
    if not result._meta.is_dynamic and site.name in ("aten.view", "aten.reshape"):
        for dim, size in enumerate(site.call.operands[1]):
            if isinstance(size, SymInt):
                result = aten.slice.Tensor(result, dim, 0, size)
    return result


@workaround("prims.split_dim", effect=REFUSED, targets=[LINALG])
def dynamic_split_dim(site: Site, self: Tensor, dim: int, outer: IntLike) -> Tensor | None:
    """The conversion can work out only one dynamic size."""
    return None if isinstance(outer, int) else aten.unflatten(self, dim, [outer, -1])


@workaround("aten.expand", "aten.expand_as", "aten.broadcast_to", effect=SLOW, targets=[LINALG])
def dynamic_expand(site: Site, self: Tensor, wanted: Tensor | Shape) -> Tensor | None:
    """A dynamic dim whose size is spelt out might be stretched, so it is read by a gather."""
    sizes = list(wanted.shape if isinstance(wanted, Tensor) else wanted)
    kept = [
        dim
        for dim in range(-self.ndim, 0)
        if isinstance(self.shape[dim], SymInt) and same(self.shape[dim], sizes[dim])
    ]
    for dim in kept:
        sizes[dim] = -1
    return aten.broadcast_to(self, sizes) if kept else None
