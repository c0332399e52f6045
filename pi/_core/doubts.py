"""Writes where pi cannot tell whether a result of `reshape` or `contiguous` is a copy.

That depends on strides, which pi only guesses after some ops, and on dynamic sizes, such as 1.
A write to the result, or to the source, goes to that one alone. That is right either way unless the
other is read again, so the finished function is searched for such a read. The same goes for the few
copies that stand in for views of PyTorch's, such as `conj`. Outside a trace, `deferred_doubts` does
this job. Few programs need either, so they are loaded on first use.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from torch_mlir import ir

from pi._base import errors
from pi._base.size import Shape
from pi._base.symbolic import BoolLike, IntLike, SymInt, bounds, same
from pi._core import _C, aliasing, recipes
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._infer import layout
from pi._infer.meta import TensorMeta, tensor
from pi._ir import locations
from pi._ir.reading import block_of, producer, users_of
from pi._schema import schema_of

if TYPE_CHECKING:
    from pi._core.trace import Trace

_RESHAPES = ("aten.reshape", "aten.reshape_as", "aten.flatten.using_ints")
MAY_COPY = (*_RESHAPES, "aten.contiguous")
_OPS_THAT_MAY_COPY = tuple(f"torch.{name}" for name in MAY_COPY)
CURE = "clone() the result first, or write through a view()"


class Doubt(NamedTuple):
    what: str  # The write, as an error tells of it.
    other: ir.Value  # What the write has not changed, and in PyTorch might have.
    write: ir.Operation
    is_copy: BoolLike  # When PyTorch is sure to have copied. False if that is never known.
    harmless: set[ir.Operation]  # The readers of `other` that do not count.


def may_be_copy(view: _C.Cell) -> bool:
    """Whether pi has taken for a view what may be a copy."""
    source, root = view.source, view.root
    if source is None or root is None or not (root.meta.guessed and source.meta.guessed):
        return False
    if view.schema.name not in MAY_COPY or len(layout.long_dims(root.meta)) < 2:
        return False
    return view.schema.name not in _RESHAPES or not layout.only_splits(source.meta, view.meta.shape)


def is_doubtful(view: _C.Cell) -> bool:
    """`may_be_copy`, for a view of a tensor that a trace has made."""
    root = view.root
    if root is None or root.trace is None or not may_be_copy(view):
        return False
    loaded = root.trace.proxies.items()
    return all(cell in root.trace.guessed_state for cell, proxy in loaded if proxy is root)


def check_replay(view: _C.Cell) -> None:
    if not is_doubtful(view):
        return
    raise errors.TraceError(
        f"this reads {view.meta}, which {view.schema.name} made of a tensor that has since been "
        f"written to, and pi cannot tell whether PyTorch would have copied it: {CURE}"
    )


def note_write(trace: Trace, written: _C.Cell, values: Tensor) -> None:
    """`written`, a doubtful view or a root that may be a doubtful copy, is about to be rebound."""
    if written in trace.doubts or (written.root is None and written.version):
        return  # Only its first write matters.
    result = _value_of(written)
    is_copy: BoolLike = False
    if (known := trace.stand_ins.get(_C.address(result))) is not None:
        name, source, _ = known
    else:
        op = producer(result, *_OPS_THAT_MAY_COPY)
        if op is None or (meta := trace.noted(op.operands[0])[0]) is None:
            return
        name, source = op.name.removeprefix("torch."), op.operands[0]
        # A composite may guess the strides of what its last op gave, so `meta` need not say so.
        is_guess = meta.guessed or written.root is not None
        is_copy = not is_guess and _is_copy(meta, written.meta, name in _RESHAPES)
    if is_copy is not True:
        block = trace.entry if trace.is_from_outside(written) else trace.insertion_point().block
        write = _mark(values, block)
        what = f"this writes to the result of {name}, whose source is used again"
        trace.doubts[written] = Doubt(what, source, write, is_copy, {result.owner.operation})


def note_write_to_source(trace: Trace, owner: _C.Cell, view: _C.Cell, values: Tensor) -> None:
    """`owner` is about to be written through `view`, which will not reach any copy made of it."""
    aliases = [*_aliases(trace, map(_value_of, dict.fromkeys([owner, view])))]
    for name, copy, is_copy in _doubtful_copies(trace, aliases):
        # Once the copy is written back, its readers cannot be told from the source's.
        if _C.address(copy) in trace.doubts or _base(trace, values._ir()) == copy:
            continue
        what = f"this writes to the source of {name}, whose result is used again"
        write = _mark(values, block_of(copy))
        written = [
            _value_of(cell)
            for cell, doubt in trace.doubts.items()
            if isinstance(cell, _C.Cell) and copy.owner.operation in doubt.harmless
        ]
        for other in (copy, *written):
            trace.doubts[_C.address(other)] = Doubt(what, other, write, is_copy, set())


def note_rebinding(trace: Trace, target: Tensor) -> None:
    """`target` is about to be rearranged, as by `t_`. Its twins get values that none may read."""
    twins = trace.twins[id(target)]
    for twin in twins:
        del trace.twins[id(twin)]
    what = "this rearranges the source or the result of contiguous, and the other is used again"
    for twin in twins:
        if twin is not target and trace.can_read(trace.resolve(twin)):
            unsure = aliasing.rebind(twin, aten.clone(twin))
            write = _mark(target, trace.insertion_point().block)
            trace.doubts[_C.address(unsure._cell)] = Doubt(what, unsure._ir(), write, False, set())


def _value_of(cell: _C.Cell) -> ir.Value:
    return ir.Value._CAPICreate(_C.capsule(cell))


def _doubtful_copies(
    trace: Trace, sources: Sequence[ir.Value]
) -> Iterator[tuple[str, ir.Value, BoolLike]]:
    """For each: what made it, the copy, and when PyTorch is sure to have copied too."""
    for name, source, copy in trace.stand_ins.values():
        if source in sources:
            yield name, copy, False
    for source in sources:
        for op in users_of(source):
            if op.name not in _OPS_THAT_MAY_COPY or op.operands[0] != source or _is_view(trace, op):
                continue
            name, (copy,) = op.name.removeprefix("torch."), op.results
            before, after = trace.noted(source)[0], trace.noted(copy)[0]
            is_copy = not before.guessed and _is_copy(before, after, name in _RESHAPES)
            if is_copy is not True:
                yield name, copy, is_copy


def _mark(values: Tensor, block: ir.Block) -> ir.Operation:
    """A write need emit nothing, so this op marks its place and its line.

    It goes ahead of any region of `block` that holds the write: a loop may read the other tensor
    next time round, and a region may be traced again.
    """
    write = aten.alias(values)._ir().owner.operation
    holder = next((op for op in _with_parents(write) if op.block == block), write)
    if holder == write:
        return write
    none, ahead = ir.Type.parse("!torch.none"), ir.InsertionPoint(holder)
    return ir.Operation.create("torch.constant.none", [none], loc=write.location, ip=ahead)


def _is_copy(source: TensorMeta, result: TensorMeta, is_reshape: bool) -> BoolLike:
    """The condition on dynamic sizes under which an op that pi takes to copy does so."""
    if not is_reshape:
        dims = zip(source.shape, source.strides, result.strides, strict=True)
        moved = [(size != 1) & (stride != wanted) for size, stride, wanted in dims]
        return functools.reduce(operator.or_, moved, False)
    shape: Shape = source.shape
    dynamic = [size for size in shape if isinstance(size, SymInt) and bounds(size)[0] <= 1]
    sizes, condition = list({id(size): size for size in dynamic}.values()), _keeps_its_gaps(source)
    for count in range(1, len(sizes) + 1):
        for ones in itertools.combinations(sizes, count):
            before, after = _with_ones(source, ones), _with_ones(result, ones)
            if layout.view_strides(before, after.shape) is not None:
                condition &= functools.reduce(operator.or_, [size != 1 for size in ones])
    return condition


def _keeps_its_gaps(meta: TensorMeta) -> BoolLike:
    """The condition that no sizes close a gap between two dims, as `m <= 3` does in `x[:, :3]`."""
    condition: BoolLike = True
    for (outer, outer_stride), (inner, stride) in itertools.pairwise(layout.long_dims(meta)):
        if not same(outer_stride, inner * stride):
            condition &= (outer_stride != inner * stride) | (outer == 1)
    return condition


def _with_ones(meta: TensorMeta, ones: Sequence[SymInt]) -> TensorMeta:
    """A tensor as it is if these sizes are 1."""

    def reduced(number: IntLike) -> IntLike:
        for size in ones:
            while isinstance(number, SymInt) and same(number // size * size, number):
                number //= size
        return number

    return tensor(map(reduced, meta.shape), meta.dtype, map(reduced, meta.strides))


@contextmanager
def ignoring_reads(trace: Trace) -> Iterator[None]:
    """For a backward pass. It reads what the forward pass saw, or else PyTorch's would raise."""
    before = [(doubt, {*_readers(trace, doubt)}) for doubt in trace.doubts.values()]
    yield
    for doubt, readers in before:
        doubt.harmless.update({*_readers(trace, doubt)} - readers)


