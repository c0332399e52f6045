"""PyTorch's aliasing, over IR that has none.

A write rebinds a cell. A view remembers its source and the op that made it: a write to it scatters
back to the root, and a view whose root has since been written is replayed when it is next read.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pi._base import dtypes, errors
from pi._base.size import shape_text, wrap_dim
from pi._base.symbolic import BoolLike, same, sym_not
from pi._core import _C, recipes, storage
from pi._core.grad_mode import grad_mode
from pi._core.ops import aten, wrapper_of
from pi._core.tensor import Tensor
from pi._core.value import owner_of
from pi._infer import layout, meta

_EXPANSIONS = ("aten.expand", "aten.expand_as", "aten.broadcast_to")
_PIECES = tuple(
    f"aten.{name}" for name in "chunk narrow split split_with_sizes tensor_split unbind".split()
)


def current(tensor: Tensor) -> _C.Cell:
    """The cell that holds a tensor's present values: in a trace, a deferred tensor's proxy."""
    cell = tensor._cell
    trace = _C.active_trace() or (cell.trace and owner_of(cell))
    if trace is not None:
        trace.catch_up()
        return trace.resolve(tensor)
    refresh(cell)
    return cell


def has_deferred_doubts(cell: _C.Cell) -> bool:
    """False for nearly every tensor: then `pi._core.deferred_doubts` need not be asked."""
    return cell.trace is None and (cell.root or cell).recipe[0].groups is not None


def check_read(cell: _C.Cell) -> None:
    """Raises if a write outside a trace may have changed this tensor in PyTorch, or may not."""
    if has_deferred_doubts(cell):
        from pi._core import deferred_doubts

        deferred_doubts.check_read(cell)


def frozen_copy(cell: _C.Cell) -> Tensor:
    return Tensor._of(_C.copy_cell(cell, cell.meta))


def snapshot(tensor: Tensor) -> Tensor:
    """The tensor's present values, with no aliases: later writes do not reach it."""
    cell = current(tensor)
    check_read(cell)
    frozen = frozen_copy(cell)
    frozen._requires_grad = tensor._requires_grad
    return frozen


def replay(view: _C.Cell, source: Tensor) -> Tensor:
    """The view that this cell's op makes of another source."""
    made = wrapper_of(view.schema.name)(source, **_keywords(view))
    return made[view.index] if isinstance(made, list) else made  # type: ignore[no-any-return]


def _keywords(view: _C.Cell) -> dict[str, Any]:
    return dict(zip((p.name for p in view.schema.parameters[1:]), view.args, strict=True))


def _as_viewed(view: _C.Cell, source: _C.Cell) -> Tensor:
    """A view's source. A leaf must be that very tensor, or it would get no gradient."""
    if view.tracked and not source.tracked and (trace := view.trace) is not None:
        for *_, leaf in reversed(trace.leaf_uses):
            if trace.proxies.get(leaf._cell, leaf._cell) is source:
                return leaf
    return frozen_copy(source)


def refresh(cell: _C.Cell) -> None:
    """Brings a view up to date with the writes to its root."""
    stale = []
    while cell.source is not None and cell.root is not None and cell.version != cell.root.version:
        stale.append((cell, cell.source, cell.root))
        cell = cell.source
    for view, source, root in reversed(stale):
        if root.meta.guessed:
            from pi._core import doubts

            doubts.check_replay(view)
        with grad_mode(enabled=True):  # A view follows its source, even under `no_grad`.
            replayed = replay(view, _as_viewed(view, source))
            has_own_history = view.tracked and view.trace is not None and _is_detach(view)
            fresh = _with_old_gradient(view, replayed) if has_own_history else replayed._cell
            _C.copy_contents(view, fresh)
        view.version = root.version
        if view.trace is not None:
            view.trace.note_replay(view)


def write(target: Tensor, values: Tensor) -> Tensor:
    """Makes `values`, of the target's shape and dtype, the contents of it and of its aliases."""
    if layout.is_expanded(target._meta):
        raise errors.RuntimeError(
            f"cannot write to {target._meta}: it is expanded, so its elements share memory. "
            "clone() it first"
        )
    return write_uniform(target, values)


