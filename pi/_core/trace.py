"""A trace: the function being built, and how deferred tensors enter it."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol

from torch_mlir import ir

from pi._base import errors
from pi._base.size import Shape
from pi._base.symbolic import BoolLike, Symbolic, SymBool
from pi._core import _C, aliasing, deferred, literals, recipes, types
from pi._core.ops import wrapper_of
from pi._core.symbols import Binding, SymbolTrace
from pi._core.tensor import Tensor
from pi._core.value import owner_of
from pi._infer.meta import TensorMeta
from pi._ir.reading import block_of

if TYPE_CHECKING:
    from pi._core.doubts import Doubt
    from pi._core.possible_aliases import PossibleAliases
    from pi._infer.engine import Outcome
    from pi._schema import OpSchema

# Gives what to call in a function's place: a copy whose branches and loops can become IR.
Redirect = Callable[[Callable[..., object]], Callable[..., object]]


class Outliner(Protocol):
    """Is told when a call of a module begins and ends."""

    def enter(self, trace: Trace, module: object) -> None: ...
    def leave(self, trace: Trace, module: object) -> None: ...


class _Site(NamedTuple):
    """Where ops go: see `Trace.aim`."""

    block: ir.Block
    before: ir.Operation | None
    pooled: bool


class Region:
    """A branch or a loop's body. Only if it `may_write` can it write to tensors from outside it."""

    def __init__(self, block: ir.Block, *, may_write: bool = False) -> None:
        self.block, self.may_write = block, may_write
        self.started = next(recipes.clock)
        self.bindings: dict[Symbolic, Binding] = {}  # Of the symbols that it has made.
        self.replayed: list[_C.Cell] = []  # Views that were brought up to date inside it.
        self.own_roots: set[_C.Cell] = set()
        # What each root from outside held before the region wrote to it.
        self.overwritten: dict[_C.Cell, _C.Cell] = {}


