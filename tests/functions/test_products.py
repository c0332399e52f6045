import numpy as np
import pytest

import pi
from tests.oracle import assert_matches, assert_matches_deferred, assert_refused, randint, randn


def products(t, batch, matrix):
    """`batch` is [2,3,4] and `matrix` is [4,5]."""
    row, column = batch[0, 0], matrix[0]
    return [
        batch @ matrix,
        batch @ row,
        row @ batch.mT,
        row @ row,
        matrix.T @ batch.mT,
        batch[:, None] @ batch.mT,
        t.mv(matrix, column),
        t.vdot(row, batch[1, 1]),
        t.addmm(column, batch[0], matrix, beta=2, alpha=3),
        t.addmv(row, matrix, column, beta=2),
        t.addr(matrix, row, column, alpha=2),
        t.baddbmm(row, batch.mT, batch),
        t.addbmm(row, batch.mT, batch, beta=0),
        t.inner(batch, batch[0]),
        t.tensordot(batch, batch, ([0, 2], [0, 2])),
        t.kron(batch[0], column),
        t.linalg.multi_dot([row, matrix, matrix.T, batch[0].T]),
        t.nn.functional.linear(batch, matrix.T, column),
    ]


def test_products():
    assert_matches(products, randn(2, 3, 4), randn(4, 5), lower=("tosa", "stablehlo"))


def test_products_with_dynamic_sizes():
    assert_matches(products, randn(2, 3, 4), randn(4, 5), dynamic=True)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "bfloat16", "complex64"])
def test_products_of_other_dtypes(dtype):
    shapes = (2, 3, 4), (4, 5)
    if dtype == "complex64":
        operands = [randn(*shape, dtype=dtype) for shape in shapes]
    else:
        high = 3 if dtype == "bfloat16" else 200
        operands = [randint(*shape, high=high, dtype=dtype) for shape in shapes]
    assert_matches(products, *operands)


def test_a_weight_is_not_copied_for_each_of_a_batch():
    program = pi.export(pi.nn.Linear(8, 6), (pi.TensorSpec(("batch", "length", 8)),))
    lowered = str(program.lower("linalg-on-tensors"))
    assert "linalg.matmul" in lowered
    assert "x8x6x" not in lowered


@pytest.mark.parametrize("dynamic", [False, True])
def test_einsum(dynamic):
    def equations(t, x, y, square):
        return [
            t.einsum("bij,jk", x, y),
            t.einsum("...j, jK -> K...", [x, y]),
            t.einsum("bij,bkj->bik", x, x[:1]),
            t.einsum("bij,jj,jk->kb", x, square, y),
            t.einsum("bij,jk->", x, y[:1]),
            t.einsum("ii", square),
            t.einsum("ii,k->ki", square, y[0]),
            t.einsum(x, [..., 30], y, [30, 1], [1, ...]),
        ]

    assert_matches(equations, randn(2, 3, 4), randn(4, 5), randn(4, 4), dynamic=dynamic)


def test_einsum_without_a_sum_is_a_view():
    def clear_diagonal(t, x):
        t.einsum("ii->i", x).zero_()
        return x

    assert_matches(clear_diagonal, randn(3, 3))


def test_products_outside_a_trace():
    assert_matches_deferred(lambda t, x: t.cross(x @ x.T, x[:, :3]), randn(3, 4))


def test_a_mismatch_names_both_operands():
    message = r"input f32\[batch,128\] has 128 features, but weight f32\[10,256\] takes 256"
    with pytest.raises(pi.ShapeError, match=message):
        pi.export(pi.nn.Linear(256, 10), (pi.TensorSpec(("batch", 128)),))


def test_sizes_that_may_differ_are_checked_at_run_time():
    program = pi.export(pi.matmul, (pi.TensorSpec((2, "a")), pi.TensorSpec(("b", 2))))
    with pytest.raises(pi.Error, match="cannot be multiplied"):
        program.compile("reference")(np.ones((2, 3), "f"), np.ones((4, 2), "f"))


@pytest.mark.parametrize(
    "case",
    [
        lambda t, x: x @ x,
        lambda t, x: x @ x.T.double(),
        lambda t, x: x[0, 0] @ x,
        lambda t, x: (x > 0) @ (x.T > 0),
        lambda t, x: t.mm(x[None], x.T),
        lambda t, x: t.bmm(x[None], x.T.expand(2, 3, 2)),
        lambda t, x: t.addmm(x, x, x.T),
        lambda t, x: t.addr(x.long(), x[:, 0].long(), x[0].long(), alpha=0.5),
        lambda t, x: t.cross(x, x, dim=0),
        lambda t, x: t.tensordot(x, x, 1),
        lambda t, x: t.einsum("ij,ij", x),
        lambda t, x: t.einsum("ijk", x),
        lambda t, x: t.einsum("ii->i", x),
        lambda t, x: t.einsum("ij,jk", x, x),
        lambda t, x: t.einsum("ij,kj", x, x.double()),
        lambda t, x: t.einsum("ij->k", x),
        lambda t, x: t.einsum("i.j", x),
        lambda t, x: t.einsum(x, [0, 52]),
    ],
)
def test_refusals(case):
    assert_refused(case, randn(2, 3))
