"""Ops that are read back from the IR, for a constant's values or for a batch, keep their dtypes."""

import numpy as np
import pytest

from tests.oracle import assert_matches, assert_matches_deferred

MASKS = np.array([[True, False, True], [False, False, True]])
WITH_BOOL_SCALARS = [
    lambda t, x: x + True,
    lambda t, x: x * True,
    lambda t, x: x.add(x, alpha=True),
    lambda t, x: x | False,
    lambda t, x: x ^ True,
    lambda t, x: t.where(x, False, True),
    lambda t, x: t.where(x, ~x, True),
    lambda t, x: x.masked_fill(x, False),
    lambda t, x: x + 1,
    lambda t, x: x == 1,
]


@pytest.mark.parametrize("op", WITH_BOOL_SCALARS)
def test_a_constant(op):
    def case(t, x):
        made = op(t, t.arange(3) > 0)
        return x, t.tensor((made + made).long().tolist())

    assert_matches(case, MASKS)


@pytest.mark.parametrize("op", WITH_BOOL_SCALARS)
def test_a_batch(op):
    def case(t, x):
        return t.vmap(lambda row: op(t, row))(x)

    assert_matches(case, MASKS)
    assert_matches_deferred(case, MASKS)
