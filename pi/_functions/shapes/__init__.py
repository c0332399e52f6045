"""Views, and the ops that join, repeat and rearrange tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pi._base.symbolic import IntLike
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.publishing import in_place, plain, tensor_methods
from pi._functions.shapes import axes, pieces, reshaping
from pi._functions.shapes.axes import adjoint, movedim, swapaxes
from pi._functions.shapes.diagonals import diag, diagflat
from pi._functions.shapes.joining import (
    block_diag,
    cartesian_prod,
    cat,
    column_stack,
    combinations,
    dstack,
    hstack,
    repeat_interleave,
    stack,
    vstack,
)
from pi._functions.shapes.pieces import (
    chunk,
    dsplit,
    hsplit,
    narrow,
    split,
    split_with_sizes,
    tensor_split,
    unbind,
    vsplit,
)
from pi._functions.shapes.reshaping import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_shapes,
    broadcast_tensors,
    listed,
    meshgrid,
    ravel,
    squeeze,
)

__all__ = [
    "adjoint",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block_diag",
    "broadcast_shapes",
    "broadcast_tensors",
    "broadcast_to",
    "cartesian_prod",
    "cat",
    "chunk",
    "column_stack",
    "combinations",
    "concat",
    "concatenate",
    "diag",
    "diag_embed",
    "diagflat",
    "diagonal",
    "dsplit",
    "dstack",
    "flatten",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "hstack",
    "meshgrid",
    "moveaxis",
    "movedim",
    "narrow",
    "permute",
    "ravel",
    "repeat_interleave",
    "reshape",
    "roll",
    "rot90",
    "row_stack",
    "select",
    "split",
    "split_with_sizes",
    "squeeze",
    "stack",
    "swapaxes",
    "swapdims",
    "t",
    "tensor_split",
    "tile",
    "transpose",
    "tril",
    "triu",
    "unbind",
    "unflatten",
    "unsafe_chunk",
    "unsafe_split",
    "unsqueeze",
    "view_as_complex",
    "view_as_real",
    "vsplit",
    "vstack",
]

broadcast_to = plain("broadcast_to")
diag_embed = plain("diag_embed")
diagonal = plain("diagonal")
flatten = plain("flatten")
flip = plain("flip")
fliplr = plain("fliplr")
flipud = plain("flipud")
permute = plain("permute")
reshape = plain("reshape")
roll = plain("roll")
rot90 = plain("rot90")
select = plain("select")
t = plain("t")
tile = plain("tile")
transpose = plain("transpose")
tril = plain("tril")
triu = plain("triu")
unflatten = plain("unflatten")
unsqueeze = plain("unsqueeze")
view_as_complex = plain("view_as_complex")
view_as_real = plain("view_as_real")

concat = concatenate = cat
moveaxis = movedim
row_stack = vstack
swapdims = transpose
unsafe_chunk = chunk
unsafe_split = split


@tensor_methods
class Methods:
    T = property(axes.reversed_dims)
    mT = property(axes.matrix_transpose)
    H = property(axes.hermitian)
    mH = property(adjoint)
    __iter__ = pieces.iterate

    adjoint = adjoint
    chunk = chunk
    diag = diag
    diag_embed = diag_embed
    diagflat = diagflat
    diagonal = diagonal
    dsplit = dsplit
    flatten = flatten
    fliplr = fliplr
    flipud = flipud
    hsplit = hsplit
    moveaxis = moveaxis
    movedim = movedim
    narrow = narrow
    ravel = ravel
    repeat_interleave = repeat_interleave
    roll = roll
    rot90 = rot90
    select = select
    split_with_sizes = split_with_sizes
    swapaxes = swapaxes
    swapdims = swapdims
    t = t
    tensor_split = tensor_split
    transpose = transpose
    tril = tril
    triu = triu
    unbind = unbind
    unflatten = unflatten
    unsafe_chunk = unsafe_chunk
    unsafe_split = unsafe_split
    unsqueeze = unsqueeze
    vsplit = vsplit
    expand_as = plain("expand_as")
    reshape_as = plain("reshape_as")
    unfold = plain("unfold")
    view = reshaping.view
    view_as = reshaping.view_as

    tril_ = in_place(tril)
    triu_ = in_place(triu)

    # These take their lists spread out too, as in `x.permute(1, 0)`.

    def broadcast_to(self: Any, *sizes: Any, size: Any = None) -> Tensor:
        return aten.broadcast_to(self, listed(sizes, size))

    def expand(self: Any, *sizes: Any, size: Any = None, implicit: bool = False) -> Tensor:
        return aten.expand(self, listed(sizes, size))

    def flip(self: Any, *flipped: Any, dims: Any = None) -> Tensor:
        return aten.flip(self, listed(flipped, dims))

    def permute(self: Any, *order: Any, dims: Any = None) -> Tensor:
        return aten.permute(self, listed(order, dims))

    def repeat(self: Any, *counts: Any, repeats: Any = None) -> Tensor:
        return aten.repeat(self, listed(counts, repeats))

    def reshape(self: Any, *sizes: Any, shape: Any = None) -> Tensor:
        return aten.reshape(self, listed(sizes, shape))

    def squeeze(self: Any, *dims: Any, dim: Any = None) -> Tensor:
        return reshaping.squeeze(self, listed(dims, dim))

    def tile(self: Any, *counts: Any, dims: Any = None) -> Tensor:
        return aten.tile(self, listed(counts, dims))

    def split(
        self: Any, split_size: IntLike | Sequence[IntLike], dim: int = 0
    ) -> tuple[Tensor, ...]:
        return pieces.split(self, split_size, dim)
