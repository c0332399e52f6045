from pi._lowering.rewrites import reductions
from tests.oracle import randn
from tests.rewrites.harness import Example, check, each_of

EXAMPLES = [
    Example(reductions.reduction_of_a_scalar, lambda t, x: t.ops.aten.softmax(x, 0), (randn(),)),
]


@each_of(EXAMPLES)
def test_rewrite(example):
    check(example)
