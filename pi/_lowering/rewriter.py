"""Applies the table of rewrites to a module."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from torch_mlir import ir

from pi._base import errors
from pi._core import _C, locations, reader
from pi._core.ops import wrapper_of
from pi._core.tensor import Tensor
from pi._core.trace import Trace
from pi._infer.meta import TensorMeta
from pi._lowering import rewrites, table

_DEEPEST = 32
_PLUMBING = ("constant.none", "torch.tensor_static_info_cast")


@functools.cache
def load_table() -> None:
    for module in pkgutil.iter_modules(rewrites.__path__):
        importlib.import_module(f"{rewrites.__name__}.{module.name}")


def apply(
    module: ir.Module,
    target: str,
    keep: Collection[str],
    inputs: Mapping[str, Sequence[TensorMeta]],
) -> bool:
    """Rewrites every function in place, and says whether anything changed."""
    load_table()
    changed = False
    for function in module.body.operations:
        if function.operation.name == "func.func" and len(function.regions[0].blocks):
            metas = inputs.get(function.attributes["sym_name"].value, ())
            changed |= _Rewriter(module, function.regions[0].blocks[0], target, keep).run(metas)
    return changed


class _Rewriter:
    def __init__(
        self, module: ir.Module, entry: ir.Block, target: str, keep: Collection[str]
    ) -> None:
        self.trace, self.target, self.keep = Trace(module, entry), target, keep
        # Replaced ops stay until the end, as sizes may still be read from their results.
        self.replaced: list[tuple[ir.Operation, list[tuple[ir.Value, ir.Value]]]] = []
        self.candidates: dict[str, list[table.Rewrite]] = {}

    def run(self, inputs: Sequence[TensorMeta]) -> bool:
        trace = self.trace
        try:
            with trace.context, trace.active():
                for argument, meta in zip(trace.entry.arguments, inputs, strict=False):
                    trace.wrap(argument, meta)
                for op in list(reader.walk(trace.entry)):
                    self.visit(op, 0)
        finally:
            trace.close()
        for _, pairs in self.replaced:
            _redirect(pairs)
        for op, _ in self.replaced:
            for user in {use.owner.operation for result in op.results for use in result.uses}:
                user.erase()  # What unpacked its list.
            op.erase()
        return bool(self.replaced)

    def rewrites_for(self, name: str) -> list[table.Rewrite]:
        if name not in self.candidates:
            listed = [*table.REWRITES.get("*", ()), *table.REWRITES.get(name, ())]
            usable = [x for x in listed if self.target in x.targets and name not in self.keep]
            self.candidates[name] = sorted(usable, key=lambda rewrite: -rewrite.priority)
        return self.candidates[name]

    def visit(self, op: ir.Operation, depth: int) -> None:
        schema, trace = reader.schema_for(op), self.trace
        if schema is None or schema.name in _PLUMBING:
            return
        candidates = self.rewrites_for(schema.name)
        if not candidates and not any("?" in str(result.type) for result in op.results):
            return
        call = reader.read(trace, op)
        assert call is not None
        site = table.Site(call, reader.recover_metas(trace, call), self.target)
        if not candidates:
            return

        trace.aim(op.block, op)
        trace.fix_location(op.location)
        for rewrite in candidates:
            with trace.recording() as emitted:
                try:
                    made = rewrite.function(site, *call.operands)
                except errors.Error as error:
                    raise locations.blame(error, op.location) from None
            if made is not None:
                if depth == _DEEPEST:
                    raise errors.LoweringError(
                        f"{rewrite.function.__name__} rewrites its own output"
                    )
                self.replace(op, site, made, rewrite)
                for new in emitted:
                    self.visit(new, depth + 1)
                return

    def replace(
        self, op: ir.Operation, site: table.Site, made: Any, rewrite: table.Rewrite
    ) -> None:
        values = made if isinstance(made, (tuple, list)) else [made]
        pairs = []
        for old, meta, new in zip(site.call.results, site.results, values, strict=True):
            if not isinstance(new, _C.Value):
                new = self.trace.value_of(new)
            elif isinstance(new, Tensor) and new._meta.text != meta.text:
                if not _compatible(new._meta, meta):
                    raise errors.LoweringError(
                        f"{rewrite.function.__name__} turns {site.name}'s {meta} into {new._meta}"
                    )
                new = wrapper_of("torch.tensor_static_info_cast")(new, result_types=[meta])
            pairs.append((old, new._ir()))
            if isinstance(new, Tensor) and meta.is_dynamic:
                self.trace.wrap(pairs[-1][1], meta.like())
        _redirect(pairs)
        self.replaced.append((op, pairs))


def _redirect(pairs: list[tuple[ir.Value, ir.Value]]) -> None:
    for old, new in pairs:
        old.replace_all_uses_with(new)


def _compatible(a: TensorMeta, b: TensorMeta) -> bool:
    sizes = zip(a.shape, b.shape, strict=False)
    return a.dtype is b.dtype and a.rank == b.rank and not any((x == y) is False for x, y in sizes)