def settle(trace: Trace, results: Sequence[ir.Value]) -> None:
    """Raises, or checks at run time, where a doubt matters. Call it before returning `results`."""
    for doubt in trace.doubts.values():
        if not _is_read(trace, doubt, results):
            continue
        if doubt.is_copy is False:
            error = errors.TraceError(
                f"{doubt.what}, and pi cannot tell whether PyTorch would change both: {CURE}"
            )
            raise locations.blame(error, doubt.write.location)
        with trace.located(doubt.write.location):
            message = f"{doubt.what}, and PyTorch does not copy at these sizes: {CURE}"
            trace.require(doubt.is_copy, message)


def _is_read(trace: Trace, doubt: Doubt, results: Sequence[ir.Value]) -> bool:
    """Whether the other tensor, or an alias of it, is read after the write or by the caller."""
    base = _base(trace, doubt.other)
    return (
        base.owner == trace.entry
        or any(alias in results for alias in _aliases(trace, [base], doubt.harmless))
        or any(_is_after(op, doubt.write) for op in _readers(trace, doubt))
    )


def _base(trace: Trace, value: ir.Value) -> ir.Value:
    while (maker := producer(value)) is not None and _is_view(trace, maker):
        value = maker.operands[0]
    return value


def _aliases(
    trace: Trace, values: Iterable[ir.Value], skipped: Container[ir.Operation] = ()
) -> Iterator[ir.Value]:
    """The values, and the views of them that no `skipped` op makes."""
    pending = list(values)
    while pending:
        yield (alias := pending.pop())
        for user in users_of(alias):
            if _is_view(trace, user) and user.operands[0] == alias and user not in skipped:
                pending += user.results