def write_uniform(target: Tensor, values: Tensor) -> Tensor:
    """`write`, for values that are all the same: then even an expanded tensor can take them."""
    cell = current(target)
    root = cell.root or cell
    base = _base_for_gradients(cell) if cell.tracked or values._cell.tracked else root
    if _C.is_grad_enabled() and (target._requires_grad or (cell.tracked and not base.tracked)):
        raise errors.RuntimeError(
            "cannot write in place to a leaf that requires grad, or to a view of one: "
            "do it under pi.no_grad()"
        )
    if values._meta.text != target._meta.text:
        values = typed_as(values, target)
    owner = _owner(cell) if root.meta.guessed else root
    has_history = _C.is_grad_enabled() and (base.tracked or values._cell.tracked)
    if has_history and base is not root and root.trace is not None:
        _write_to_detached(base, _scatter_to(base, cell, values))
        return target
    if root.trace is not None:
        root.trace.check_writable(owner)
        if owner is not root or root.meta.may_be_doubtful:
            from pi._core import doubts

            doubts.note_write(root.trace, owner, values)
        if root.trace.has_doubtful_copies:
            from pi._core import doubts

            doubts.note_write_to_source(root.trace, owner, cell, values)
    else:
        check_read(values._cell)
    written = _scatter_to(owner, cell, values)
    bypasses_autograd = owner.tracked and not (cell.tracked and _C.is_grad_enabled())
    contents = _with_old_gradient(owner, written) if bypasses_autograd else current(written)
    if root.trace is not None:
        _C.copy_contents(owner, contents)
    elif has_deferred_doubts(root):
        from pi._core import deferred_doubts

        deferred_doubts.overwrite(cell, contents)
    else:
        recipes.overwrite(root, contents)
    owner.version = root.version = root.version + 1
    is_shared = root.trace is None and root.recipe[0].is_shared
    if (
        cell is not owner
        and not (bypasses_autograd or is_shared)
        and not _views_without_inverse(cell, owner)
    ):
        _C.copy_contents(cell, current(values))
        cell.version = root.version
        if cell.trace is not None:
            cell.trace.note_replay(cell)
    if root.trace is not None and root.trace.possible_aliases is not None:
        root.trace.possible_aliases.note_write(root)
    return target


def _is_detach(view: _C.Cell) -> bool:
    return view.schema.name == "aten.detach"


def _base_for_gradients(cell: _C.Cell) -> _C.Cell:
    """The root, or the nearest detached alias on the way to it: no gradient passes beyond that."""
    while cell.source is not None and not _is_detach(cell):
        cell = cell.source
    return cell


def _write_to_detached(detached: _C.Cell, values: Tensor) -> None:
    """The values reach every alias, but their history stays with the detached one and its views."""
    with grad_mode(enabled=False):
        write_uniform(Tensor._of(detached), aten.detach(values))
    _C.copy_contents(detached, current(values))
    detached.version = (detached.root or detached).version


def replace_contents(owner: _C.Cell, contents: _C.Cell) -> None:
    """Gives a cell at which writes stop other values and history, with none of a write's rules."""
    _C.copy_contents(owner, contents)
    root = owner.root or owner
    owner.version = root.version = root.version + 1


def stand_in(name: str, source: Tensor, copy: Tensor) -> Tensor:
    """Marks a copy that PyTorch would have made a view of `source`, and returns it."""
    root = copy._cell.root or copy._cell
    if root.trace is not None:
        root.meta.may_be_doubtful = root.trace.has_doubtful_copies = True
        root.trace.stand_ins[_C.address(root)] = name, source._ir(), Tensor._of(root)._ir()
    else:
        from pi._core import deferred_doubts

        deferred_doubts.join(name, source._cell, root)
    return copy


def _owner(cell: _C.Cell) -> _C.Cell:
    """Where a write stops: at the root, or at the first view on the way that may be a copy."""
    from pi._core import doubts

    while cell.source is not None and not doubts.is_doubtful(cell):
        cell = cell.source
    return cell


def _with_old_gradient(root: _C.Cell, written: Tensor) -> _C.Cell:
    """After a write under `no_grad` or through `detach`, gradients flow as they did before."""
    cell = aten.alias(written)._cell
    cell.tracked = True
    if cell.trace is not None:
        cell.trace.note(cell)
        cell.trace.overwritten[_C.address(cell)] = frozen_copy(root)
    return cell


def typed_as(values: Tensor, target: Tensor) -> Tensor:
    """Values whose shape is the target's at run time, with the same sizes static."""
    for dim, (ours, theirs) in enumerate(zip(values.shape, target.shape, strict=True)):
        # A cast that forgets a size is folded into its users, which are then typed wrongly.
        if isinstance(ours, int) and not isinstance(theirs, int):
            values = aten.narrow(values, dim, 0, theirs)
    if values._meta.text == target._meta.text:
        return values
    return retyped(values, target._meta)


