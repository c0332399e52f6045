import numpy as np

from pi._lowering.rewrites import embedding, indexing, masks
from pi._lowering.table import STABLEHLO
from tests.oracle import randint, randn
from tests.rewrites.harness import Example, check, each_of

X, ROWS = randn(3, 4), randn(2, 4)
MASK = X > 0
INDEX = np.array([[0, 2, 0, 1], [0, 1, 2, 1]])
WORDS, OFFSETS = np.array([1, 2, 0, 2, 1]), np.array([0, 2, 2])


def written(x, key, value):
    x[key] = value
    return x


EXAMPLES = [
    Example(masks.nonzero, lambda t, x: x.nonzero(), (randn(),)),
    Example(masks.nonzero_static, lambda t, x: x.nonzero_static(size=14, fill_value=-2), (MASK,)),
    Example(masks.masked_select, lambda t, x: x.masked_select(x[0] > 0), (X,)),
    Example(masks.masked_scatter, lambda t, x, mask: x[0].masked_scatter(mask, x), (X, MASK)),
    Example(masks.index_by_mask, lambda t, x, mask: x[mask], (X, MASK)),
    Example(indexing.put_by_mask, lambda t, x, y: written(x, x[:, 0] > 0, y[0]), (X, ROWS)),
    Example(
        indexing.put_adding_bools_or_complex,
        lambda t, x, index: x.index_put((index,), t.tensor(True), accumulate=True),
        (MASK, np.array([0, 1])),
    ),
    Example(indexing.put_row_by_row, lambda t, x, y: written(x, [-1, 0], y), (X, ROWS)),
    Example(indexing.put_of_perhaps_nothing, lambda t, x: written(x, x > 9, x[x > 9]), (X,)),
    Example(
        indexing.index_by_dynamic_tensors,
        lambda t, x, index: x[index[0], :, index[1] - 3],
        (randn(3, 5, 3), INDEX),
        dynamic=True,
    ),
    Example(
        indexing.index_by_int32, lambda t, x, i: x[i], (X, INDEX.astype("int32")), dynamic=True
    ),
    Example(
        indexing.along_a_plain_dim, lambda t, x, i: x.scatter(0, i, x * 2), (randn(), np.array(0))
    ),
    Example(
        indexing.scatter_with_reduce,
        lambda t, x, index, y: x.scatter(0, index, y, reduce="multiply"),
        (X, INDEX, ROWS),
    ),
    Example(
        indexing.scatter_bools_or_complex, lambda t, x, i: x.scatter_add(0, i, x), (MASK, INDEX)
    ),
    Example(
        indexing.scatter_reduce_integers,
        lambda t, x, index: (
            (-x).scatter_reduce(0, index, -x, "mean"),
            x.byte().scatter_reduce(0, index, x.flip(0).byte(), "amax"),
        ),
        (randint(3, 4, high=256), INDEX),
    ),
    Example(indexing.bucketize, lambda t, x, bounds: t.bucketize(x, bounds), (X, randn(0))),
    Example(
        embedding.embedding_with_options,
        lambda t, index, x: t.nn.functional.embedding(index, x, scale_grad_by_freq=True),
        (INDEX, X),
        STABLEHLO,
    ),
    Example(
        embedding.embedding_bag,
        lambda t, x, words, offsets: t.embedding_bag(x, words, offsets, mode=2),
        (X, WORDS, OFFSETS),
    ),
    Example(
        embedding.embedding_dense_backward,
        lambda t, grad, words: t.ops.aten.embedding_dense_backward(grad, words, 4, 0, True),
        (randn(5, 2), WORDS),
    ),
    Example(
        indexing.index_from_the_end,
        lambda t, x, at: (x[at], x[:, at], x[at[:, None], at]),
        (randn(3, 4), np.array([-1, 0, -3])),
        STABLEHLO,
    ),
    Example(embedding.one_hot, lambda t, words: t.ops.aten.one_hot(words), (WORDS,)),
]


@each_of(EXAMPLES)
def test_rewrite(example):
    check(example)
