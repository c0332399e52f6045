"""Running totals along a dim."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pi._base import dtypes, errors
from pi._base.size import wrap_dim
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.control_flow import while_loop
from pi._functions.layouts import as_contiguous
from pi._functions.reductions.dims import along, positions
from pi._functions.types import ValuesAndIndices, returned_by


def running(combine: Callable[..., Sequence[Tensor]], dim: int, *parts: Tensor) -> list[Tensor]:
    """Scans with an associative `combine(*earlier, *later)`, doubling its reach at each step."""
    size, rank = parts[0].shape[dim], parts[0].ndim
    index = aten.arange(size)

    def double(reach: int, *totals: Tensor) -> tuple[int | Tensor, ...]:
        source, reaches = (index - reach).clamp_min(0), along(index >= reach, dim, rank)
        combined = combine(*(aten.index_select(total, dim, source) for total in totals), *totals)
        pairs = zip(combined, totals, strict=True)
        return 2 * reach, *(aten.where(reaches, new, old) for new, old in pairs)

    state: tuple[Any, ...] = (1, *parts)
    if isinstance(size, int):
        while state[0] < size:
            state = double(*state)
    else:
        state = while_loop(lambda reach, *_: reach < size, double, state)
    return list(state[1:])


def _running_extremum(
    name: str, beats: Callable[..., Tensor], input: Tensor, dim: int
) -> ValuesAndIndices:
    def combine(best: Tensor, where: Tensor, value: Tensor, index: Tensor) -> list[Tensor]:
        wins = beats(value, best) | aten.isnan(value)
        return [aten.where(wins, value, best), aten.where(wins, index, where)]

    dim = wrap_dim(dim, input.ndim)
    if input.dtype.is_complex:
        raise errors.DTypeError(f"{name}: complex numbers have no order, but got {input._meta}")
    results = returned_by(name, ValuesAndIndices)
    index = aten.zeros_like(input, dtype=dtypes.int64)
    if not input.ndim:
        return results(aten.clone(input), index)
    _, index = running(combine, dim, input.detach(), index + positions(input, dim))
    return results(aten.gather(input, dim, index), as_contiguous(index, is_guess=False))


def cummax(input: Tensor, dim: int) -> ValuesAndIndices:
    """(values, indices) of the running maximum. Of equal elements, the last counts."""
    return _running_extremum("cummax", aten.ge, input, dim)


def cummin(input: Tensor, dim: int) -> ValuesAndIndices:
    """(values, indices) of the running minimum. Of equal elements, the last counts."""
    return _running_extremum("cummin", aten.le, input, dim)
