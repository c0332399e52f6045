"""Each rewrite has an example that is right with it, and shows the fault without it.

When torch-mlir mends a fault, the example's test fails, and the rewrite can go.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import pytest

import pi
from pi._lowering import rewriter, table
from tests.comparing import Crash, in_child
from tests.oracle import assert_matches
from tests.targets import CannotRun


class Example(NamedTuple):
    """`case` and `args` are as for `assert_matches`. Not all TOSA and StableHLO can be run here,
    so their rewrites' numbers are also checked on linalg."""

    rewrite: Any
    case: Any
    args: tuple = ()
    target: str = table.LINALG
    dynamic: bool = False
    tolerances: dict = {}  # noqa: RUF012

    def run(self):
        backend = "reference" if self.target == table.LINALG else self.target
        with suppress(CannotRun):
            options = {"dynamic": self.dynamic, "backend": backend, **self.tolerances}
            assert_matches(self.case, *self.args, **options)


def all_rewrites():
    rewriter.load_table()
    return {rewrite.function for rewrites in table.REWRITES.values() for rewrite in rewrites}


def _fails_without(example):
    def fails():
        for rewrites in table.REWRITES.values():
            rewrites[:] = [x for x in rewrites if x.function is not example.rewrite]
        try:
            example.run()
        except (AssertionError, pi.Error):
            return True
        return False

    try:
        return in_child(fails, timeout=5)
    except Crash:
        return True


def _check_numbers_on_linalg(example):
    with pytest.MonkeyPatch.context() as patch:
        for op, rewrites in table.REWRITES.items():
            widened = [
                x._replace(targets=table.TARGETS) if x.function is example.rewrite else x
                for x in rewrites
            ]
            patch.setitem(table.REWRITES, op, widened)
        example._replace(target=table.LINALG).run()


def check(example):
    example.run()
    if example.target != table.LINALG:
        _check_numbers_on_linalg(example)
    assert _fails_without(example), "the example passes without the rewrite"


def each_of(examples):
    return pytest.mark.parametrize("example", examples, ids=lambda x: x.rewrite.__name__)
