"""NumPy's version of the ops that constructors commonly run, which spares a compilation.

An entry takes the result's meta and the op's operands, with arrays for tensors. Its result is then
cast and broadcast to that meta. It returns None to leave a call to the reference backend.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pi._base import dtypes
from pi._infer.meta import TensorMeta
from pi._schema import OpSchema

_Entry = Callable[..., Any]


def _working(out: TensorMeta) -> np.dtype[Any]:
    return dtypes.to_numpy(dtypes.widened(out.dtype))


def _elementwise(function: Callable[..., Any]) -> _Entry:
    return lambda out, *operands: function(*(np.asarray(x).astype(_working(out)) for x in operands))


def _take(x: Any, dim: int, index: Any) -> Any:
    return x[(slice(None),) * (dim % x.ndim) + (index,)]


def _put(out: TensorMeta, x: Any, source: Any, dim: int, index: Any) -> Any:
    result = np.array(x)
    result[(slice(None),) * (dim % x.ndim) + (index,)] = source
    return result


def _checked(entry: _Entry) -> _Entry:
    """Leaves indices that do not fit to the reference backend, which reports it."""

    def guarded(*operands: Any) -> Any:
        try:
            return entry(*operands)
        except (IndexError, ValueError):
            return None

    return guarded


def _key(indices: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(
        slice(None) if x is None else x.astype(bool) if x.dtype == np.uint8 else x for x in indices
    )


def _index_put(out: TensorMeta, x: Any, indices: Sequence[Any], values: Any, add: bool) -> Any:
    result = np.array(x)
    if add:
        np.add.at(result, _key(indices), values)
    else:
        result[_key(indices)] = values
    return result


def _index_select(out: TensorMeta, x: Any, dim: int, index: Any) -> Any:
    return np.take(x, index, dim).reshape(out.shape) if x.ndim and (index >= 0).all() else None


def _arange(out: TensorMeta, start: Any, end: Any, step: Any = 1, *_: Any) -> Any:
    return start + np.arange(out.shape[0]) * step


def _each(names: str, entry: _Entry) -> dict[str, _Entry]:
    return {f"aten.{name}": entry for name in names.split()}


_EXACT: dict[str, _Entry] = {
    **_each("empty.memory_format empty_like empty_strided new_empty", lambda *_: 0),
    **_each("zeros zeros_like new_zeros zero", lambda *_: 0),
    **_each("ones ones_like new_ones", lambda *_: 1),
    **_each("full full_like fill.Scalar fill.Tensor copy", lambda out, _, value, *rest: value),
    "aten.new_full": lambda out, self, size, value, *_: value,
    "aten.eye": lambda out, *_: np.eye(*out.shape),
    "aten.eye.m": lambda out, *_: np.eye(*out.shape),
    "aten.arange": lambda out, end, *_: _arange(out, 0, end),
    "aten.arange.start": lambda out, start, end, *_: _arange(out, start, end),
    "aten.arange.start_step": _arange,
    **_each(
        "scalar_tensor alias detach clone contiguous expand expand_as broadcast_to to.dtype "
        "to.other to.dtype_layout to.device _to_copy type_as",
        lambda out, self, *_: self,
    ),
    **_each(
        "view reshape reshape_as flatten.using_ints unflatten.int squeeze squeeze.dim unsqueeze",
        lambda out, self, *_: self.reshape(out.shape),
    ),
    **_each("t numpy_T", lambda out, self: self.T),
    "aten.transpose.int": lambda out, self, a, b: self.swapaxes(a, b) if self.ndim else self,
    "aten.permute": lambda out, self, dims: self.transpose(dims),
    "aten.select.int": lambda out, self, dim, index: _take(self, dim, index),
    "aten.slice.Tensor": lambda out, self, dim, *bounds: _take(self, dim, slice(*bounds)),
    "aten.select_scatter": _put,
    "aten.slice_scatter": lambda out, x, src, dim, *bounds: _put(out, x, src, dim, slice(*bounds)),
    "aten.index.Tensor": _checked(lambda out, self, indices: self[_key(indices)]),
    "aten.nonzero": lambda out, self: np.argwhere(self),
    "aten.masked_select": lambda out, *pair: np.extract(*reversed(np.broadcast_arrays(*pair))),
    "aten.index_put": _checked(_index_put),
    "aten.index_select": _checked(_index_select),
    "aten.embedding": _checked(lambda out, weight, index, *_: _index_select(out, weight, 0, index)),
    "aten.tril": lambda out, self, diagonal: np.tril(self, diagonal),
    "aten.triu": lambda out, self, diagonal: np.triu(self, diagonal),
    **_each("add.Tensor add.Scalar", _elementwise(lambda a, b, alpha: a + alpha * b)),
    **_each("sub.Tensor sub.Scalar", _elementwise(lambda a, b, alpha: a - alpha * b)),
    **_each("mul.Tensor mul.Scalar", _elementwise(np.multiply)),
    **_each("div.Tensor div.Scalar", _elementwise(np.divide)),
}


def _uniform(out: TensorMeta, random: np.random.Generator, low: float, high: float) -> Any:
    values = random.random(out.shape, _working(out))
    return low + values * (high - low)


def _normal(out: TensorMeta, random: np.random.Generator, mean: float, std: float) -> Any:
    return mean + random.standard_normal(out.shape, _working(out)) * std


# These also take a seeded generator, after the meta.
_RANDOM: dict[str, _Entry] = {
    **_each("rand rand_like", lambda out, random, *_: _uniform(out, random, 0, 1)),
    **_each("randn randn.generator randn_like", lambda out, random, *_: _normal(out, random, 0, 1)),
    "aten.uniform": lambda out, random, self, low, high, _: _uniform(out, random, low, high),
    "aten.normal_functional": lambda out, random, self, mean, std, _: _normal(
        out, random, mean, std
    ),
    "aten.randint": lambda out, random, high, *_: random.integers(high, size=out.shape),
    "aten.randint.low": lambda out, random, low, high, *_: random.integers(low, high, out.shape),
}


def run(
    schema: OpSchema,
    operands: Sequence[Any],
    metas: Sequence[TensorMeta],
    seed: tuple[int, int] | None,
) -> Sequence[Any] | None:
    found = None
    if schema.name in _EXACT:
        found = _EXACT[schema.name](metas[0], *operands)
    elif schema.name in _RANDOM:
        found = _RANDOM[schema.name](metas[0], np.random.default_rng(seed), *operands)
    return None if found is None else [found]
