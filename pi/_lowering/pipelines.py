"""Runs torch-mlir's pipelines on a copy of a module."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from torch_mlir import ir
from torch_mlir._mlir_libs import _torchMlir  # noqa: F401  Importing it registers the passes.
from torch_mlir.passmanager import PassManager

from pi._base import errors
from pi._core import locations, reader
from pi._infer.meta import TensorMeta
from pi._lowering import custom_ops, reproducers, rewriter
from pi._lowering.hoisting import globals_hoisted
from pi._lowering.table import BACKENDS, LINALG, TARGETS, TORCH
from pi._schema import packets

_STAGE = "pi.target"
# Decompositions emit ops that need rewrites, and rewrites emit ops that need decompositions.
_MOST_ROUNDS = 8
_OPERAND_OPS = r"torch\.(constant\.|vtensor\.literal|prim\.ListConstruct)"


def lower(
    module: ir.Module,
    target: str,
    keep: Iterable[str] = (),
    inputs: Mapping[str, Sequence[TensorMeta]] | None = None,
) -> ir.Module:
    """A new module for `target`. `inputs` names the dynamic sizes of each function's arguments."""
    check_target(module, target)
    kept = op_names([keep] if isinstance(keep, str) else keep)
    module = copy(module)
    if stage_of(module) not in BACKENDS:
        lower_in_place(module, target, kept, inputs or {})
    return module


def check_target(module: ir.Module, target: str) -> None:
    if target not in TARGETS:
        raise errors.ValueError(f"target must be one of {TARGETS}, not {target!r}")
    if (stage := stage_of(module)) in BACKENDS and stage != target:
        raise errors.LoweringError(f"a program lowered to {stage} cannot go back to {target}")


def lower_in_place(
    module: ir.Module, target: str, keep: Sequence[str], inputs: Mapping[str, Sequence[TensorMeta]]
) -> None:
    # Ops that are made ahead of their dialect crash passes, and the runtimes make many kinds.
    module.context.load_all_available_dialects()
    # Passes trust their input, which users can reach through `Program.module`.
    run(module, "", target)
    if target != TORCH:
        custom_ops.inline_bodies(module, target)
        _inline_groups(module, target)
    rewriter.apply(module, target, keep, inputs)
    with custom_ops.pipeline_options(module, keep) as options:
        for _ in range(_MOST_ROUNDS):
            run(module, f"torchdynamo-export-to-torch-backend-pipeline{options}", target)
            if not rewriter.apply(module, target, keep, inputs):
                break
    if target != TORCH:
        _convert(module, target)
    module.operation.attributes[_STAGE] = ir.StringAttr.get(target, module.context)


def _inline_groups(module: ir.Module, target: str) -> None:
    """The conversions refuse calls, so a partitioned program becomes whole again."""
    if groups := [op for op in module.body.operations if "no_inline" in op.attributes]:
        for group in groups:
            del group.attributes["no_inline"]
        run(module, "inline{default-pipeline=}", target)


def _convert(module: ir.Module, target: str) -> None:
    """Runs the target's pipeline, making room for what its final check does not expect."""
    pipeline = f"torch-backend-to-{target}-backend-pipeline"
    if target != LINALG:
        # These dialects cannot fail at run time. The signature still has the checks on inputs.
        for op in [op for op in reader.walk(module.body) if op.name == "torch.runtime.assert"]:
            op.erase()
        _erase_unused(module)
        with globals_hoisted(module):
            run(module, pipeline, target)
    elif any(op.name == "torch.prim.If" for op in reader.walk(module.body)):
        # A branch that only picks a tensor becomes an `arith.select`, which the check refuses.
        passes = str(PassManager.parse(f"builtin.module({pipeline})", module.context))
        *early, check = passes.removeprefix("builtin.module(").removesuffix(")").split(",")
        run(module, ",".join([*early, "func.func(convert-elementwise-to-linalg)", check]), target)
    else:
        run(module, pipeline, target)


def _erase_unused(module: ir.Module) -> None:
    """Passes keep some unused ops, such as sizes and empty tensors, and then refuse them."""
    for op in reversed([*reader.walk(module.body)]):
        schema = reader.schema_for(op)
        is_pure = schema is not None and not any(p.written for p in schema.parameters)
        if is_pure and op.results and not any([*result.uses] for result in op.results):
            op.erase()


def stage_of(module: ir.Module) -> str | None:
    """The target that a module has been lowered to."""
    attributes = module.operation.attributes
    return attributes[_STAGE].value if _STAGE in attributes else None


def op_names(names: Iterable[str]) -> list[str]:
    """Each name is an overload, or stands for all of an op's overloads."""
    found: list[str] = []
    for given in names:
        name = given.removeprefix("torch.").replace("::", ".")
        overloads = packets().get(".".join(name.split(".")[:2]), ())
        if name not in packets() and name.removesuffix(".default") not in overloads:
            raise errors.ValueError(f"{given!r} is not an op of the dialect, such as 'aten.gelu'")
        found += overloads if name in packets() else [name.removesuffix(".default")]
    return found


def copy(module: ir.Module) -> ir.Module:
    """A module with the same ops, which shares the weights' data."""
    made = ir.Module.create(module.operation.location)
    for name in module.operation.attributes:
        made.operation.attributes[name] = module.operation.attributes[name]
    for op in module.body.operations:
        op.operation.clone(ir.InsertionPoint(made.body))
    return made


def run(module: ir.Module, pipeline: str, target: str) -> None:
    try:
        with reproducers.step(module, reproducers.passes_command(pipeline)):
            if pipeline:
                manager = PassManager.parse(f"builtin.module({pipeline})", module.context)
                manager.run(module.operation)
            else:
                module.operation.verify()
    except ir.MLIRError as cause:
        summary = f"cannot lower to {target}"
        raise _leftover(summary, cause, module) or refusal(summary, cause) from None


def _leftover(summary: str, cause: ir.MLIRError, module: ir.Module) -> errors.LoweringError | None:
    """Where an op stays unconverted, MLIR blames the first of the constants that it keeps alive."""
    message = cause.error_diagnostics[0].message if cause.error_diagnostics else ""
    if re.match(f"failed to legalize operation '{_OPERAND_OPS}", message):
        for op in reader.walk(module.body):
            if op.name.startswith("torch.") and not re.match(_OPERAND_OPS, op.name):
                error = errors.LoweringError(f"{summary}: failed to legalize operation '{op.name}'")
                return locations.blame(error, op.location)
    return None


def refusal(summary: str, cause: ir.MLIRError) -> errors.LoweringError:
    """MLIR's first complaint, at the line and in the module that made the op."""
    if not cause.error_diagnostics:
        return errors.LoweringError(f"{summary}: {cause.message}")
    first = cause.error_diagnostics[0]
    reason = first.message.partition("\n")[0][:600]
    notes = " ".join(note.message[:200] for note in first.notes)
    if (op := re.search(r'see current operation: [^"]*"([\w.]+)"', notes)) and op[1] not in reason:
        reason += f" ({op[1]})"
    return locations.blame(errors.LoweringError(f"{summary}: {reason}"), first.location)


def load_target_dialects(context: ir.Context) -> None:
    """Some dialects are in no registry, and load only when a pass that needs them runs."""
    context.load_all_available_dialects()
    empty = ir.Module.create(ir.Location.unknown(context))
    run(empty, "func.func(convert-torch-to-tmtensor,convert-torch-to-stablehlo)", "any target")
