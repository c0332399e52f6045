"""Padding."""

from __future__ import annotations

import functools
from typing import Any

from pi._base import dtypes, errors
from pi._base.symbolic import sym_min
from pi._infer import windows
from pi._infer.meta import TensorMeta
from pi._infer.registry import rule

_MODES = ("constant", "reflect", "replicate", "circular")


def _pairs(self: TensorMeta, pad: Any) -> list[tuple[Any, Any, Any]]:
    """(size, before, after) for each padded dim."""
    if len(pad) % 2 or len(pad) > 2 * self.rank:
        raise errors.ShapeError(
            f"the padding must be two numbers for each of the last dims of {self}, but got {pad}"
        )
    sizes = self.shape[self.rank - len(pad) // 2 :]
    return [(size, *pair) for size, pair in zip(sizes, windows.pad_pairs(pad), strict=True)]


def _padded(self: TensorMeta, pad: Any) -> TensorMeta:
    sizes = [sum(parts) for parts in _pairs(self, pad)]
    return self.like([*self.shape[: self.rank - len(sizes)], *sizes])


def _check_crop(self: TensorMeta, pad: Any) -> None:
    if any(n + sym_min(a, 0) + sym_min(b, 0) < 0 for n, a, b in _pairs(self, pad)):
        raise errors.ShapeError(f"the negative padding {pad} removes more than all of {self}")


@rule("aten.constant_pad_nd")
def constant_pad(self: TensorMeta, pad: Any, value: Any) -> TensorMeta:
    _check_crop(self, pad)
    return _padded(self, pad)


def _edge_pad(mode: str, dims: int, self: TensorMeta, pad: Any) -> TensorMeta:
    if len(pad) != 2 * dims:
        raise errors.ShapeError(f"the padding must be {2 * dims} numbers, but got {pad}")
    windows.check_image(self, dims)
    if self.dtype is dtypes.bool:
        raise errors.DTypeError(f"{mode} padding is not implemented for {self}")
    for size, before, after in _pairs(self, pad):
        if mode == "reflect" and (before >= size or after >= size):
            raise errors.ShapeError(
                f"to reflect, the padding ({before}, {after}) must be less than the size {size} "
                f"of its dim of {self}"
            )
    if all(sum(parts) < 1 for parts in _pairs(self, pad)):
        raise errors.ShapeError(f"the negative padding {pad} leaves nothing of {self}")
    return _padded(self, pad)


for _dims in 1, 2, 3:
    rule(f"aten.reflection_pad{_dims}d")(functools.partial(_edge_pad, "reflect", _dims))
    rule(f"aten.replication_pad{_dims}d")(functools.partial(_edge_pad, "replicate", _dims))


@rule("aten.pad")
def pad(self: TensorMeta, pad: Any, mode: str, value: Any) -> TensorMeta:
    pairs = _pairs(self, pad)
    if mode == "constant":
        return constant_pad(self, pad, value)
    if mode not in _MODES:
        raise errors.UnsupportedError(f"mode must be one of {_MODES}, not {mode!r}")
    if value is not None and value != 0:
        raise errors.RuntimeError(f"the mode {mode!r} takes no value")
    if not 1 <= len(pairs) <= 3 or self.rank - len(pairs) not in (1, 2):
        raise errors.UnsupportedError(
            f"the mode {mode!r} pads one to three dims, all but the first one or two: "
            f"{pad} does not suit {self}"
        )
    if mode != "circular":
        return _edge_pad(mode, len(pairs), self, pad)
    _check_crop(self, pad)
    if any(a > n + sym_min(b, 0) or b > n + sym_min(a, 0) for n, a, b in pairs):
        raise errors.ShapeError(f"the padding {pad} would wrap around {self} more than once")
    return _padded(self, pad)
