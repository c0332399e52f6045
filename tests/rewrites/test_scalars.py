from pi._lowering.rewrites import scalars
from tests.oracle import randn
from tests.rewrites.harness import Example, check, each_of

EXAMPLES = [
    Example(scalars.float_less_than, lambda t, x: x.item() < 0.5, (randn(),)),
    Example(scalars.negation, lambda t, x: x.item() != 0.5, (randn(),)),
    Example(
        scalars.float_to_int,
        lambda t, x: x * t.sym_int(x.shape[0] * -0.7),
        (randn(5),),
        dynamic=True,
    ),
]


@each_of(EXAMPLES)
def test_rewrite(example):
    check(example)
