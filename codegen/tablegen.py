"""Reads ODS from the `.td` files of a torch-mlir source tree, through `llvm-tblgen`."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codegen import ods
from codegen.constraints import UNNAMED_ATTRIBUTE
from codegen.errors import GeneratorError
from codegen.ods import Dialect, OdsOp, Slot

_OPS = "include/torch-mlir/Dialect/Torch/IR/TorchOps.td"
_SUBMODULE_INCLUDES = "externals/llvm-project/mlir/include"

Record = dict[str, Any]


def read(tree: Path, includes: Sequence[Path] = ()) -> Dialect:
    if not (tree / _OPS).is_file():
        raise GeneratorError(f"{tree} is not a torch-mlir source tree: it has no {_OPS}")
    tool = find_tool()
    installed_includes = tool.resolve().parent.parent / "include"
    folders = (tree / "include", *includes, tree / _SUBMODULE_INCLUDES, installed_includes)
    command = [str(tool), "--dump-json", *(f"-I{each}" for each in folders), str(tree / _OPS)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise GeneratorError(
            f"{tool} failed; if it lacks MLIR's own .td files, name their folder with -I\n"
            + process.stderr.rstrip()
        )
    records = json.loads(process.stdout)
    names = records["!instanceof"].get("Torch_Op")
    if not names:
        raise GeneratorError(f"{tree / _OPS} defines no Torch_Op")
    return ods.dialect_of([_read_op(records[name], records) for name in names])


def find_tool() -> Path:
    """The `llvm-tblgen-N` on PATH with the highest N, or else plain `llvm-tblgen`.

    Distributions leave the plain name to their default LLVM, which is often too old for MLIR.
    """
    versions = {
        int(match[1])
        for folder in os.get_exec_path()
        for path in Path(folder).glob("llvm-tblgen-*")
        if (match := re.fullmatch(r"llvm-tblgen-(\d+)", path.name))
    }
    names = [f"llvm-tblgen-{version}" for version in sorted(versions, reverse=True)]
    for name in *names, "llvm-tblgen":
        if found := shutil.which(name):
            return Path(found)
    raise GeneratorError("--td needs llvm-tblgen on PATH; it comes with LLVM (Debian: llvm)")


def _is_a(record: Record, *classes: str) -> bool:
    return any(each in record["!superclasses"] for each in classes)


def _read_op(op: Record, records: dict[str, Record]) -> OdsOp:
    def entries(field: str) -> list[tuple[str, Record]]:
        return [(name or "result", records[value["def"]]) for value, name in op[field]["args"]]

    name = f"torch.{op['opName']}"
    arguments = [(slot, _undecorated(record, records)) for slot, record in entries("arguments")]
    if any(not _is_a(region, "VariadicRegion") for _, region in entries("regions")):
        return OdsOp(name, structure=ods.REGIONS)
    if any(_is_a(records[trait["def"]], "HasParent", "ParentOneOf") for trait in op["traits"]):
        return OdsOp(name, structure=ods.NESTED)
    if any(slot == "sym_name" for slot, _ in arguments):
        return OdsOp(name, structure=ods.SYMBOL)
    return OdsOp(
        name,
        tuple(_value(slot, record) for slot, record in arguments if not _is_a(record, "Attr")),
        tuple(_attribute(slot, record) for slot, record in arguments if _is_a(record, "Attr")),
        tuple(_value(slot, _undecorated(record, records)) for slot, record in entries("results")),
    )


def _undecorated(record: Record, records: dict[str, Record]) -> Record:
    """The constraint inside `Arg<...>` or `Res<...>`."""
    return records[record["constraint"]["def"]] if _is_a(record, "OpVariable") else record


def _value(name: str, record: Record) -> Slot:
    for arity in ods.OPTIONAL, ods.VARIADIC:
        if _is_a(record, arity):
            return Slot(name, record["baseType"]["def"], arity)
    return Slot(name, record["!name"])


def _attribute(name: str, record: Record) -> Slot:
    if _is_a(record, "OptionalAttr"):
        return Slot(name, record["baseAttr"]["def"], ods.OPTIONAL)
    return Slot(name, UNNAMED_ATTRIBUTE if record["!anonymous"] else record["!name"])
