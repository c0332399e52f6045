"""The functions of `pi.fft`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from pi._base import dtypes, errors
from pi._base.size import wrap_dims
from pi._base.symbolic import IntLike, same
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.trace import require
from pi._functions.layouts import as_contiguous, contiguous_if_all_are
from pi._functions.reductions.dims import listed
from pi._functions.spectral.dft import real_bins, resized
from pi._functions.types import Dims, Ints

_Transform: TypeAlias = "Callable[[Tensor, IntLike | None, int, str | None], Tensor]"

_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "forward": "backward"}


def _laid_out(result: Tensor, input: Tensor, dims: Sequence[int]) -> Tensor:
    """In PyTorch's memory the transformed dims lie innermost, wherever they are in the shape."""
    rank = max(input.ndim, 1)
    are_last = min(dim % rank for dim in dims) == rank - len(dims)
    if are_last:
        return contiguous_if_all_are(result, input)
    return as_contiguous(result, is_guess=True)


def fft(input: Tensor, n: IntLike | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The discrete Fourier transform of `n` samples along `dim`."""
    return _laid_out(aten.fft_fft(input, n, dim, norm), input, [dim])


def ifft(input: Tensor, n: IntLike | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """The inverse of `fft`."""
    return _laid_out(aten.fft_ifft(input, n, dim, norm), input, [dim])


def rfft(input: Tensor, n: IntLike | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """`fft` of a real signal, without the negative frequencies, which mirror the others."""
    return _laid_out(aten.fft_rfft(input, n, dim, norm), input, [dim])


def _from_half(
    transform: _Transform, half: Tensor, n: IntLike | None, dim: int, norm: str | None
) -> Tensor:
    """The real transform of the sequence that `half` and its conjugate mirror image make up."""
    n = 2 * (half.size(dim) - 1) if n is None else n
    require(n >= 1, f"a transform needs a length of 1 or more, not {n}")
    bins = resized(half.to(dtypes.floating(half.dtype)).transpose(dim, -1), n // 2 + 1)
    doubled = aten.where(real_bins(n // 2 + 1, n), bins, bins + bins)
    signal = aten.real(transform(doubled, n, -1, norm)).transpose(dim, -1).contiguous()
    return _laid_out(signal, half, [dim])


def irfft(
    input: Tensor, n: IntLike | None = None, dim: int = -1, norm: str | None = None
) -> Tensor:
    """The inverse of `rfft`. An odd length must be given as `n`."""
    return _from_half(ifft, input, n, dim, norm)


def hfft(input: Tensor, n: IntLike | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """`fft` of a Hermitian signal, given its first half. The result is real."""
    return _from_half(fft, input, n, dim, norm)


def ihfft(
    input: Tensor, n: IntLike | None = None, dim: int = -1, norm: str | None = None
) -> Tensor:
    """The inverse of `hfft`."""
    return _laid_out(rfft(input, n, dim, _OPPOSITE_NORMS.get(norm, norm)).conj(), input, [dim])


def _lengths_by_dim(input: Tensor, s: Ints | None, dim: Dims) -> list[tuple[IntLike | None, int]]:
    given = s if s is None or isinstance(s, Sequence) else [s]
    if dim is None:
        count = input.ndim if given is None else len(given)
        require(count <= input.ndim, f"s has {count} sizes, but the input is {input._meta}")
        dim = range(input.ndim - count, input.ndim)
    dims = wrap_dims(listed(dim), input.ndim)
    lengths = [None] * len(dims) if given is None else given
    require(len(lengths) == len(dims), f"s and dim must have one length, but got {s} and {dim}")
    return [(input.size(d) if same(n, -1) else n, d) for n, d in zip(lengths, dims, strict=True)]


def over_dims(
    transform: _Transform,
    leading: _Transform,
    input: Tensor,
    s: Ints | None = None,
    dim: Dims = None,
    norm: str | None = None,
) -> Tensor:
    """The n-D form of a transform. It takes the last dim, and `leading` the others."""
    steps = [(leading, n, d) for n, d in _lengths_by_dim(input, s, dim)]
    if not steps and transform is leading:
        return input.to(dtypes.floating(input.dtype).to_complex(), copy=True)
    require(bool(steps), f"{transform.__name__}n was given no dim to transform")
    last = (transform, *steps.pop()[1:])
    result = input
    # The step that takes or gives real numbers must be on the real side.
    for step, n, d in [last, *steps] if transform in (rfft, ihfft) else [*steps, last]:
        result = step(result, n, d, norm)
    if steps and transform is ihfft:  # PyTorch transforms the leading dims apart, and last.
        return as_contiguous(result, is_guess=True)
    return _laid_out(result, input, [d for _, _, d in [*steps, last]])


def over_two_dims(
    transform: _Transform,
    leading: _Transform,
    input: Tensor,
    s: Ints | None = None,
    dim: Dims = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    """`over_dims`, by default over the last two."""
    return over_dims(transform, leading, input, s, dim, norm)


def _rolled(input: Tensor, dim: Dims, rounding: int) -> Tensor:
    dims = list(range(input.ndim)) if dim is None else listed(dim)
    return input.roll([(input.size(d) + rounding) // 2 for d in dims], dims)


def fftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """Moves the zero frequency to the middle."""
    return _rolled(input, dim, 0)


def ifftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _rolled(input, dim, 1)


def frequencies(
    transform: str,
    n: IntLike,
    d: float = 1.0,
    *,
    dtype: dtypes.dtype | None = None,
    layout: object = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """`fftfreq` or `rfftfreq`."""
    kind = dtype or dtypes.default()
    if kind._category < dtypes.FLOATING:
        raise errors.DTypeError(f"frequencies need a floating point or complex dtype, not {kind}")
    bins = aten.arange(n // 2 + 1 if transform == "rfft" else n)
    if transform == "fft":  # The second half are the negative frequencies.
        bins = aten.where(bins * 2 < n, bins, bins - n)
    return (bins.to(kind) / (n * d)).requires_grad_(requires_grad)