class Trace(SymbolTrace):
    """Appends ops to a block. `with trace.active():` sends this thread's ops to it.

    An `ambient` trace follows `ir.InsertionPoint.current` instead, as upstream's builders do.
    `owner` is whatever keeps the IR alive; every value holds it through its trace.
    """

    # Whether it becomes deferred tensors, and no program. Then even its random ops have values.
    is_read_back = False

    def __init__(self, owner: Any, entry: ir.Block, *, ambient: bool = False) -> None:
        self.owner, self.entry, self.context = owner, entry, owner.context
        super().__init__(self.context, entry)
        self._attach()
        self.ambient = ambient
        self.started = next(recipes.clock)
        # The path of each `nn.Module` that has one, by `id`; `path` is that of the one running.
        self.module_paths: dict[int, str] = {}
        # The deferred cell that each literal or loaded weight stands for, by address.
        self.origins: dict[int, _C.Cell] = {}
        # For each value that Python has asked about, by address: the deferred tensor that has its
        # contents, or what it depends on that keeps it from being a constant.
        self.evaluated: dict[int, Tensor | str] = {}
        self.regions: dict[ir.Block, Region] = {}
        self.possible_aliases: PossibleAliases | None = None
        self.redirect: Redirect | None = None  # Set once Python's control flow is being captured.
        self.outliner: Outliner | None = None  # Set by `export(outline=...)`.
        self.doubts: dict[_C.Cell | int, Doubt] = {}  # By the written cell, or a copy's address.
        self.has_doubtful_copies = False  # Until it does, no write need look for them.
        self.guessed_state: Container[_C.Cell] = ()  # Its strides differ between calls.
        # By `id`: the tensors that `contiguous` may have made one and the same object in PyTorch.
        self.twins: dict[int, list[Tensor]] = {}
        # For each copy that stands in for a view, by address: what made it, its source, itself.
        self.stand_ins: dict[int, tuple[str, ir.Value, ir.Value]] = {}
        # Each use of a leaf: the address of the op's first result, which of its tensors, the leaf.
        self.leaf_uses: list[tuple[int, int, Tensor]] = []
        # What a write that gradients do not see has replaced, by the new value's address.
        self.overwritten: dict[int, Tensor] = {}
        # For each loop of a static length: what emits its results with no loop, for gradients.
        self.unrollings: dict[ir.Operation, Callable[[], list[Tensor]]] = {}
        self.trip_counts: dict[ir.Operation, int] = {}  # For those whose bodies can be repeated.
        # What `pi._autograd` keeps for this trace, once it is used.
        self.tape: Any = None
        # Holds the ops that `vmap` has traced on one example: see `pi._core.examples`.
        self.examples: ir.Operation | None = None
        self._region: Region | None = None
        self._fixed_location: ir.Location | None = None
        self._abandoned: list[ir.Operation] = []
        self._site = _Site(entry, None, pooled=True)
        self._proxies_by_block: dict[ir.Block, dict[_C.Cell, _C.Cell]] = {entry: self.proxies}
        self._notes: dict[int, tuple[Any, bool]] = {}
        self._static_metas: dict[ir.Type, TensorMeta | types.ValueMeta] = {}

    def close(self) -> None:
        """Ends the trace. Its values keep their shapes and dtypes, and refuse all else."""
        self.open = False
        self._forget_notes()
        self.unrollings.clear()
        self.trip_counts.clear()
        if self.tape is not None:
            self.tape.close()
        self.tape, self.leaf_uses, self.overwritten = None, [], {}
        self.possible_aliases = None
        self.regions.clear()
        if self.examples is not None:
            from pi._core import examples  # It imports this module.

            examples.dispose(self, self.examples, self._abandoned)
            self.examples, self._abandoned = None, []
        while self._abandoned:
            self._abandoned.pop(0).erase()
        for table in (self._bindings, self._materialized, self._notes, self.origins):
            table.clear()
        self.evaluated.clear()
        self.doubts.clear()
        self.stand_ins.clear()
        self.twins.clear()
        for proxies in self._proxies_by_block.values():
            proxies.clear()

    # Where ops go.

    @property
    def is_at_top_level(self) -> bool:
        """Whether ops go straight into a function that pi is building."""
        return self._region is None and not self.ambient

    def aim(self, block: ir.Block, before: ir.Operation | None = None, pooled: bool = True) -> None:
        """Sends ops into `block`. Unless `pooled`, constants and weights go there too."""
        self._site = _Site(block, before, pooled)
        self._aim(block, before, pooled)
        self.proxies = self._proxies_by_block.setdefault(self.entry if pooled else block, {})
        self._materialized, self.checked = {}, set()

    def _follow(self) -> None:
        point = ir.InsertionPoint.current
        if point.block.owner.context is not self.context:
            raise errors.TraceError("the insertion point is in another context than the operands")
        before = point.ref_operation
        site = point.block, before, before is None and point.block == self.entry
        if before is not None or self._site.before is not None or site != self._site:
            self.aim(*site)

    def catch_up(self) -> None:
        """Call this before emitting without a wrapper, which would do it itself."""
        if self.ambient:
            self._follow()

    @contextmanager
    def at(self, point: ir.InsertionPoint) -> Iterator[None]:
        site, ambient = self._site, self.ambient
        self.ambient = True
        try:
            with point:
                yield
        finally:
            self.ambient = ambient
            self.aim(*site)

    @contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        """Traces into a region, whose values and writes do not outlast it. It may be re-entered."""
        self.catch_up()
        site, outer, ambient, proxies = self._site, self._region, self.ambient, self.proxies
        known = self._materialized, self.checked, self._bindings, self.scalars
        self._region, self.ambient = region, False
        self.regions[region.block] = region
        self._bindings = region.bindings = self._bindings | region.bindings
        self.scalars = dict(self.scalars)
        self.aim(region.block, pooled=site.pooled)
        self.proxies = proxies if site.pooled else dict(proxies)
        try:
            with ir.InsertionPoint(region.block), self.facts.scope():
                yield
        finally:
            while region.replayed:
                region.replayed.pop().version = -1  # Its next reader replays it.
            while region.overwritten:
                aliasing.replace_contents(*region.overwritten.popitem())
            self.aim(*site)
            self._region, self.ambient, self.proxies = outer, ambient, proxies
            self._materialized, self.checked, self._bindings, self.scalars = known

    def can_read(self, cell: _C.Cell) -> bool:
        """Whether a cell's value can be used here: it cannot outside the region that made it."""
        made_in, block = block_of(ir.Value._CAPICreate(_C.capsule(cell))), self._site.block
        while block != made_in and block != self.entry:
            block = block.owner.operation.block
        return bool(block == made_in)

    def abandon(self, op: ir.Operation) -> None:
        """Takes a half-built op out of the IR. It is freed later: values may point into it."""
        op.detach_from_parent()
        self._abandoned.append(op)

    def note_replay(self, view: _C.Cell) -> None:
        if self._region is not None:
            self._region.replayed.append(view)

    @contextmanager
    def recording(self) -> Iterator[list[ir.Operation]]:
        """Gives a list that afterwards holds the ops emitted meanwhile, less the prologue's."""
        emitted: list[ir.Operation] = []
        self._record()
        try:
            yield emitted
        finally:
            emitted += map(ir.Operation._CAPICreate, self._take_record())

    def insertion_point(self) -> ir.InsertionPoint:
        self.catch_up()
        block, before, _ = self._site
        return ir.InsertionPoint(block if before is None else before)

    def location(self) -> ir.Location:
        """The user's line and module path."""
        return ir.Location._CAPICreate(self._here())

    @contextmanager
    def located(self, location: ir.Location) -> Iterator[None]:
        """Inside, ops are put down to this location, and not to the line that is running."""
        outer, self._fixed_location = self._fixed_location, location
        self.fix_location(location)
        try:
            yield
        finally:
            self._fixed_location = outer
            self.fix_location(outer)

    def _check_location(self, loc: object) -> ir.Location:
        if not isinstance(loc, ir.Location) or loc.context is not self.context:
            raise errors.TypeError(f"loc must be a Location in the module's context, not {loc!r}")
        return loc

    # Making ops and values.

    def create(
        self,
        name: str,
        operands: Sequence[Any] = (),
        results: Sequence[Any] = (),
        attributes: Mapping[str, ir.Attribute] | None = None,
        prologue: bool = False,
    ) -> list[Any]:
        """Emits any op without regions, with no inference. `results` are metas."""
        self.catch_up()
        typed = [(operand, "Any", 0) for operand in operands]
        return self._create(name, typed, results, dict(attributes or {}), prologue, None)

    def wrap(self, value: ir.Value, meta: Any = None) -> Any:
        """An IR value as a pi value, with all that is known of it."""
        if meta is None:
            meta = self.noted(value)[0] or self._meta_of(value.type)
        wrapped = self._adopt(value, meta)
        if isinstance(meta, TensorMeta) and meta.is_dynamic:
            self._notes[_C.address(value)] = meta, self.noted(value)[1]
            self.bind_sizes(wrapped)
        return wrapped

    def is_dynamic(self, type_: ir.Type) -> bool:
        """Whether a type has a dynamic size."""
        return type_ not in self._static_metas and "?" in str(type_)

    def _meta_of(self, type_: ir.Type) -> TensorMeta | types.ValueMeta:
        if (meta := self._static_metas.get(type_)) is None:
            meta = types.meta_of(text := str(type_))
            if "?" not in text:
                self._static_metas[type_] = meta
        return meta

    def results_of(
        self, op: ir.Operation, metas: Sequence[TensorMeta], sources: Sequence[Tensor]
    ) -> list[Tensor]:
        """The results of an op that was made without a wrapper, from these `sources`."""
        tracked = _C.is_grad_enabled() and any(source.requires_grad for source in sources)
        results = [self.wrap(value, meta) for value, meta in zip(op.results, metas, strict=True)]
        for result in results:
            result._cell.tracked = tracked and result._meta.differentiable
            self.note(result._cell)
        return results

    def noted(self, value: ir.Value | _C.Cell) -> tuple[Any, bool]:
        """A value's meta, if this trace made it, and whether gradients flow into it."""
        for at, meta, tracked in self._take_notes():
            self._notes[at] = meta, tracked
        return self._notes.get(_C.address(value), (None, False))

    def value_of(self, constant: Any, kind: str = "Any") -> Any:
        """A Python constant, symbol or list as a value."""
        if isinstance(constant, (Symbolic, list, tuple)):
            return self._materialize(constant, kind)
        if constant is None:
            return wrapper_of("constant.none")()
        name = {"Float": "float", "Device": "device"}.get(kind, type(constant).__name__)
        if name not in ("bool", "int", "float", "str", "device"):
            raise errors.TypeError(f"a {name} cannot be a value of the torch dialect")
        return wrapper_of(f"constant.{name}")(constant)

    def return_values(self, values: Iterable[Tensor]) -> None:
        results = list(values)
        if self.doubts:
            from pi._core import doubts  # It imports this module.

            doubts.settle(self, [tensor._ir() for tensor in results])
        super().return_values(results)
        if self.possible_aliases is not None:
            self.possible_aliases.settle()

    # Deferred tensors.

    def _admit(self, cell: _C.Cell) -> _C.Cell:
        """Gives a deferred cell its proxy: the cell that this trace reads and writes for it."""
        if cell.source is None or not self._enters_as_view(cell):
            origin = cell if cell.root is None else _present_contents(cell)
            proxy = self.proxies[cell] = self.load(cell, origin)._cell
            self.origins[_C.address(proxy)] = origin
            return proxy
        views = []
        while cell not in self.proxies and cell.source is not None and self._enters_as_view(cell):
            views.append(cell)
            cell = cell.source
        proxy = self.proxies.get(cell) or self._admit(cell)
        for view in reversed(views):
            with self.active():
                proxy = self.proxies[view] = aliasing.replay(view, Tensor._of(proxy))._cell
            self.note_replay(proxy)
        return proxy

    def _enters_as_view(self, view: _C.Cell) -> bool:
        if view.root is not None and aliasing.has_deferred_doubts(view):
            from pi._core import deferred_doubts

            if not (deferred_doubts.is_sure(view) and deferred_doubts.is_sure(view.root)):
                return False
        return self.replays(view)

    def replays(self, view: _C.Cell) -> bool:
        """Whether a deferred view enters as a view of its source, and not by its own values."""
        return True

    def load(self, cell: _C.Cell, contents: _C.Cell) -> Tensor:
        """Emits what stands for the deferred `cell`, which now holds `contents`."""
        array = deferred.contents_of(contents)
        return self.literal(literals.elements(array, cell.meta, self.context), cell.meta)

    def literal(self, value: ir.Attribute, meta: TensorMeta, **attributes: ir.Attribute) -> Tensor:
        name, attributes = "torch.vtensor.literal", {"value": value, **attributes}
        made: Tensor = self._create(name, (), [meta], attributes, True, None)[0]
        return made

    def ignores(self, root: _C.Cell) -> bool:
        """Whether a deferred tensor's recipe may be replaced without this trace recording it."""
        return root not in self.proxies

    def observe(self, cell: _C.Cell, what: str) -> None:
        """Python is about to read a deferred tensor's values, which bakes them into the trace."""

    def check_writable(self, root: _C.Cell) -> None:
        """A write is about to rebind this cell."""
        region = self._region
        if region is None or root in region.own_roots or root in region.overwritten:
            return
        owner = ir.Value._CAPICreate(_C.capsule(root)).owner
        origin = self.origins.get(_C.address(root))
        is_new = origin is not None and origin.recipe[0].born > region.started
        if is_new or (not isinstance(owner, ir.Block) and owner.operation.block == region.block):
            region.own_roots.add(root)
        elif region.may_write:
            region.overwritten[root] = _C.copy_cell(root, root.meta)
        else:
            raise errors.TraceError(
                f"cond, while_loop or a custom op writes to {root.meta}, which it did not "
                "make: clone() it, and return the new tensor"
            )

    def _check(self, schema: OpSchema, outcome: Outcome) -> None:
        self.has_doubtful_copies |= outcome.is_doubtful_copy
        super()._check(schema, outcome)

    def is_from_outside(self, written: _C.Cell) -> bool:
        """Whether a cell that is being written is older than the region that writes it."""
        return self._region is not None and written in self._region.overwritten

    def note_rebinding(self, tensor: Tensor) -> None:
        """A deferred tensor is about to be pointed at another cell."""

    def _check_foreign(self, value: _C.Value) -> None:
        other = value._cell.trace
        assert other is not None
        if not other.open:
            other._refuse_closed()
        if not (self.ambient and other.ambient and other.context is self.context):
            raise errors.TraceError(
                f"{value!r} belongs to another trace: pass it in as an argument, or make it here"
            )
        self._bindings |= other._bindings

    def _refuse_closed(self) -> NoReturn:
        raise errors.TraceError(
            "this value was kept after its trace ended; only its shape and dtype can be read"
        )


