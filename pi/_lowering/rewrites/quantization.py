"""Quantization, as arithmetic. Name an op in `keep` to leave it for a backend to fuse."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes, errors
from pi._base.size import wrap_dim
from pi._base.symbolic import sym_min
from pi._core import reader, trace
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._lowering.table import STABLEHLO, TARGETS, TOSA, Site, rewrite

_MAKERS = {
    "aten._make_per_tensor_quantized_tensor",
    "aten._make_per_channel_quantized_tensor",
    "per_tensor_affine.create",
}


def _spread(site: Site, x: Tensor, scale: Any, zero: Any, axis: Any = None) -> list[Any]:
    """A scale and a zero point, in a form that broadcasts against `x`."""

    def spread(each: Any) -> Any:
        if not isinstance(each, Tensor):
            return each or 0
        each = each.to(dtypes.widened(x.dtype) if x.is_floating_point() else dtypes.float32)
        if site.name.endswith("_group"):
            size = sym_min(site.call.operands[6], x.shape[-1])
            return each.reshape(-1, 1).expand(-1, size).reshape(x.shape)
        if "per_channel" not in site.name:
            return each.reshape(())
        return each.reshape(-1, *[1] * (x.ndim - 1 - wrap_dim(axis, x.ndim)))

    return [spread(scale), spread(zero)]


def _steps(x: Tensor, scale: Any, zero: Any) -> Tensor:
    wide = x.to(dtypes.widened(x.dtype))
    steps: Tensor = aten.round(wide * (1.0 / scale)) + zero
    return steps


def _integers(steps: Tensor, low: Any, high: Any, dtype: dtypes.dtype) -> Tensor:
    exact = steps.double() if dtype.itemsize > 2 else steps
    return aten.clamp(exact, low, high).to(dtype)


def _floats(x: Tensor, scale: Any, zero: Any, dtype: dtypes.dtype) -> Tensor:
    values: Tensor = (x.to(dtypes.widened(dtype)) - zero) * scale
    return values.to(dtype)


@rewrite("aten.quantize_per_tensor", "aten.quantize_per_channel")
def quantize(site: Site, self: Tensor, *operands: Any) -> Tensor:
    """Nothing lowers the per-channel op, and the other divides where PyTorch multiplies."""
    *parameters, dtype = operands
    steps = _steps(self, *_spread(site, self, *parameters))
    values = _integers(steps, *dtypes.limits(dtype), dtypes.STORAGE[dtype])
    if len(parameters) == 2:
        return aten._make_per_tensor_quantized_tensor(values, *parameters)
    return aten._make_per_channel_quantized_tensor(values, *parameters)


@rewrite("aten.dequantize.self", "aten.dequantize.tensor", "aten.int_repr")
def read_quantized(site: Site, self: Tensor) -> Tensor:
    """These lower only right after the op that quantizes, and then fuse into inexact kernels."""
    if self.dtype not in dtypes.QUANTIZED:
        return self.float()
    op = reader.producer(self._ir())
    while op is not None and op.name == "torch.tensor_static_info_cast":
        op = reader.producer(op.operands[0])
    call = op and reader.read(trace.current(site.name), op)
    if call and "view" in call.schema.tags and len(call.results) == 1:
        source, *rest = call.operands
        moved: Tensor = call.emit([site.again(source), *rest])
        return moved
    if not call or call.schema.name not in _MAKERS:
        raise errors.LoweringError(
            f"{site.name}: the scale of {self._meta} is lost. Between quantizing and this op, "
            "a tensor can only be viewed"
        )
    values: Tensor = call.operands[0]
    if site.name == "aten.int_repr":
        return values
    parameters = _spread(site._replace(call=call), values, *call.operands[1:])
    return _floats(values, parameters[0], parameters[1], dtypes.float32)


_UNITS = ("tensor", "channel", "channel_group")


@rewrite(*(f"quantized_decomposed.quantize_per_{unit}" for unit in _UNITS))
@rewrite(
    *(f"quantized_decomposed.dequantize_per_{unit}" for unit in _UNITS), targets=[TOSA, STABLEHLO]
)
def decomposed(site: Site, x: Tensor, scale: Any, zero: Any, *rest: Any) -> Tensor:
    """The conversions divide where PyTorch multiplies, so ties fall the other way.

    Only linalg has all six.
    """
    scale, zero = _spread(site, x, scale, zero, rest[0])
    if "dequantize" in site.name:
        return _floats(x, scale, zero, site.result.dtype)
    low, high = rest[1:3] if site.name.endswith("channel") else rest[:2]
    return _integers(_steps(x, scale, zero), low, high, site.result.dtype)


@rewrite(
    "aten.fake_quantize_per_tensor_affine",
    "aten.fake_quantize_per_tensor_affine.tensor_qparams",
    "aten.fake_quantize_per_tensor_affine_cachemask",
    "aten.fake_quantize_per_channel_affine",
    "aten.fake_quantize_per_channel_affine_cachemask",
    "aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
    targets=TARGETS,
)
def fake_quantize(site: Site, x: Tensor, scale: Any, zero: Any, *rest: Any) -> list[Tensor]:
    """The decompositions give no mask, and divide where PyTorch multiplies."""
    scale, zero = _spread(site, x, scale, zero, rest[0])
    steps, (low, high) = _steps(x, scale, zero), rest[-2:]
    values = _floats(aten.clamp(steps, low, high), scale, zero, x.dtype)
    mask = (steps >= low) & (steps <= high)
    if isinstance(rest[0], Tensor):
        is_off = rest[0].reshape(()) == 0
        values, mask = aten.where(is_off, x, values), mask | is_off
    return [values, mask][: len(site.results)]