def retyped(values: Tensor, type_: meta.TensorMeta) -> Tensor:
    """The same values and history, under a type in which other sizes are static."""
    values = aten.alias(values) if values._requires_grad else values
    cast: Tensor = wrapper_of("torch.tensor_static_info_cast")(values, result_types=[type_])
    cell = cast._cell
    if cell.trace is not None and values.requires_grad and _C.is_grad_enabled():
        cell.tracked = True
        cell.trace.note(cell)
    return cast


def assign(target: Tensor, result: Tensor, op: str) -> Tensor:
    """Stores an op's result as an in-place op does: it may be narrowed, but not reshaped."""
    if not same(result.shape, target.shape) and not _equal_at_run_time(result, target):
        raise errors.ShapeError(
            f"{op}: the result has shape {shape_text(result.shape)}, "
            f"so it cannot be stored in {target._meta}"
        )
    if layout.has_overlapping_windows(target._meta):
        raise errors.UnsupportedError(
            f"{op}: the windows of {target._meta} share elements, so the result would depend on "
            "the order of the updates: clone() it first"
        )
    if result.dtype is not target.dtype:
        if not dtypes.can_cast(result.dtype, target.dtype):
            raise errors.DTypeError(
                f"{op}: its {result.dtype} result cannot be stored in a {target.dtype} tensor"
            )
        result = aten.to.dtype(result, target.dtype)
    return write(target, result)


def _equal_at_run_time(a: Tensor, b: Tensor) -> bool:
    conditions = [x == y for x, y in zip(a.shape, b.shape, strict=False)]
    if a.ndim != b.ndim or any(condition is False for condition in conditions):
        return False
    for condition in conditions:
        owner_of(current(a)).require(condition, f"{a._meta} is stored in {b._meta}")
    return True


def rebind(target: Tensor, other: Tensor) -> Tensor:
    """Makes `target` another name for `other`, as `.data = ` and `unsqueeze_` do."""
    trace = _C.active_trace()
    if trace is not None and id(target) in trace.twins:
        from pi._core import doubts

        doubts.note_rebinding(trace, target)
    if trace is not None and target._cell.trace is None:
        trace.note_rebinding(target)
    if trace is None and has_deferred_doubts(target._cell):
        from pi._core import deferred_doubts

        deferred_doubts.note_rebinding(target, other)
    target._cell = other._cell
    return target


def is_same_view(a: Tensor, b: Tensor) -> bool:
    """Whether two tensors are sure to be the same elements of one root, in the same order."""
    ours, theirs = current(a), current(b)
    if (ours.root or ours) is not (theirs.root or theirs) or ours.meta is not theirs.meta:
        return False
    offset = storage.byte_offset(ours)
    is_known = offset is not None and not ours.meta.guessed
    return is_known and same(offset, storage.byte_offset(theirs))


def refuse_partial_overlap(target: Tensor, *sources: Any) -> None:
    """Raises where PyTorch's elementwise kernels would read what they have already written."""
    for source in sources:
        if isinstance(source, Tensor):
            _refuse_if(storage.overlap(current(target), current(source)).partly, target, source)


def refuse_any_overlap(target: Tensor, *sources: Any) -> None:
    """For kernels that write out of order: even the target itself is no safe source."""
    for source in sources:
        if isinstance(source, Tensor):
            _refuse_if(storage.overlap(current(target), current(source)).at_all, target, source)


def _refuse_if(overlapping: BoolLike, target: Tensor, source: Tensor) -> None:
    if overlapping is False:
        return
    message = (
        f"the input {source._meta} and the destination {target._meta} share memory, so the op "
        "would read what it has overwritten: clone() the input first"
    )
    if overlapping is True:
        raise errors.RuntimeError(message)
    owner_of(current(target)).require(sym_not(overlapping), message)


def _inverse_of(view: _C.Cell) -> Callable[..., Tensor] | None:
    """What gives a view's source its new values. None if that takes the elements' positions."""
    assert view.source is not None
    if view.schema.packet in _EXPANSIONS and same(view.meta.numel, view.source.meta.numel):
        return _reshaped
    if view.schema.packet in _PIECES and (start := storage.start_of(view)) is not None:
        return lambda source, values, *_: _with_piece(source, values, *start)
    return _INVERSES.get(view.schema.name)