def _readers(trace: Trace, doubt: Doubt) -> Iterator[ir.Operation]:
    for alias in _aliases(trace, [_base(trace, doubt.other)], doubt.harmless):
        for user in users_of(alias):
            if not (
                user in doubt.harmless or _reads_only_sizes(user, alias) or _is_view(trace, user)
            ):
                yield user


def _is_view(trace: Trace, op: ir.Operation) -> bool:
    if op.name == "torch.prim.ListUnpack":
        maker = producer(op.operands[0])
        return maker is not None and _is_view(trace, maker)
    if not op.name.startswith("torch.aten.") or "view" not in schema_of(op.name).tags:
        return False
    if op.name.startswith("torch.aten.to."):
        return False  # Where it would change nothing, it is not emitted.
    source, result = (trace.noted(x)[0] for x in (op.operands[0], op.results[0]))
    if source is None or result is None:
        return True
    if op.name.removeprefix("torch.") in _RESHAPES:
        return layout.view_strides(source, result.shape) is not None
    return op.name != "torch.aten.contiguous" or layout.has_strides(source, result.strides)


def _reads_only_sizes(op: ir.Operation, value: ir.Value) -> bool:
    name = op.name.removeprefix("torch.")
    return (name == "aten.size.int" or name in recipes.SHAPE_ONLY) and op.operands[0] == value


def _is_after(op: ir.Operation, other: ir.Operation) -> bool:
    """In the innermost block that holds both. Of two branches, neither is after the other."""
    pairs = itertools.product(_with_parents(op), list(_with_parents(other)))
    return next((bool(b.is_before_in_block(a)) for a, b in pairs if a.block == b.block), False)


def _with_parents(op: ir.Operation) -> Iterator[ir.Operation]:
    while op.parent is not None and op.name != "func.func":
        yield op
        op = op.parent
