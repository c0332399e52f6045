"""Layers: private functions that each stand for all the runs of ops that do the same.

A layer's ops have module paths that start with its `pi.layer`. Each call has the path of the module
whose work it does, which takes the place of that start when the call is inlined.
"""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from torch_mlir import ir

from pi._ir import editing, locations, outlining
from pi._ir.dataflow import Edge, Glue, Node
from pi._ir.reading import (
    Op,
    Value,
    entry_of,
    function_of,
    functions_of,
    is_used,
    ops_by_name,
    symbol_name,
    terminator_of,
    walk,
)

MARK = "pi.layer"
_SCALARS = ("!torch.int", "!torch.float", "!torch.bool")
_LIST_WRITES = ("torch.aten.append.t", "torch.aten.insert.t", "torch.aten._set_item.t")


def is_layer(function: Op) -> bool:
    return MARK in function.attributes


def layers_of(module: ir.Module) -> dict[str, Op]:
    return {symbol_name(op): op for op in functions_of(module) if is_layer(op)}


def callee_of(call: Op) -> str:
    return str(call.attributes["callee"].value)


def passed_as(argument: Value, calls: Sequence[Op]) -> list[Value]:
    """What each of these calls passes for a block's argument. Nothing, unless it is a layer's."""
    owner = argument.owner.owner
    if not is_layer(owner):
        return []
    callers = [call for call in calls if callee_of(call) == symbol_name(owner)]
    return [call.operands[argument.arg_number] for call in callers]


def handed_on(module: ir.Module, calls: Sequence[Op]) -> dict[Value, list[Value]]:
    """For each value that enters or leaves a layer in these calls, what it is on the other side."""
    layers = layers_of(module) if calls else {}
    found: dict[Value, list[Value]] = {}
    for call in calls:
        entry = entry_of(layers[callee_of(call)])
        sources = [*call.operands, *terminator_of(entry).operands]
        for source, value in zip(sources, [*entry.arguments, *call.results], strict=True):
            found.setdefault(source, []).append(value)
    return found


@contextmanager
def kept_from_the_inliner(module: ir.Module) -> Iterator[None]:
    """Only for a while: torch-mlir's stock pipelines refuse the calls that they may not inline."""
    for layer in layers_of(module).values():
        layer.attributes["no_inline"] = ir.UnitAttr.get()
    yield
    for layer in layers_of(module).values():
        del layer.attributes["no_inline"]


def free_name(module: ir.Module, wanted: str) -> str:
    taken = ir.SymbolTable(module.operation)
    names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(1)))
    return next(name for name in names if name not in taken)


class Run:
    """The ops from `start` up to `stop` in a block, which are the work of the module at `path`.

    Two runs that have equal keys differ in nothing but the values that they are given.
    """

    def __init__(self, nodes: Sequence[Node], start: int, stop: int, path: str) -> None:
        self.path = path
        self.members: list[Node] = []  # Glue and loads that need nothing from these stay behind.
        self.inputs: list[Edge] = []
        self.made: list[Edge] = []
        self._numbers: dict[Edge, Hashable] = {}
        self._steps: list[Hashable] = []
        own: set[Edge] = set()
        for node in nodes[start:stop]:
            if not node.is_free or not own.isdisjoint(node.operands):
                self.members.append(node)
                self.made += node.results
                own.update(node.results)
                self._describe(node)
                for edge in node.results:
                    edge.glue = None  # What it is computed from may not reach a later run.
        self.outputs = [at for at, edge in enumerate(self.made) if edge.last_use >= stop]
        self.key = tuple(self._steps)

    def _note(self, op: Node | Glue) -> None:
        numbers = self._numbers
        operands = [numbers[x] if x in numbers else self._admit(x) for x in op.operands]
        self._steps.append((op.name, op.attributes, *operands))

    def _describe(self, node: Node) -> None:
        self._note(node)
        for item in (*node.results, *node.nested):
            if isinstance(item, Node):
                self._describe(item)
            else:
                self._define(item)

    def _define(self, edge: Edge) -> None:
        self._numbers[edge] = len(self._steps)
        self._steps.append(edge.type)

    def _admit(self, edge: Edge) -> Hashable:
        if edge.glue is None:
            self.inputs.append(edge)
        else:
            self._note(edge.glue)
            self._steps.append(edge.glue.result_number)
        self._define(edge)
        return self._numbers[edge]

    def obstacle(self) -> str | None:
        """The type of a value that would have to enter or leave the function, and cannot."""
        crossing = [*self.inputs, *(self.made[at] for at in self.outputs)]
        types = (edge.type for edge in crossing)
        return next((x for x in types if not x.startswith(("!torch.vtensor<", *_SCALARS))), None)


