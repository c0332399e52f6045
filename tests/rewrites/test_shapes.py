import numpy as np

import pi
from pi._lowering import pipelines
from pi._lowering.rewrites import bits, empty, rearranging, reshaping, slicing, strided
from pi._lowering.table import LINALG, STABLEHLO, TOSA
from tests.oracle import randn
from tests.rewrites.harness import Example, check, each_of

X, M, V = randn(2, 3, 8), randn(3, 4), randn(3)
BYTES = np.array([200, 3], np.uint8)


def fourth_steps(t, x):
    return x + t.tensor([1.0, 2, 3, 4, 5, 6, 7, 8, 9])[0:9:4]


def has_no_gather(t, x):
    """Both ways give the right numbers, so this looks at the IR as well."""
    if t is pi:
        spec = t.TensorSpec(("n", 1), t.float32)
        program = t.export(lambda y: y.expand(y.shape[0], 4), (spec,))
        assert "tensor.extract " not in str(program.lower("linalg-on-tensors"))
    return x[:, None].expand(x.shape[0], 4)


def is_empty_in_stablehlo(t, x):
    """StableHLO accepts the slice either way, so this takes it on to linalg and runs it."""
    if t is pi:
        program = pi.export(lambda y: y[:-1], (pi.TensorSpec(("n",), pi.float32),)).lower(STABLEHLO)
        pipelines.run(program.module, "func.func(stablehlo-legalize-to-linalg)", LINALG)
        attributes = program.module.operation.attributes
        attributes["pi.target"] = pi.mlir.ir.StringAttr.get(LINALG, program.module.context)
        assert program.compile("reference")(V[:1]).shape == (0,)
    return x[:-3], x[2:-2]


EXAMPLES = [
    Example(reshaping.unflatten_from_the_end, lambda t, x: x.unflatten(-1, (4, 1)), (M,)),
    Example(
        reshaping.dynamic_split_dim,
        lambda t, x: t.ops.prims.split_dim(x, 2, x.shape[0]),
        (X,),
        dynamic=True,
    ),
    Example(slicing.slice_that_may_be_empty, is_empty_in_stablehlo, (V,), STABLEHLO, dynamic=True),
    Example(
        strided.dynamic_triangle,
        lambda t, x: (x.tril(1), x.triu(-1)),
        (X,),
        STABLEHLO,
        dynamic=True,
    ),
    Example(empty.empty_results, lambda t, x: x.repeat(0, 2).view(4, 0), (M,)),
    Example(bits.view_as_another_dtype, lambda t, x: x.view(t.int32), (M,)),
    Example(reshaping.copying_view, lambda t, x: t.permute_copy(x, (1, 0)), (M,)),
    Example(
        reshaping.dynamic_reshape,
        lambda t, x: x.unsqueeze(2).expand(-1, -1, 8).reshape(-1, 8),
        (M,),
        dynamic=True,
    ),
    Example(
        reshaping.view_with_a_dynamic_size,
        lambda t, x: x.view(1, x.shape[0]),
        (V,),
        TOSA,
        dynamic=True,
    ),
    Example(reshaping.squeeze_of_dynamic_dims, lambda t, x: x.squeeze(0), (M,), dynamic=True),
    Example(reshaping.dynamic_expand, has_no_gather, (V,), dynamic=True),
    Example(
        reshaping.implicit_expand, lambda t, x: t.ops.aten.expand(x, [2, 3], implicit=True), (V,)
    ),
    Example(
        reshaping.broadcast_list,
        lambda t, *xs: t.ops.aten.broadcast_tensors(xs),
        (X[:1, 0].T, BYTES),
    ),
    Example(reshaping.grid, lambda t, *xs: t.ops.aten.meshgrid(xs, indexing="xy"), (V, M[0])),
    Example(slicing.split_into_slices, lambda t, x: x.tensor_split(3, 2), (X,), dynamic=True),
    Example(slicing.unbind_into_selects, lambda t, x: x.unbind(1), (X,)),
    Example(slicing.narrow_from_the_end, lambda t, x: x.narrow(1, -2, 2), (M,)),
    Example(slicing.slice_with_long_steps, fourth_steps, (V,)),
    Example(
        slicing.slice_with_a_dynamic_step, lambda t, x: x[:, :, :: x.shape[1]], (X,), dynamic=True
    ),
    Example(
        slicing.slice_without_a_start, lambda t, x: t.ops.aten.slice(x, 1, None, 2), (M,), TOSA
    ),
    Example(
        slicing.select_scatter_from_the_end,
        lambda t, x, y: x.select_scatter(y, 1, -1),
        (M, V),
        TOSA,
    ),
    Example(slicing.scatter_of_another_dtype, lambda t, x, y: x.slice_scatter(y, 0, 1), (V, BYTES)),
    Example(
        slicing.scatter_of_all_or_nothing, lambda t, x: x.slice_scatter(x[3:], 0, 3), (V,), TOSA
    ),
    Example(
        slicing.scatter_between_plain_bounds, lambda t, x: x.slice_scatter(x[:2], 0, -2), (V,), TOSA
    ),
    Example(rearranging.join_of_mixed_dtypes, lambda t, *xs: t.cat(xs), (V, BYTES)),
    Example(rearranging.roll, lambda t, x: (x.roll(5, 1), x.roll(2)), (M,)),
    Example(
        rearranging.reordering_of_a_scalar, lambda t, x: x.flip(0).transpose(0, -1), (randn(),)
    ),
    Example(
        rearranging.repeat_each, lambda t, x: x.repeat_interleave(x.shape[0], 1), (M,), dynamic=True
    ),
    Example(
        rearranging.repeat_indices, lambda t, x: t.repeat_interleave(x), (np.array([2, 0, 3]),)
    ),
    Example(rearranging.resize, lambda t, x: t.ops.aten.resize(x, [5, 2]), (M,)),
    Example(strided.as_strided, lambda t, x: x.as_strided((2, 3), (1, 2), 3), (M,)),
    Example(
        strided.as_strided_scatter, lambda t, x, y: x.as_strided_scatter(y, [3], [4], 1), (M, V)
    ),
    Example(strided.diagonal_scatter, lambda t, x, y: x.diagonal_scatter(y, 1), (M, V)),
    Example(strided.complex_triangle, lambda t, x: x.tril(1), (M.view(np.complex64),)),
    Example(strided.diagonal, lambda t, x: x.diagonal(-1, 2, 1), (X,), STABLEHLO),
    Example(strided.diag_embed, lambda t, x: x.diag_embed(-1, 2, 0), (M,), STABLEHLO),
    Example(strided.unfold, lambda t, x: x.unfold(2, x.shape[1], 2), (X,), dynamic=True),
]


@each_of(EXAMPLES)
def test_rewrite(example):
    check(example)
