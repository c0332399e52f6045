"""Finds an op's rule, runs it, and lays out its results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pi._base import devices, dtypes, errors, symbolic
from pi._infer.branching import Check, explore, explore_for_any_trace
from pi._infer.meta import Copied, TensorMeta, tensor
from pi._infer.promotion import Promotion
from pi._infer.registry import RULES, Results
from pi._schema import OpSchema, Result
from pi._schema.tables import load_rules

load_rules("pi._infer.rules")

# How each elementwise op promotes its operands, which lowering must do for torch-mlir.
PROMOTIONS = {
    name: promotion
    for name, rule in RULES.items()
    if isinstance(promotion := rule.constants.get("promotion"), Promotion)
}

_FIXED_TYPES = {
    "Int": "int",
    "Float": "float",
    "Bool": "bool",
    "String": "str",
    "Device": "Device",
    "NoneType": "none",
    "Number": "number",
    "LinearParams": "LinearParams",
}
_CODES: dict[str, Mapping[int, object]] = {
    "ScalarType": {code: kind for code, kind in dtypes.BY_CODE.items() if code >= 0},
    "MemoryFormat": dict(enumerate(devices.MEMORY_FORMATS)),
    "Layout": {0: devices.strided},
}


class Outcome(NamedTuple):
    """What the builder needs to make an op. `cpp_ext/inference.h` describes the flags."""

    results: tuple[Any, ...]  # A `TensorMeta` for each tensor, and the type's text for the rest.
    is_list: bool
    aliases: bool
    checks: list[Check]
    is_doubtful_copy: bool  # Whether it copies where PyTorch, for other strides, might give a view.
    is_fresh: bool  # Whether it holds for this call alone, and so is not to be cached.
    differentiable: bool


def infer(schema: OpSchema, operands: Sequence[object]) -> Outcome:
    """Takes operands as rules do, except that dtypes and the like are still codes."""
    try:
        operands = decode(schema, operands)
        general = explore_for_any_trace(lambda: _run(schema, operands))
        found, checks = general or explore(lambda: _run(schema, operands))
    except errors.Error as error:
        error.args = (f"{schema.name}: {error.args[0]}",)
        raise

    metas = [*_metas(operands)]
    is_view = "view" in schema.tags or schema.name == "aten._unsafe_view"  # Its schema hides it.
    aliases = is_view and not isinstance(found, Copied)
    is_doubtful_copy = False
    if isinstance(found, Copied):
        found, source = found.meta, metas[0]
        if found.dtype is source.dtype and (source.guessed or source.is_dynamic):
            found.may_be_doubtful = is_doubtful_copy = True
    listed = [found] if isinstance(found, (TensorMeta, str)) else found
    results = [_with_short_sizes(result) for result in listed]
    all_contiguous = all(meta.is_contiguous and not meta.guessed for meta in metas)
    if not (all_contiguous or is_view or _takes_memory_format(schema)):
        results = [
            RULES[schema.name].strides(x, metas)
            if isinstance(x, TensorMeta) and x.is_contiguous
            else x
            for x in results
        ]
    sizes = (size for meta in _metas(results) for size in meta.shape)
    return Outcome(
        results=tuple(results),
        is_list=isinstance(found, list),
        aliases=aliases,
        checks=checks,
        is_doubtful_copy=is_doubtful_copy,
        is_fresh=general is None or any(map(symbolic.depends_on_data, sizes)),
        differentiable=not schema.packet.endswith(("_like", "detach", "detach_copy"))
        and ".new_" not in schema.packet,
    )


def _takes_memory_format(schema: OpSchema) -> bool:
    return any(parameter.type.startswith("MemoryFormat") for parameter in schema.parameters)


def _with_short_sizes(result: TensorMeta | str) -> TensorMeta | str:
    if not isinstance(result, TensorMeta) or not result.is_dynamic:
        return result
    shape = [symbolic.abbreviated(size) for size in result.shape]
    if all(new is old for new, old in zip(shape, result.shape, strict=True)):
        return result
    strides = None if result.is_contiguous else result.strides
    return tensor(shape, result.dtype, strides, result.guessed)


def decode(schema: OpSchema, operands: Sequence[object]) -> list[object]:
    """Operands, with the codes of dtypes, layouts and memory formats turned back into them."""
    decoded = []
    for parameter, operand in zip(schema.parameters, operands, strict=False):
        codes = _CODES.get(parameter.type.removesuffix("?"))
        if codes is None or not isinstance(operand, int):
            decoded.append(operand)
        elif operand in codes:
            decoded.append(codes[operand])
        else:
            meant = dtypes.BY_CODE.get(operand, operand) if "Scalar" in parameter.type else operand
            raise errors.DTypeError(f"the dialect has no {parameter.name} {meant}")
    return decoded


def _metas(items: Sequence[object]) -> Iterator[TensorMeta]:
    for item in items:
        if isinstance(item, TensorMeta):
            yield item
        elif isinstance(item, tuple):
            yield from _metas(item)


def _fixed_type(result: Result) -> str:
    if result.variadic or result.constraint.kind not in _FIXED_TYPES:
        raise errors.UnsupportedError("pi has no rule for the shapes of its results")
    name = _FIXED_TYPES[result.constraint.kind]
    return f"!torch.list<{name}>" if result.constraint.list else f"!torch.{name}"


def _run(schema: OpSchema, operands: Sequence[object]) -> Results:
    if schema.name not in RULES:
        return tuple(map(_fixed_type, schema.results))
    found = RULES[schema.name].apply(schema, operands)
    # An op such as `aten.permute_copy` shares the rule of its view, but not the view's strides.
    if "view_copy" in schema.tags and isinstance(found, TensorMeta):
        return found.like()
    if "view_copy" in schema.tags and isinstance(found, list):
        return [meta.like() for meta in found]
    return found