def _present_contents(view: _C.Cell) -> _C.Cell:
    with deferred.untraced():
        return aliasing.snapshot(Tensor._of(view))._cell


def current(what: str) -> Trace:
    trace = _C.active_trace()
    if trace is None:
        raise errors.TraceError(f"{what} needs a trace: use it under pi.export or mlir_mod_ctx")
    return trace


def require_sizes(given: Shape, wanted: Shape, message: str) -> None:
    """`require`s that two shapes are equal."""
    require(len(given) == len(wanted), message)
    for ours, theirs in zip(given, wanted, strict=True):
        require(ours == theirs, message)


def require(condition: BoolLike, message: str) -> None:
    """Raises `ShapeError` if a condition on sizes is false: now, or if need be at run time."""
    if isinstance(condition, SymBool):
        current(f"the condition {condition}").require(condition, message)
    elif not condition:
        raise errors.ShapeError(message)


def around(block: ir.Block, owner: Any) -> Trace:
    """The active trace, or else one for IR that upstream's builders are making."""
    trace = _C.active_trace()
    if trace is None:
        trace = Trace(owner, block, ambient=True)
        # Its owner may erase ops at any time, so no constant is remembered for later.
        trace.entry = None
        trace.aim(block, pooled=False)
    elif trace.context is not owner.context:
        raise errors.TraceError("this IR belongs to another context than the active trace's")
    return trace


def adopt(value: ir.Value) -> Any:
    """A `torch_mlir.ir.Value` as a pi value."""
    return around(block_of(value), value).wrap(value)


def of_operands(operands: Sequence[Any]) -> Trace | None:
    """The active trace, or else the one that these operands are in. None if all are deferred."""
    if (trace := _C.active_trace()) is not None:
        return trace
    for operand in operands:
        for item in operand if isinstance(operand, tuple) else (operand,):
            if isinstance(item, _C.Value) and item._cell.trace is not None:
                owner = owner_of(item._cell)
                if not owner.ambient:
                    raise errors.TraceError(f"{item!r} belongs to a trace that is not active here")
                return owner
    return None
