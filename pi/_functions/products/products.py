"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import functools
import string
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, overload

from pi._base import dtypes, errors
from pi._base.size import wrap_dims
from pi._base.symbolic import same
from pi._core import deferred
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.trace import require
from pi._functions.factorizations.checks import require_one_dtype
from pi._functions.layouts import contiguous_if_all_are
from pi._functions.products.contraction import Term, contract
from pi._functions.types import Number, Real
from pi._infer import equations
from pi._infer.promotion import number_dtype

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """`dot`, with the first vector conjugated."""
    return aten.dot(input.conj(), other)


def scaled_sum(input: Tensor, product: Tensor, beta: Number, alpha: Number) -> Tensor:
    """`beta * input + alpha * product`. A `beta` of 0 ignores `input`, NaNs and all."""
    if not product.dtype.is_floating_point and not product.dtype.is_complex:
        kind = bool if product.dtype is dtypes.bool else int
        beta, alpha = (kind(x) if isinstance(x, (int, float)) else x for x in (beta, alpha))
    if not same(alpha, 1):
        product = product * alpha
    return product if same(beta, 0) else product + (input if same(beta, 1) else input * beta)


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Real = 1, alpha: Real = 1) -> Tensor:
    """`beta * input + alpha * mv(mat, vec)`."""
    require(
        mat.ndim == 2 and vec.ndim == 1 and input.ndim <= 1,
        f"addmv: expected vector + matrix @ vector, not {input._meta}, {mat._meta}, {vec._meta}",
    )
    column = aten.addmm(input.unsqueeze(-1), mat, vec.unsqueeze(1), beta=beta, alpha=alpha)
    return column.squeeze(1)


def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    kind = functools.reduce(dtypes.promote, (input.dtype, vec1.dtype, vec2.dtype))
    for name, factor in (("beta", beta), ("alpha", alpha)):
        own = number_dtype(factor)
        is_too_wide = own._category > max(kind._category, dtypes.INTEGER)
        if is_too_wide or (own is dtypes.bool and kind is not dtypes.bool):
            raise errors.DTypeError(f"addr: {name} cannot be {factor!r} for a result of {kind}")
    wide = dtypes.widened(kind)
    product = aten.outer(vec1.to(wide), vec2.to(wide))
    total = scaled_sum(input.to(wide).expand(product.shape), product, beta, alpha)
    return contiguous_if_all_are(total.to(kind), input)


def _contracted_dims(a: Tensor, b: Tensor, dims: Any) -> tuple[list[int], list[int]]:
    if isinstance(dims, Tensor):
        dims = deferred.to_array(dims, "dims").tolist() if dims.numel() > 1 else int(dims)
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.ndim, b.ndim):
            raise errors.RuntimeError(
                f"tensordot: {a._meta} and {b._meta} cannot share {dims} dims"
            )
        dims = range(-dims, 0), range(dims)
    if not isinstance(dims, (tuple, list)) or len(dims) != 2 or len(dims[0]) != len(dims[1]):
        raise errors.RuntimeError("tensordot: dims must be an int, or two lists of one length")
    if dims[0] and not (a.ndim and b.ndim):
        raise errors.IndexError("tensordot: a 0-dim tensor has no dims to contract")
    return wrap_dims(dims[0], a.ndim), wrap_dims(dims[1], b.ndim)