def writes_to_lists(nodes: Sequence[Node]) -> bool:
    """Whether a list changes, so that a copy of the op that made it would not be that list."""
    names = {node.name for node in nodes}
    names.update(x.name for node in nodes for x in node.nested if isinstance(x, Node))
    return not names.isdisjoint(_LIST_WRITES)


class Group(NamedTuple):
    """Runs that have one key, and what to call their function."""

    name: str
    runs: list[Run]


def outline(module: ir.Module, groups: Iterable[Group]) -> None:
    """Makes each group a layer, and each of its runs a call."""
    # All bodies are copied first, while the ops are still connected as they were read.
    made = [(_define(module, group), group.runs) for group in groups]
    replaced: list[tuple[Edge, Value]] = []
    for (function, outputs), runs in made:
        attributes = {"callee": ir.FlatSymbolRefAttr.get(symbol_name(function))}
        for run in runs:
            last = run.members[-1].op
            results = [run.made[at] for at in outputs]
            call = ir.Operation.create(
                "func.call",
                [edge.value.type for edge in results],
                [edge.value for edge in run.inputs],
                attributes,
                loc=locations.with_path(last.location, run.path),
                ip=ir.InsertionPoint(last),
            )
            replaced += zip(results, call.results, strict=True)
    for edge, result in replaced:
        edge.value.replace_all_uses_with(result)
    members = [node for _, runs in made for run in runs for node in reversed(run.members)]
    for node in members:
        node.op.erase()


def _define(module: ir.Module, group: Group) -> tuple[Op, list[int]]:
    """A group's function, which returns what any of its runs must, and the numbers of those."""
    first, name = group.runs[0], free_name(module, group.name)
    outputs = sorted({at for run in group.runs for at in run.outputs})
    ops = [node.op for node in first.members]
    inputs, results = [x.value for x in first.inputs], [first.made[at].value for at in outputs]
    function = outlining.outline(module, name, ops, inputs, results)
    function.attributes["sym_visibility"] = ir.StringAttr.get("private")
    function.attributes[MARK] = ir.StringAttr.get(group.name)
    function.location = locations.with_path(function.location, group.name)
    _move_paths(walk(entry_of(function)), first.path, group.name)
    return function, outputs


def _move_paths(ops: Iterable[Op], old: str, new: str) -> None:
    moved = locations.cached(lambda location: locations.mover(location, old)(new))
    for op in ops:
        op.location = moved(op.location)


def erase_unused_glue(block: ir.Block) -> None:
    """Outlining leaves behind the constants, lists and sizes that only the layers needed."""
    for op in reversed([view.operation for view in block.operations]):
        is_constant = op.name == "torch.vtensor.literal" and len(op.attributes) == 1
        if (is_constant or outlining.is_glue(op)) and not any(map(is_used, op.results)):
            op.erase()


def inline(module: ir.Module) -> None:
    """Puts each layer's ops in the place of its calls."""
    if not (layers := layers_of(module)):
        return
    calls: dict[str, list[Op]] = {name: [] for name in layers}
    callees: dict[str, set[str]] = {name: set() for name in layers}
    for call in ops_by_name(module)["func.call"]:
        if (name := callee_of(call)) in layers:
            calls[name].append(call)
            callees.get(symbol_name(function_of(call)), set()).add(name)
    # A layer is copied only once it calls no other.
    for name in graphlib.TopologicalSorter(callees).static_order():
        _inline_calls(layers[name], calls[name])
    for layer in layers.values():
        layer.erase()


def _inline_calls(layer: Op, calls: Sequence[Op]) -> None:
    """For each call, the layer's own ops get that call's paths, and are then copied."""
    start = layer.attributes[MARK].value
    by_location: dict[ir.Attribute, list[Op]] = {}
    for op in walk(entry_of(layer)):
        by_location.setdefault(op.location.attr, []).append(op)
        for block in (block for region in op.regions for block in region.blocks):
            for argument in block.arguments:
                argument.set_location(locations.with_path(op.location, ""))
    movers = [(locations.mover(ops[0].location, start), ops) for ops in by_location.values()]
    for call in calls:
        path = locations.origin_of(call.location).path
        for move, ops in movers:
            location = move(path)
            for op in ops:
                op.location = location
        twin = layer.clone(ir.InsertionPoint(layer)).operation
        entry = entry_of(twin)
        _redirect(entry.arguments, call.operands)
        *body, end = entry.operations
        for view in body:
            view.move_before(call)
        _redirect(call.results, end.operands)
        call.erase()
        twin.erase()


def _redirect(old: Iterable[Value], new: Iterable[Value]) -> None:
    for value, replacement in zip(old, new, strict=True):
        value.replace_all_uses_with(replacement)


def flattened(module: ir.Module) -> ir.Module:
    """The module itself if it has no layers, and otherwise a copy in which they are inlined."""
    if not layers_of(module):
        return module
    module = editing.copy(module)
    with module.context, ir.Location.unknown():
        inline(module)
    return module
