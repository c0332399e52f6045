"""Fourier transforms."""

from __future__ import annotations

import functools
from typing import Any

from pi._base import dtypes, errors
from pi._base.size import wrap_dim
from pi._infer.meta import TensorMeta, tensor
from pi._infer.registry import rule


def _spectrum_dtype(kind: dtypes.dtype) -> dtypes.dtype:
    kind = dtypes.floating(kind).to_real()
    if kind.itemsize < 4:
        raise errors.DTypeError(f"Fourier transforms do not take {kind}: convert with .float()")
    return kind.to_complex()


def _transform(self: TensorMeta, n: Any, dim: int, norm: str | None, onesided: bool) -> TensorMeta:
    kind = _spectrum_dtype(self.dtype)
    if not self.rank:
        raise errors.IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    shape, dim = list(self.shape), wrap_dim(dim, self.rank)
    n = shape[dim] if n is None else n
    if n < 1:
        raise errors.ShapeError(f"Invalid number of data points ({n}) specified")
    if norm not in (None, "backward", "forward", "ortho"):
        raise errors.RuntimeError(f"norm must be 'backward', 'forward' or 'ortho', not {norm!r}")
    shape[dim] = n // 2 + 1 if onesided else n
    return tensor(shape, kind)


@rule("aten.fft_fft", "aten.fft_ifft")
def fft(self: TensorMeta, n: Any, dim: int, norm: str | None) -> TensorMeta:
    return _transform(self, n, dim, norm, onesided=False)


@rule("aten.fft_rfft")
def rfft(self: TensorMeta, n: Any, dim: int, norm: str | None) -> TensorMeta:
    if self.dtype.is_complex:
        raise errors.DTypeError(f"expected a real input, but got {self}")
    return _transform(self, n, dim, norm, onesided=True)


def frame_sizes(n_fft: int, hop: Any, width: Any, window: TensorMeta | None) -> tuple[Any, Any]:
    """The step between frames and the window's length, with their defaults filled in."""
    hop, width = n_fft // 4 if hop is None else hop, n_fft if width is None else width
    if hop <= 0 or not 0 < width <= n_fft:
        raise errors.RuntimeError(
            "expected hop_length > 0 and 0 < win_length <= n_fft, "
            f"but got {hop}, {width} and {n_fft}"
        )
    if window is not None and (window.rank != 1 or window.shape[0] != width):
        raise errors.ShapeError(f"expected a window of win_length={width}, but got {window}")
    return hop, width


@rule("aten.stft.center")
def centered_stft(
    self: TensorMeta, n_fft: int, hop: Any, width: Any, window: TensorMeta | None, *options: Any
) -> TensorMeta:
    center, pad_mode, _, onesided, return_complex, align_to_window = options
    if self.rank not in (1, 2) or not self.differentiable:
        raise errors.ShapeError(
            f"expected a 1-D or 2-D floating point or complex input, not {self}"
        )
    hop, width = frame_sizes(n_fft, hop, width, window)
    kind = functools.reduce(dtypes.promote, (x.dtype for x in (self, window) if x is not None))
    if return_complex is None and not kind.is_complex:
        raise errors.RuntimeError("a real input needs return_complex to be given")
    if onesided and kind.is_complex:
        raise errors.RuntimeError("a complex input or window has no onesided transform")
    if center and align_to_window is not None:
        raise errors.RuntimeError("align_to_window can be given only when center is False")
    length, margin = self.shape[-1], n_fft // 2 if center else 0
    if center:
        reach = {"reflect": margin + 1, "circular": margin, "replicate": 1, "constant": 0}
        if pad_mode not in reach:
            raise errors.UnsupportedError(f"unrecognised padding mode {pad_mode!r}")
        if length < reach[pad_mode]:
            raise errors.ShapeError(f"{self} is too short for {pad_mode} padding of {margin}")
    if length + 2 * margin < n_fft:
        raise errors.ShapeError(f"{self} is shorter than n_fft={n_fft}")
    frames = 1 + (length + 2 * margin - (width if align_to_window else n_fft)) // hop
    bins = n_fft if kind.is_complex or onesided is False else n_fft // 2 + 1
    shape, kind = [*self.shape[:-1], bins, frames], _spectrum_dtype(kind)
    return tensor([*shape, 2], kind.to_real()) if return_complex is False else tensor(shape, kind)


@rule("aten.stft")
def stft(*operands: Any) -> TensorMeta:
    return centered_stft(*operands[:5], False, "constant", *operands[5:])
