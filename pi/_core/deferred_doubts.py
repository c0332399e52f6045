"""Tensors made outside a trace, of which pi cannot tell whether they share memory in PyTorch.

`pi._core.doubts` says how that comes about. Such tensors form a group. After a write, only the one
that was written is sure to have PyTorch's values, and reading any other is an error.
"""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakValueDictionary

from pi._base import errors
from pi._core import _C, doubts, recipes
from pi._core.ops import aten
from pi._core.tensor import Tensor


class Group:
    """It knows cells by `id`: they cannot be held weakly, and a cycle of them is never freed."""

    def __init__(self, name: str, first: _C.Cell) -> None:
        self.name = name  # Of what may or may not have copied.
        self.sure = {id(first)}
        # By `id`, each set of tensors that `contiguous` may have left one object in PyTorch.
        self.twins: list[WeakValueDictionary[int, Tensor]] = []

    def twins_of(self, tensor: Tensor) -> WeakValueDictionary[int, Tensor] | None:
        return next((twins for twins in self.twins if id(tensor) in twins), None)


def group_of(root: _C.Cell) -> Group | None:
    """A group is kept with the recipe, which snapshots and deep copies share, so it has a key."""
    groups = root.recipe[0].groups
    return None if groups is None else groups.get(id(root))


def _enter(root: _C.Cell, group: Group) -> None:
    handle = root.recipe[0]
    handle.groups = {**(handle.groups or {}), id(root): group}


def _member(cell: _C.Cell) -> _C.Cell:
    """The furthest cell on the way to the root that is sure to share this one's memory."""
    while cell.source is not None and not doubts.may_be_copy(cell):
        cell = cell.source
    return cell


def join(name: str, source: _C.Cell, result: _C.Cell) -> None:
    """`result`, a copy or a view in pi, may be the other in PyTorch."""
    root = source.root or source
    if (group := group_of(root)) is None:
        _enter(root, group := Group(name, root))
    group.sure.add(id(result))
    if result.root is None:
        _enter(result, group)


def note_result(name: str, source: _C.Cell, result: _C.Cell) -> None:
    """An op has made `result` of a tensor whose strides are a guess."""
    if doubts.may_be_copy(result) or (result.root is None and name in doubts.MAY_COPY):
        join(name, source, result)


def note_twins(source: Tensor, result: Tensor) -> None:
    """`contiguous` has made `result`, where PyTorch may have returned `source` itself."""
    if (group := group_of(result._cell.root or result._cell)) is None:
        return
    if (twins := group.twins_of(source)) is None:
        group.twins.append(twins := WeakValueDictionary({id(source): source}))
    twins[id(result)] = result


def note_rebinding(target: Tensor, other: Tensor) -> None:
    """`target` is about to become `other`, as by `t_`. Its twins get values that none may read."""
    group = group_of(target._cell.root or target._cell)
    if group is None or (twins := group.twins_of(target)) is None:
        return
    for twin in twins.values():
        if twin is not target and twin._cell is not other._cell:
            twin._cell = aten.empty_like(twin)._cell
            _enter(twin._cell, Group("aten.contiguous", target._cell))
    twins.clear()


def overwrite(written: _C.Cell, contents: _C.Cell) -> None:
    """`recipes.overwrite` of the root of a cell that is being written."""
    root, member = written.root or written, _member(written)
    if written is not member:  # The rest of the member keeps its values.
        check_read(member)
    group = group_of(root)
    recipes.overwrite(root, contents)
    if group is not None:
        group.sure = {id(member)}
        _enter(root, group)


def is_sure(cell: _C.Cell) -> bool:
    """Whether a cell has PyTorch's values, whatever shares memory there."""
    group = group_of(cell.root or cell)
    return group is None or id(_member(cell)) in group.sure


def check_read(cell: _C.Cell) -> None:
    if (group := group_of(cell.root or cell)) is not None and not is_sure(cell):
        raise errors.UnsupportedError(
            f"this reads {cell.meta} after a write to a tensor that may share its memory through "
            f"{group.name}, and pi cannot tell whether PyTorch would have changed both: "
            f"{doubts.CURE}"
        )


def check_state(written: _C.Cell, used: Iterable[_C.Cell]) -> None:
    """A program writes one deferred tensor, and uses some others."""
    group = group_of(written)
    if group is not None and any(x is not written and group_of(x) is group for x in used):
        raise errors.TraceError(
            f"the model writes to {written.meta} and uses a tensor that may share its memory "
            f"through {group.name}, and pi cannot tell whether PyTorch would change both: "
            f"{doubts.CURE}"
        )
