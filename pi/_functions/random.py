"""Random tensors. Outside a trace a generator decides them; inside one they are run-time ops."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack, overload

from pi._base import devices, dtypes, errors
from pi._base.symbolic import same
from pi._core import _C, aliasing, deferred, trace
from pi._core.generator import Generator, default_generator
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.creation.conversion import as_dtype
from pi._functions.creation.filled import empty
from pi._functions.creation.options import finish, shape_from
from pi._functions.layouts import as_contiguous
from pi._functions.types import FactoryOptions, Ints, Shape


def manual_seed(seed: int) -> Generator:
    """Seeds the tensors that are made outside a trace from now on."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seeds them from the operating system, and returns the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The latest seed."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the default generator."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Restores a state that `get_rng_state` gave."""
    default_generator.set_state(new_state)


@contextmanager
def fork_rng(devices: object = None, enabled: bool = True, **_: object) -> Iterator[None]:
    """Afterwards, the default generator is as it was."""
    cursor = default_generator._cursor
    try:
        yield
    finally:
        if enabled:
            default_generator._cursor = cursor


def rand(
    *sizes: Ints,
    size: Shape | None = None,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """A tensor of numbers that are uniform on [0, 1)."""
    shape, dtype = shape_from(sizes, size), dtype or dtypes.default()
    if generator is None:
        return finish(aten.rand(shape, dtype=dtype), options)
    return finish(aten.uniform(empty(shape, dtype=dtype), generator=generator), options)


def randn(
    *sizes: Ints,
    size: Shape | None = None,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """A tensor of numbers from the standard normal distribution."""
    shape, dtype = shape_from(sizes, size), dtype or dtypes.default()
    if generator is None:
        return finish(aten.randn(shape, dtype=dtype), options)
    return finish(aten.randn.generator(shape, generator=generator, dtype=dtype), options)


def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    memory_format: devices.memory_format | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """As `rand`, with the shape and dtype of `input`."""
    if generator is None:
        return finish(aten.rand_like(input, dtype=dtype, memory_format=memory_format), options)
    blank = aten.empty_like(input, dtype=dtype, memory_format=memory_format)
    return finish(aten.uniform(blank, generator=generator), options)


def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    memory_format: devices.memory_format | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """As `randn`, with the shape and dtype of `input`."""
    if generator is None:
        return finish(aten.randn_like(input, dtype=dtype, memory_format=memory_format), options)
    blank = aten.empty_like(input, dtype=dtype, memory_format=memory_format)
    return finish(aten.normal_functional(blank, generator=generator), options)


def _bounds_and_size(
    function: str, names: list[str], args: tuple[object, ...], options: dict[str, object]
) -> list[Any]:
    """The values of `low`, which may be left out, and of the parameters that follow it."""
    named = {name: options.pop(name) for name in ("low", *names) if name in options}
    missing = [name for name in names if name not in named]
    if len(args) == len(missing) + 1 and "low" not in named:
        missing.insert(0, "low")
    if len(args) != len(missing):
        raise errors.TypeError(f"{function} takes an optional low, then {' and '.join(names)}")
    named |= zip(missing, args, strict=True)
    return [named.get("low", 0), *(named[name] for name in names)]


class DrawOptions(FactoryOptions, total=False):
    generator: Generator | None
    dtype: dtypes.dtype | None


class DrawLikeOptions(DrawOptions, total=False):
    memory_format: devices.memory_format | None


@overload
def randint(high: int, size: Shape, **options: Unpack[DrawOptions]) -> Tensor: ...
@overload
def randint(low: int, high: int, size: Shape, **options: Unpack[DrawOptions]) -> Tensor: ...
def randint(
    *args: object,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    **options: Any,
) -> Tensor:
    """`randint(low=0, high, size)`: whole numbers that are uniform on [low, high)."""
    low, high, size = _bounds_and_size("randint", ["high", "size"], args, options)
    dtype = dtype or dtypes.int64
    if generator is None:
        return finish(aten.randint.low(low, high, size, dtype=dtype), options)
    return finish(aten.random(empty(size, dtype=dtype), low, high, generator=generator), options)


@overload
def randint_like(
    input: Tensor, high: int | Tensor, **options: Unpack[DrawLikeOptions]
) -> Tensor: ...
@overload
def randint_like(
    input: Tensor, low: int, high: int, **options: Unpack[DrawLikeOptions]
) -> Tensor: ...
def randint_like(
    input: Tensor,
    *args: object,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    memory_format: devices.memory_format | None = None,
    **options: Any,
) -> Tensor:
    """As `randint`, with the shape and dtype of `input`."""
    low, high = _bounds_and_size("randint_like", ["high"], args, options)
    blank = aten.empty_like(input, dtype=dtype, memory_format=memory_format)
    return finish(aten.random(blank, low, high, generator=generator), options)


def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """The numbers below `n` in a random order."""
    if _C.active_trace() is None and isinstance(n, int) and n >= 0:
        from pi._core.numpy_ops.random import permutation  # It loads only if it is used.

        source = generator or default_generator
        shuffled, source._cursor = permutation(source._cursor, n)
        order = deferred.from_array(shuffled)
    else:
        _, order = aten.sort(rand(n, generator=generator, dtype=dtypes.float64))
    return finish(order.to(as_dtype(dtype or dtypes.int64, "randperm")), options)


def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    size: Shape | None = None,
    *,
    generator: Generator | None = None,
    dtype: dtypes.dtype | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """Normal numbers. `size` is needed where neither `mean` nor `std` is a tensor."""
    if size is not None:
        blank = empty(size, dtype=dtype)
        return finish(aten.normal_functional(blank, mean, std, generator=generator), options)  # type: ignore[arg-type]
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if not tensors:
        raise errors.TypeError("normal: with numbers for mean and std, it needs a size")
    if not isinstance(std, Tensor):
        noise = aten.normal_functional(aten.empty_like(tensors[0]), 0.0, std, generator=generator)
    elif std.dtype.is_complex:
        raise errors.DTypeError(f"normal: std must be real, but is {std._meta}")
    else:
        shaped = aten.broadcast_tensors(tensors)[0] if len(tensors) > 1 else std
        noise = aten.mul(randn_like(shaped, generator=generator), std)
    drawn = aten.add(noise, mean).to(tensors[0].dtype).detach()
    return finish(as_contiguous(drawn, is_guess=False), options)


def bernoulli(
    input: Tensor, p: float | Tensor | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Ones with the probabilities in `input`, or with probability `p`, and zeros otherwise."""
    if p is None:
        return aten.bernoulli(input, generator=generator)
    return aten.bernoulli(input, p, generator=generator)


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Indices into each row, drawn in proportion to its weights."""
    drawn = aten.multinomial(input, num_samples, replacement, generator=generator)
    if out is None:
        return drawn
    if out.dtype is not drawn.dtype:
        raise errors.DTypeError(f"multinomial: out must be int64, but is {out._meta}")
    return (aliasing.write if same(out.shape, drawn.shape) else aliasing.rebind)(out, drawn)


def uniform_(
    self: Tensor, from_: float = 0.0, to: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fills the tensor with numbers that are uniform on [from_, to)."""
    return aliasing.write(self, aten.uniform(self, from_, to, generator=generator))


def normal_(
    self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fills the tensor with normal numbers."""
    return aliasing.write(self, aten.normal_functional(self, mean, std, generator=generator))


@overload
def random_(self: Tensor, to: int = ..., *, generator: Generator | None = None) -> Tensor: ...
@overload
def random_(
    self: Tensor, from_: int, to: int | None, *, generator: Generator | None = None
) -> Tensor: ...
def random_(self: Tensor, *bounds: Any, generator: Generator | None = None, **named: Any) -> Tensor:
    """`random_(from=0, to=None)`: fills the tensor with whole numbers below `to`."""
    if len(bounds) + len(named) == 1 and not named.keys() - {"to"}:
        bounds = (0, *bounds)
    return aliasing.write(self, aten.random(self, *bounds, **named, generator=generator))


def bernoulli_(
    self: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fills the tensor with ones, with probability `p`, and zeros."""
    return aliasing.write(self, bernoulli(self, p, generator=generator))


def exponential_(self: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fills the tensor with exponential numbers of rate `lambd`."""
    return aliasing.write(self, aten.exponential(self, lambd, generator=generator))


def cauchy_(
    self: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fills the tensor with numbers from the Cauchy distribution."""
    trace.require(sigma > 0, f"cauchy_ needs sigma > 0, but got {sigma}")
    if not self.dtype.is_floating_point:
        raise errors.DTypeError(f"cauchy_ needs a floating point tensor, not {self._meta}")
    # The long tails need the bits of a float64.
    angles = (rand_like(self, generator=generator, dtype=dtypes.float64) - 0.5) * math.pi
    return self.copy_(aten.tan(angles) * sigma + median)


def log_normal_(
    self: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Fills the tensor with numbers whose logarithms are normal."""
    trace.require(std > 0, f"log_normal_ needs std > 0, but got {std}")
    return self.copy_(aten.exp(aten.normal_functional(self, mean, std, generator=generator)))


def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fills the tensor with the numbers of trials up to a first success of probability `p`."""
    trace.require(0 < p < 1, f"geometric_ needs p in (0, 1), but got {p}")
    uniform = rand_like(self, generator=generator, dtype=dtypes.float64)
    return self.copy_(aten.floor(aten.log1p(-uniform) / math.log1p(-p)) + 1)
