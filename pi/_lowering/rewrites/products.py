"""Matrix products and other contractions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pi._base import dtypes, errors
from pi._base.symbolic import same
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.linear_algebra.contraction import Term, contract
from pi._functions.linear_algebra.products import scaled_sum
from pi._infer import equations
from pi._lowering.table import LINALG, TARGETS, Site, rewrite


def _widened(x: Tensor) -> Tensor:
    return x.to(dtypes.widened(x.dtype))


@rewrite("aten.mm", "aten.bmm", "aten.matmul", "aten.mv", "aten.dot")
def empty_contraction(site: Site, self: Tensor, _: Tensor) -> Tensor | None:
    """Conversions refuse or crash on a sum of no products."""
    if not same(self.shape[-1], 0):
        return None
    return aten.zeros(site.result.shape, dtype=site.result.dtype)


@rewrite("aten.mm", "aten.bmm")
def product_of_bytes(site: Site, self: Tensor, other: Tensor) -> Tensor | None:
    """The conversion crashes as it narrows the sums to 8 bits."""
    if site.result.dtype not in (dtypes.uint8, dtypes.int8):
        return None
    return aten.to.dtype(site.again(self.int(), other.int()), self.dtype)


@rewrite("aten.matmul", targets=[LINALG])
def matmul_without_broadcasting(site: Site, self: Tensor, other: Tensor) -> Tensor:
    """It copies a weight for each matrix of a batch, and refuses a batch beside a vector."""
    left = [*range(2 - self.ndim, 0), "row", "inner"][-self.ndim :]
    right = [*range(2 - other.ndim, 0), "inner", "column"][: other.ndim]
    labels = [*range(2 - max(self.ndim, other.ndim), 0), "row", "column"]
    output = [label for label in labels if label in left or label in right]
    return contract([Term(self, left), Term(other, right)], output)


@rewrite("aten.outer")
def outer_by_broadcasting(site: Site, self: Tensor, vec2: Tensor) -> Tensor:
    """The conversion crashes on complex numbers."""
    return self.unsqueeze(1) * vec2


@rewrite("aten.linear", targets=TARGETS)
def linear_with_any_bias(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor | None:
    """The decomposition takes only a vector as bias, and only beside a matrix."""
    if bias is None or (bias.ndim, weight.ndim) == (1, 2):
        return None
    return aten.linear(input, weight) + bias


@rewrite("aten.addmm", "aten.baddbmm", "aten.addbmm", targets=TARGETS)
def product_and_sum(
    site: Site, self: Tensor, a: Tensor, b: Tensor, beta: Any, alpha: Any
) -> Tensor:
    """The decompositions let NaNs through a `beta` of 0, round twice, and refuse integers."""
    multiply: Callable[..., Tensor] = aten.mm if a.ndim == 2 else aten.bmm
    product = multiply(_widened(a), _widened(b))
    if site.name == "aten.addbmm":
        product = product.sum(0, dtype=product.dtype)
    return scaled_sum(_widened(self), product, beta, alpha).to(site.result.dtype)


@rewrite("aten.einsum", targets=TARGETS)
def einsum_as_products(site: Site, equation: str, operands: tuple[Tensor, ...], _: Any) -> Tensor:
    """The decomposition mistakes or refuses broadcasting, traces and most ellipses."""
    inputs, output = equations.parse(equation, [x.ndim for x in operands])
    tensors = [x.to(site.result.dtype) for x in operands]
    return contract([Term(*pair) for pair in zip(tensors, inputs, strict=True)], output)


@rewrite("aten.bilinear", targets=TARGETS)
def bilinear_as_products(
    site: Site, input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """The decomposition multiplies everything out, and rounds each term before it sums."""
    product = aten.einsum("...i,oij,...j->...o", [input1, weight, input2])
    return product if bias is None else product + bias


@rewrite("aten.linalg_cross", targets=TARGETS)
def complex_cross(site: Site, self: Tensor, other: Tensor, dim: int) -> Tensor | None:
    """What it decomposes into does not lower for complex numbers."""
    if not self.dtype.is_complex:
        return None
    (a, b, c), (x, y, z) = ([v.narrow(dim, at, 1) for at in range(3)] for v in (self, other))
    return aten.cat([b * z - c * y, c * x - a * z, a * y - b * x], dim)


@rewrite("aten._scaled_mm", targets=[LINALG])
def scaled_product(site: Site, self: Tensor, mat2: Tensor, *options: Any) -> Tensor:
    """There is no conversion."""
    scale_a, scale_b, bias, scale_result, *_ = options
    if not scale_a.dtype is scale_b.dtype is dtypes.float32:
        raise errors.UnsupportedError("aten._scaled_mm: block-wise scales cannot be lowered")
    scale_a, scale_b = (x if x.ndim == 2 else x.reshape(()) for x in (scale_a, scale_b))
    product = aten.mm(self.float() * scale_a, mat2.float() * scale_b)
    if bias is not None:
        product = product + bias.float().flatten()
    if scale_result is not None and site.result.dtype.itemsize == 1:
        product = product / scale_result.reshape(())
    return product.to(site.result.dtype)
