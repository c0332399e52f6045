"""Turns the pinned inputs into the project's generated files."""

from __future__ import annotations

from codegen.emit import cpp, python, stubs
from codegen.externals import Pins
from codegen.files import File
from codegen.wrappers import join


def generate(pins: Pins) -> list[File]:
    wrappers = join(pins.dialect, pins.schemas)
    return [
        cpp.values(),
        *cpp.shards(wrappers),
        *python.packages(),
        python.table(pins, wrappers),
        python.values(),
        stubs.ops(wrappers),
    ]
