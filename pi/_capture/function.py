"""Traces one entry point into a `func.func`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch_mlir import ir

from pi._base import errors, solving, symbolic, trees
from pi._base.symbolic import Symbolic, SymBool
from pi._capture import dataflow
from pi._capture.memory import fits
from pi._capture.weights import Weights
from pi._core import _C, aliasing, scalars
from pi._core.shared_arrays import SharedArray
from pi._core.tensor import Tensor
from pi._core.trace import Trace
from pi._core.value import ScalarValue
from pi._infer.meta import TensorMeta
from pi._ir import locations
from pi._program.signature import EntryPoint, Port, port_of

_RESULT_LEAVES = (Tensor, Symbolic, ScalarValue)
_RESULT_CONSTANTS = (type(None), bool, int, float, str)


class Outcome(NamedTuple):
    """What one call gives back, and what it leaves for the next."""

    tree: trees.Tree
    results: list[tuple[str, Tensor, str]]  # The leaves of `tree`: name, value and kind.
    written: dict[str, Tensor]  # The arguments that it wrote.
    # The next values of the tensors that outlive the call.
    stored: dict[_C.Cell, Tensor]


class FunctionTrace(Trace):
    """The trace of one function of a program. `finish` gives it its results."""

    def __init__(
        self,
        module: ir.Module,
        name: str,
        inputs: Sequence[tuple[Port, TensorMeta]],
        weights: Weights,
    ) -> None:
        self._function = ir.Operation._CAPICreate(
            _C.append_function(module.body, ir.Location.current)
        )
        self._function.attributes["sym_name"] = ir.StringAttr.get(name)
        super().__init__(module, self._function.regions[0].blocks.append())
        if weights.first_function is None:
            weights.first_function = self._function
        self.module_paths = dict(weights.survey.paths)
        self._weights = weights
        self._ports = [port for port, _ in inputs]
        self._checks: list[tuple[object, str]] = []
        self._shared_arrays: dict[_C.Cell, SharedArray] = {}  # By the tensor's cell here.
        self._rebound: list[tuple[Tensor, _C.Cell]] = []
        self.arguments = [self.add_argument(port.name, meta) for port, meta in inputs]
        for argument in self.arguments:
            self.bind_sizes(argument)
        self._argument_cells = [argument._cell for argument in self.arguments]

    def argument(self, name: str) -> Tensor:
        return self.arguments[[port.name for port in self._ports].index(name)]

    def replays(self, view: _C.Cell) -> bool:
        weights = self._weights.survey.weights
        return view not in weights or view.root in weights or view.root in self._weights.shared

    def load(self, cell: _C.Cell, contents: _C.Cell) -> Tensor:
        loaded = self._weights.load(self, cell, contents)
        if cell in self.guessed_state:
            self.note(loaded._cell)  # `pi._core.doubts` looks up its meta.
        if contents.recipe[0].is_shared and cell not in self._weights.survey.weights:
            self._shared_arrays[loaded._cell] = SharedArray(contents)
        return loaded

    def check_writable(self, root: _C.Cell) -> None:
        super().check_writable(root)
        if root in self._shared_arrays:
            self._shared_arrays[root].warn_of_write()

    def ignores(self, root: _C.Cell) -> bool:
        return super().ignores(root) and not self._outlives(root)

    def observe(self, cell: _C.Cell, what: str) -> None:
        self._weights.observe(cell, what)

    def note_rebinding(self, tensor: Tensor) -> None:
        if self._region is not None:
            raise errors.TraceError(
                "a branch or a loop cannot reshape or reassign a tensor made outside it, in place"
            )
        self._rebound.append((tensor, tensor._cell))

    def check_at_run_time(self, condition: SymBool, message: str) -> None:
        # The caller can check this one before anything runs, unless it is inside a branch.
        if not symbolic.depends_on_data(condition) and self._region is None:
            self._checks.append((solving.to_tree(condition), message))
        super().check_at_run_time(condition, message)
        if not self.ambient:
            self.facts.add(condition)

    def close(self) -> None:
        super().close()
        self._undo_rebinding()
        self.arguments, self._argument_cells, self._shared_arrays = [], [], {}

    def _undo_rebinding(self) -> None:
        while self._rebound:
            tensor, cell = self._rebound.pop()
            tensor._cell = cell

    @contextmanager
    def whole_call(self) -> Iterator[None]:
        """Inside is a branch that holds a whole call, so it may write what the function may."""
        outer = self._region, self.arguments, self._argument_cells, dict(self.proxies)
        self._region = None
        self.arguments = [aliasing.frozen_copy(cell) for cell in self._argument_cells]
        self._argument_cells = [argument._cell for argument in self.arguments]
        self.proxies.clear()
        try:
            yield
        finally:
            self._region, self.arguments, self._argument_cells, proxies = outer
            self.proxies.clear()
            self.proxies.update(proxies)

    def outcome(self, result: object, assigned: Mapping[str, tuple[Tensor, Tensor]]) -> Outcome:
        """Ends a call. `assigned` has the old and the new tensor of each replaced buffer."""
        leaves: list[Any] = []
        tree = trees.flatten(result, lambda x: isinstance(x, _RESULT_LEAVES), leaves, set())
        for constant in trees.constants(tree):
            if not isinstance(constant, _RESULT_CONSTANTS):
                raise errors.TraceError(
                    f"the model returned a {type(constant).__qualname__}, which a program cannot: "
                    "return tensors and numbers, in tuples, lists, dicts or dataclasses"
                )
        results = []
        for name, leaf in zip(trees.leaf_names(tree, "result"), leaves, strict=True):
            if isinstance(leaf, Tensor):  # A buffer that has been replaced keeps its old values.
                results.append((name, aliasing.snapshot(leaf), "tensor"))
            else:
                results.append((name, self._as_tensor(leaf), "number"))
        stored = self._written_state(assigned)
        arguments = zip(self._ports, self._argument_cells, strict=True)
        written = {port.name: Tensor._of(cell) for port, cell in arguments if cell.version}
        self._undo_rebinding()
        for shared in self._shared_arrays.values():
            shared.warn_if_changed()
        return Outcome(tree, results, written, stored)

    def finish(self, arguments: trees.Tree, outcome: Outcome) -> EntryPoint:
        for cell, values in outcome.stored.items():
            if aliasing.has_deferred_doubts(cell):
                from pi._core import deferred_doubts

                deferred_doubts.check_state(cell, self.proxies)
            self._refuse_lost_history(cell, values)
            self._weights.store(self, cell, values)
        returned = outcome.results + [(name, x, "written") for name, x in outcome.written.items()]
        self.return_values([tensor for _, tensor, _ in returned])
        self._weights.declare_externals(self)
        results = tuple(port_of(name, x._meta, kind) for name, x, kind in returned)
        attributes = self._function.attributes
        if self._ports:
            attributes["arg_attrs"] = _marks("pi.name", [port.name for port in self._ports])
        written = [port.name if port.kind == "written" else None for port in results]
        if any(written):
            attributes["res_attrs"] = _marks("pi.writes", written)
        if self.regions or self.examples is not None:
            self._refuse_leaks()
        return EntryPoint(tuple(self._ports), results, arguments, outcome.tree, tuple(self._checks))

    def _refuse_lost_history(self, cell: _C.Cell, values: Tensor) -> None:
        """PyTorch would send the next call's gradients back through state, into this call."""
        if self.tape is None or not values.requires_grad:
            return
        loads = self._weights.loads_in(self, cell)
        if dataflow.pass_gradients_to(self, self.tape.differentiated, loads):
            raise errors.TraceError(
                f"{self._weights.survey.name_of(cell) or 'a tensor'} is left requiring gradients, "
                "and the next call's loss depends on it. A program's gradients stop at its state, "
                "where PyTorch's go on into the call before: detach() what is stored"
            )

    def _as_tensor(self, number: Symbolic | ScalarValue) -> Tensor:
        return scalars.exactly(number if isinstance(number, Symbolic) else self.symbol_for(number))

    def _refuse_leaks(self) -> None:
        try:
            self._function.verify()
        except ir.MLIRError as cause:
            error = errors.TraceError(
                "this uses a tensor that was made inside a branch, a loop or vmap, but not "
                "returned: it was kept where pi cannot follow it, such as in a cache"
            )
            raise locations.blame(error, cause.error_diagnostics[0].location) from cause

    def discard(self) -> None:
        """Takes the function, whose trace has failed and is closed, out of its module."""
        self._weights.forget(self)
        self._function.erase()

    def _written_state(self, buffers: Mapping[str, tuple[Tensor, Tensor]]) -> dict[_C.Cell, Tensor]:
        """What the call wrote to tensors that outlive it."""
        assigned = [(name, old, new) for name, (old, new) in buffers.items()]
        first_cells = {id(tensor): (tensor, cell) for tensor, cell in reversed(self._rebound)}
        for tensor, cell in first_cells.values():
            if self._outlives(cell):
                name = self._weights.survey.name_of(cell) or "a tensor made outside the trace"
                assigned.append((name, Tensor._of(cell), tensor))
        for name, old, new in [(name, old, aliasing.snapshot(new)) for name, old, new in assigned]:
            if fits(old, new):
                self._replace_state(old._cell, new)
            elif old._cell in self.proxies or old._cell in self._weights.survey.weights:
                # Otherwise it is a cache that this call only fills.
                raise reshaped_state(name, old, new)
        return {
            cell: Tensor._of(proxy)
            for cell, proxy in self.proxies.items()
            if proxy.version and proxy.root is None
            if self._outlives(cell) and proxy not in self._argument_cells
        }

    def _replace_state(self, old: _C.Cell, new: Tensor) -> None:
        if old in self.proxies:
            self._weights.note_strides(old, new._meta)
        doubts = dict(self.doubts)
        aliasing.write(Tensor._of(old), new)
        self.doubts = doubts  # PyTorch makes no such write, so no alias could miss it.

    def _outlives(self, cell: _C.Cell) -> bool:
        return cell.recipe[0].born < self.started or cell in self._weights.survey.weights


def reshaped_state(name: str, old: Tensor, new: Tensor) -> errors.TraceError:
    return errors.TraceError(
        f"{name} is {old._meta}, but is assigned {new._meta}: a program's state keeps "
        "its shape and dtype. Allocate it whole, and write into a slice"
    )


def _marks(key: str, names: Sequence[str | None]) -> ir.Attribute:
    return ir.ArrayAttr.get(
        [ir.DictAttr.get({key: ir.StringAttr.get(name)} if name else {}) for name in names]
    )
