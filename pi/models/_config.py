"""From the fields of a `config.json` to a model's config."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pi import Tensor
from pi._base import errors
from pi.nn import functional as F

_Config = TypeVar("_Config")

_JSON_TYPES: dict[str, Any] = {
    "int": int,
    "float": (int, float),
    "bool": bool,
    "str": str,
    "dict": dict,
    "tuple": list,
    "None": type(None),
}


def activation(name: str) -> Callable[[Tensor], Tensor]:
    approximate = functools.partial(F.gelu, approximate="tanh")
    known: dict[str, Callable[[Tensor], Tensor]] = {
        "gelu": F.gelu,
        "gelu_new": approximate,
        "gelu_pytorch_tanh": approximate,
        "relu": F.relu,
        "silu": F.silu,
        "swish": F.silu,
    }
    if name not in known:
        raise errors.UnsupportedError(f"the activation {name!r} is not one of {sorted(known)}")
    return known[name]


def from_fields(
    cls: type[_Config], fields: Mapping[str, Any], fixed: Mapping[str, Any] | None = None
) -> _Config:
    """A config dataclass. Other fields are ignored, bar those whose value the model has `fixed`."""
    for name, value in (fixed or {}).items():
        if fields.get(name, value) != value:
            raise errors.UnsupportedError(f"config.json: {name}={fields[name]!r} is not supported")
    given = {}
    for field in dataclasses.fields(cls):  # type: ignore[arg-type]
        if field.name not in fields:
            continue
        value = fields[field.name]
        kinds = [kind.partition("[")[0] for kind in str(field.type).split(" | ")]
        if "int" in kinds and isinstance(value, float) and value.is_integer():
            value = int(value)
        fits = any(isinstance(value, _JSON_TYPES.get(kind, ())) for kind in kinds)
        if not fits or (isinstance(value, bool) and "bool" not in kinds):
            raise errors.CheckpointError(
                f"config.json: {field.name} must be {field.type}, but is {value!r}"
            )
        if "int" in kinds and type(value) is int and value < 1:
            raise errors.CheckpointError(f"config.json: {field.name} must be positive, not {value}")
        given[field.name] = tuple(value) if isinstance(value, list) else value
    return cls(**given)