def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] | Tensor = 2) -> Tensor:
    """Contracts the last `dims` dims of `a` with the first of `b`, or two lists of dims."""
    require_one_dtype("tensordot", a, b)
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for here, there in zip(*_contracted_dims(a, b, dims), strict=True):
        if not (same(a.shape[here], 1) or same(b.shape[there], 1)):
            message = f"tensordot: dim {here} of {a._meta} must match dim {there} of {b._meta}"
            require(a.shape[here] == b.shape[there], message)
        right[there] = here
    output = [label for label in (*left, *right) if (label in left) != (label in right)]
    return contract([Term(a, left), Term(b, right)], output).contiguous()


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Contracts the last dims of two tensors."""
    if not (input.ndim and other.ndim):
        return input * other
    message = f"inner: {input._meta} and {other._meta} must have the same last size"
    require(input.shape[-1] == other.shape[-1], message)
    return tensordot(input, other, ([-1], [-1]))


def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a copy of `other` for each element of `input`, scaled by it."""
    rank = max(input.ndim, other.ndim)
    labels = range(-2 * rank, 0)
    outer = Term(input, range(-2 * input.ndim, 0, 2)).arranged(labels)
    blocks = outer * Term(other, range(1 - 2 * other.ndim, 0, 2)).arranged(labels)
    sizes = blocks.shape
    return blocks.reshape([a * b for a, b in zip(sizes[::2], sizes[1::2], strict=True)])


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along `dim`, which defaults to the first dim of size 3."""
    if dim is None:
        dim = next((at for at, size in enumerate(input.shape) if size == 3), None)
        if dim is None:
            raise errors.ShapeError(f"cross: {input._meta} has no dimension of size 3")
    return aten.linalg_cross(input, other, dim=dim)


def _subscripts(sublist: Sequence[int | EllipsisType]) -> str:
    for number in sublist:
        if number is not ... and number not in range(len(_LETTERS)):
            raise errors.ValueError(f"einsum: a subscript must be from 0 to 51, not {number}")
    return "".join("..." if number is ... else _LETTERS[number] for number in sublist)


@overload
def einsum(equation: str, /, *operands: Tensor | Sequence[Tensor]) -> Tensor: ...
@overload
def einsum(
    operand: Tensor, /, *sublists_and_operands: Tensor | Sequence[int | EllipsisType]
) -> Tensor: ...
def einsum(*args: Any) -> Tensor:
    """Sums products as an equation says, or as a list of subscripts after each operand does."""
    if len(args) < 2:
        raise errors.ValueError("einsum: expected an equation and at least one operand")
    if isinstance(args[0], Tensor):
        equation = ",".join(map(_subscripts, args[1::2]))
        equation += f"->{_subscripts(args[-1])}" if len(args) % 2 else ""
        operands = args[:-1:2]
    else:
        equation, operands = args[0], args[1:]
        if len(operands) == 1 and isinstance(operands[0], (tuple, list)):
            operands = tuple(operands[0])
    if len(operands) == 1 and isinstance(operands[0], Tensor) and isinstance(equation, str):
        (labels,), output = equations.parse(equation, [operands[0].ndim])
        term = Term(operands[0], labels)
        if set(labels) == set(output) and same(tuple(term.sizes(labels)), term.tensor.shape):
            return term.diagonal().arranged(output)  # With nothing to sum, it is a view.
    return aten.einsum(equation, operands)


def _cheapest_product(matrices: Sequence[Tensor]) -> Tensor:
    """Brackets a chain so as to need the fewest multiplications."""
    # A dynamic size is most often a batch, so it counts as large.
    sizes = [matrices[0].shape[0], *(x.shape[1] for x in matrices)]
    sizes = [size if isinstance(size, int) else 1024 for size in sizes]

    @functools.cache
    def best(start: int, end: int) -> tuple[int, int]:
        options = (
            (best(start, cut)[0] + best(cut, end)[0] + sizes[start] * sizes[cut] * sizes[end], cut)
            for cut in range(start + 1, end)
        )
        return min(options, default=(0, start))

    def product(start: int, end: int) -> Tensor:
        if end - start == 1:
            return matrices[start]
        cut = best(start, end)[1]
        return aten.mm(product(start, cut), product(cut, end))

    return product(0, len(matrices))


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of a chain of matrices, whose first and last may be vectors."""
    require(len(tensors) >= 2, f"multi_dot: needs two or more tensors, but got {len(tensors)}")
    first, *middle, last = tensors
    chain = [
        first.unsqueeze(0) if first.ndim == 1 else first,
        *middle,
        last.unsqueeze(1) if last.ndim == 1 else last,
    ]
    for number, x in enumerate(chain):
        require(x.ndim == 2, f"multi_dot: tensor {number} must be 2-D, but got {x._meta}")
    return _cheapest_product(chain).view(first.shape[:-1] + last.shape[1:])


def chain_matmul(*matrices: Tensor) -> Tensor:
    """The product of a chain of matrices."""
    require(bool(matrices), "chain_matmul: expected one or more matrices")
    require(all(x.ndim == 2 for x in matrices), "chain_matmul: every tensor must be 2-D")
    return multi_dot(matrices) if len(matrices) > 1 else matrices[0].clone()


def matmul_operator(self: Tensor, other: Tensor) -> Tensor:
    """`matmul`, as an operator."""
    return aten.matmul(self, other) if isinstance(other, Tensor) else NotImplemented


def reflected_matmul_operator(self: Tensor, other: Tensor) -> Tensor:
    """`other @ self`."""
    return aten.matmul(other, self) if isinstance(other, Tensor) else NotImplemented