def _views_without_inverse(cell: _C.Cell, owner: _C.Cell) -> list[_C.Cell]:
    """The views of one dtype from this one up to the last of them that has no inverse."""
    views, length = [], 0
    while cell is not owner and cell.source and cell.source.meta.dtype is cell.meta.dtype:
        views.append(cell)
        length = length if _inverse_of(cell) else len(views)
        cell = cell.source
    return views[:length]


def _scatter_to(owner: _C.Cell, cell: _C.Cell, values: Tensor) -> Tensor:
    views = _views_without_inverse(cell, owner)
    while cell is not owner:
        source = views[-1].source if views else cell.source
        assert source is not None
        refresh(source)
        if views:
            values = _scatter_by_position(frozen_copy(source), values, views)
        elif (inverse := _inverse_of(cell)) is not None:
            values = inverse(frozen_copy(source), values, *cell.args)
        else:
            raise errors.UnsupportedError(f"cannot write through this use of {cell.schema.name}")
        # The rest of the views of this dtype all have inverses.
        views = (
            [] if source.meta.dtype is cell.meta.dtype else _views_without_inverse(source, owner)
        )
        cell = source
    return values


def _scatter_by_position(source: Tensor, values: Tensor, views: list[_C.Cell]) -> Tensor:
    """Undoes any chain of views, by sending the positions of the source's elements through it."""
    positions = aten.reshape(aten.arange(source.numel()), source.shape)
    for view in reversed(views):
        assert view.source is not None
        described = view.source.meta
        laid_out = meta.tensor(described.shape, dtypes.int64, described.strides, described.guessed)
        if view.schema.packet != "aten.to" and view.schema.name != "aten.view.dtype":
            positions = replay(view, Tensor._of(_C.copy_cell(positions._cell, laid_out)))
    flat, positions, values = map(aten.flatten, (source, positions, values))
    return aten.reshape(aten.index_put(flat, [positions], values), source.shape)


def _with_piece(source: Tensor, values: Tensor, dim: int, start: Any) -> Tensor:
    if values.ndim < source.ndim:
        return aten.select_scatter(source, values, dim, start)
    return aten.slice_scatter(source, values, dim, start, start + values.shape[dim])


def _unchanged(source: Tensor, values: Tensor, *_: Any) -> Tensor:
    return values


def _reshaped(source: Tensor, values: Tensor, *_: Any) -> Tensor:
    return aten.reshape(values, source.shape)


def _unpermuted(source: Tensor, values: Tensor, dims: Any) -> Tensor:
    order = [wrap_dim(dim, source.ndim) for dim in dims]
    return aten.permute(values, [order.index(dim) for dim in range(source.ndim)])


def _with_real(source: Tensor, values: Tensor) -> Tensor:
    return aten.complex(values, aten.imag(source)) if source.dtype.is_complex else values


def _named(names: str, inverse: Callable[..., Tensor]) -> dict[str, Callable[..., Tensor]]:
    return {f"aten.{name}": inverse for name in names.split()}


# From a view's source, the view's new values and its op's other operands: the source's new values.
_INVERSES: dict[str, Callable[..., Tensor]] = {
    **_named(
        "alias detach contiguous cpu cuda to.dtype to.dtype_layout to.device to.other "
        "to.prim_Device",
        _unchanged,
    ),
    **_named(
        "view reshape reshape_as _reshape_alias flatten.using_ints unflatten.int squeeze "
        "squeeze.dim unsqueeze _unsafe_view",
        _reshaped,
    ),
    "aten.permute": _unpermuted,
    "aten.t": lambda source, values: aten.t(values),
    "aten.numpy_T": lambda source, values: aten.numpy_T(values),
    "aten.transpose.int": lambda source, values, a, b: aten.transpose(values, a, b),
    "aten.movedim.int": lambda source, values, a, b: aten.movedim(values, b, a),
    "aten.slice.Tensor": lambda *operands: aten.slice_scatter(*operands),
    "aten.select.int": lambda *operands: aten.select_scatter(*operands),
    "aten.view.dtype": lambda source, values, _: aten.view.dtype(values, source.dtype),
    "aten.view_as_real": lambda source, values: aten.view_as_complex(values),
    "aten.view_as_complex": lambda source, values: aten.view_as_real(values),
    "aten.real": _with_real,
    "aten.imag": lambda source, values: aten.complex(aten.real(source), values),
}
