"""A tensor's storage, which is that of the root of its chain of views."""

from __future__ import annotations

from pi._base import errors
from pi._base.symbolic import IntLike
from pi._core import storage
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._infer import layout


def storage_offset(self: Tensor) -> IntLike:
    """How many elements of its storage lie ahead of the tensor's first."""
    offset = storage.byte_offset(self._cell)
    if offset is None:
        raise errors.UnsupportedError("the storage offset of a view that starts at a tensor")
    return offset // self.dtype.itemsize


def whole_storage(tensor: Tensor) -> Tensor:
    """A contiguous view of the whole storage, in the tensor's dtype."""
    cell = tensor._cell
    whole = tensor if cell.root is None else Tensor._of(cell.root, tensor._requires_grad)
    if not whole._meta.is_contiguous:
        whole = aten.permute(whole, layout.order_of(whole._meta))
    if whole.dtype.is_complex and not tensor.dtype.is_complex:
        whole = aten.view_as_real(whole)
    if whole.dtype is not tensor.dtype:
        whole = aten.view.dtype(aten.flatten(whole), tensor.dtype)
    return whole
