"""How deferred tensors enter a program: as literals, as external globals, or as state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import numpy as np
from torch_mlir import ir

from pi._base import errors
from pi._base.buffers import Array
from pi._capture.model import Survey
from pi._core import _C, aliasing, constants, deferred, literals
from pi._core.tensor import Tensor
from pi._core.trace import Trace
from pi._infer import layout
from pi._infer.meta import TensorMeta, tensor
from pi._program.signature import Port, port_of

WeightMode = Literal["embedded", "external", "inputs"]
MODES = get_args(WeightMode)


class Weights:
    """The deferred tensors of one program, which all of its entry points share."""

    def __init__(self, module: ir.Module, survey: Survey, mode: str, reserved: set[str]) -> None:
        self.survey, self.mode = survey, mode
        self.parameters: dict[str, Port] = {}
        # What an earlier attempt at the same export found to be state.
        self.known_state: set[_C.Cell] = set()
        # The tensors whose views must stay views, as the program writes to what they share.
        self.shared: set[_C.Cell] = set()
        # The state that a call leaves with other strides than it had.
        self.restrided: set[_C.Cell] = set()
        # Globals go ahead of it: IREE needs a mutable one to come before its uses.
        self.first_function: ir.Operation | None = None
        self._body, self._context = module.body, module.context
        self._taken = set(reserved)
        self._symbols: dict[_C.Cell, str] = {}
        self._literals: dict[_C.Cell, ir.Attribute] = {}
        # When each load's trace started, its cell, and its SSA value's capsule. To hold the trace
        # would make a cycle, and a dropped program's memory would wait for the collector.
        self._loads: list[tuple[int, _C.Cell, object]] = []
        self._undeclared: list[tuple[str, str, TensorMeta]] = []  # Symbol, name and type.
        self._observed: set[_C.Cell] = set()
        self._state: dict[_C.Cell, None] = {}
        # The view that each of these cells holds the values of.
        self._views: dict[_C.Cell, _C.Cell] = {}

    def _symbol(self, cell: _C.Cell, name: str) -> str:
        if cell not in self._symbols:
            if name in self._taken:
                name += f"_{len(self._taken)}"
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._symbols[cell] = name
        return self._symbols[cell]

    def load(self, trace: Trace, cell: _C.Cell, contents: _C.Cell) -> Tensor:
        if contents is not cell:
            self._views[contents] = cell
        loaded = self._emit(trace, cell, contents)
        self._loads.append((trace.started, cell, _C.capsule(loaded._cell)))
        return loaded

    def _emit(self, trace: Trace, cell: _C.Cell, contents: _C.Cell) -> Tensor:
        names = self.survey.weights.get(cell)
        if names and self.mode == "external":
            if (symbol := self._symbols.get(cell)) is None:
                symbol = self._symbol(cell, names[0])
                self._undeclared.append((symbol, names[0], cell.meta))
            return trace.load_global(symbol, cell.meta)
        if cell not in self._literals:
            array, name = deferred.contents_of(contents), names[0] if names else ""
            self._literals[cell] = literals.elements(array, cell.meta, self._context, name)
        named = {"pi.name": ir.StringAttr.get(names[0], self._context)} if names else {}
        return trace.literal(self._literals[cell], cell.meta, **named)

    def declare_externals(self, trace: Trace) -> None:
        """Gives the external weights that have been loaded their globals."""
        found, self._undeclared = self._undeclared, []
        self.parameters |= {name: port_of(name, meta, "weight") for _, name, meta in found}
        externals = (
            (symbol, f'parameter.named<"model"::"{_escaped(name)}">', meta.builtin_text)
            for symbol, name, meta in found
        )
        trace.declare_externals(self._body, self.first_function, externals)

    def forget(self, trace: Trace) -> None:
        self._loads = [load for load in self._loads if load[0] != trace.started]

    def observe(self, cell: _C.Cell, what: str) -> None:
        source: _C.Cell | None = self._views.get(cell, cell)
        while source is not None:
            if self.mode != "embedded" and source in self.survey.weights:
                constants.refuse(cell.meta, what, "a weight that is supplied at run time")
            if source in self.known_state or source in self._state:
                constants.refuse(cell.meta, what, "state that changes from call to call")
            self._observed.add(source)
            source = source.source

    def loads_in(self, trace: Trace, cell: _C.Cell) -> list[ir.Value]:
        return [
            ir.Value._CAPICreate(value)
            for started, loaded, value in self._loads
            if started == trace.started and loaded is cell
        ]

    def has_been_read(self, cell: _C.Cell) -> bool:
        return cell in self._observed

    def misread(self) -> set[_C.Cell]:
        """The tensors whose values Python has read, though they change from call to call."""
        return self._observed.intersection(self._state)

    def state(self) -> set[_C.Cell]:
        return set(self._state)

    def separated(self) -> set[_C.Cell]:
        """The tensors whose views were loaded apart, though one is written where another lies."""
        if not self._state or not self._views:
            return set()
        by_root: dict[_C.Cell, set[_C.Cell]] = {}
        for cell in {cell for _, cell, _ in self._loads}:
            by_root.setdefault(cell.root or cell, set()).add(cell)
        found = set()
        for written in self._state:
            root = written.root or written
            for other in by_root.get(root, set()) - {written}:
                if not np.intersect1d(_positions(written), _positions(other)).size:
                    continue
                if self.mode != "embedded":
                    raise errors.TraceError(
                        f"{self.survey.name_of(written)} is written, and shares its memory with "
                        f"{self.survey.name_of(other)}, but weights that are supplied at run time "
                        'share none: clone() one, or use weights="embedded"'
                    )
                found.add(root)
        return found

    def note_strides(self, cell: _C.Cell, values: TensorMeta) -> None:
        """`values` are what the next call finds in `cell`."""
        if values is cell.meta:
            return
        if values.guessed or not layout.has_strides(values, cell.meta.strides):
            self.restrided.add(cell)

    def store(self, trace: Trace, cell: _C.Cell, values: Tensor) -> None:
        """Makes a deferred tensor state, and `values` what the next call finds in it."""
        self._state[cell] = None
        self.note_strides(cell, values._meta)
        symbol = self._symbol(cell, self.survey.name_of(cell) or "state")
        builtin = ir.Operation.create(
            "torch_c.to_builtin_tensor",
            [ir.Type.parse(cell.meta.builtin_text)],
            [values._ir()],
            ip=trace.insertion_point(),
        )
        ir.Operation.create(
            "ml_program.global_store",
            operands=[builtin.result],
            attributes={"global": ir.FlatSymbolRefAttr.get(symbol)},
            ip=trace.insertion_point(),
        )

    def declare_state(self) -> None:
        """What any entry point writes, all must reload. That is known only at the end."""
        if self.misread():
            raise errors.TraceError("Python read the values of a tensor that the program writes")
        if not self._state:
            return
        symbols = ir.SymbolTable(self._body.owner)
        for cell in self._state:
            if (symbol := self._symbols[cell]) in symbols:
                symbols[symbol].attributes["is_mutable"] = ir.UnitAttr.get()
            else:
                self._declare_embedded(cell, symbol)
        for _, cell, capsule in self._loads:
            if cell in self._state:
                builtin = ir.Type.parse(cell.meta.builtin_text)
                _reload(ir.Value._CAPICreate(capsule), self._symbols[cell], builtin)
        self._loads = [load for load in self._loads if load[1] not in self._state]

    def _declare_embedded(self, cell: _C.Cell, symbol: str) -> None:
        array = deferred.contents_of(cell)
        attributes = {
            "sym_name": ir.StringAttr.get(symbol),
            "sym_visibility": ir.StringAttr.get("private"),
            "is_mutable": ir.UnitAttr.get(),
            "type": ir.TypeAttr.get(ir.Type.parse(cell.meta.builtin_text)),
            "value": literals.elements(array, cell.meta, self._context, signless=True),
        }
        start = ir.InsertionPoint.at_block_begin(self._body)
        ir.Operation.create("ml_program.global", attributes=attributes, ip=start)


@contextmanager
def guessing_strides(state: Iterable[_C.Cell]) -> Iterator[None]:
    """State keeps only its values, so strides that change from call to call are a guess."""
    known = {cell: cell.meta for cell in state}
    for cell, meta in known.items():
        cell.meta = tensor(meta.shape, meta.dtype, meta.strides, guessed=True)
    try:
        yield
    finally:
        for cell, meta in known.items():
            cell.meta = meta


def _positions(cell: _C.Cell) -> Array:
    """Where a deferred tensor's elements lie in its root. If its dtype is another, anywhere."""
    root, views = cell.root or cell, []
    while cell.source is not None:
        views.append(cell)
        cell = cell.source
    everywhere = np.arange(root.meta.numel).reshape(root.meta.shape)
    if any(view.meta.dtype is not root.meta.dtype for view in views):
        return everywhere
    with deferred.untraced():
        positions = deferred.from_array(everywhere)
        for view in reversed(views):
            if view.schema.packet not in ("aten.to", "aten.type_as"):
                positions = aliasing.replay(view, positions)
        return deferred.to_array(positions)


def _reload(value: ir.Value, symbol: str, builtin_type: ir.Type) -> None:
    """Replaces a constant load of a tensor with a load of its mutable global."""
    old = value.owner.operation
    sources = [operand.owner.operation for operand in old.operands]
    with ir.InsertionPoint(old), old.location:
        attributes = {"global": ir.FlatSymbolRefAttr.get(symbol)}
        load = ir.Operation.create("ml_program.global_load", [builtin_type], attributes=attributes)
        new = ir.Operation.create("torch_c.from_builtin_tensor", [value.type], [load.result])
    value.replace_all_uses_with(new.result)
    for op in (old, *sources):
        op.erase()


def _escaped(name: str) -> str:
    """A name as the inside of an MLIR string."""
    if name.isascii() and name.isprintable() and '"' not in name and "\\" not in name:
        return name
    return "".join(
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in name.encode()
    )
