"""`externals/`: the pinned inputs, from which alone the generated files follow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codegen import ods
from codegen.errors import GeneratorError
from codegen.files import Block, File, banner
from codegen.ods import Dialect, OdsOp
from codegen.schemas import Schema, Schemas

TORCH_MLIR_VERSION = "externals/torch-mlir-version.txt"
PYTORCH_VERSION = "externals/pytorch-version.txt"
ODS = "externals/torch-ods.txt"
SCHEMAS = "externals/pytorch-schemas.txt"

_NO_SCHEMA = "none"


@dataclass(frozen=True)
class Pins:
    torch_mlir_version: str
    dialect: Dialect
    pytorch_version: str
    schemas: Schemas

    def files(self) -> Iterator[File]:
        yield File(TORCH_MLIR_VERSION, (Block(self.torch_mlir_version),))
        yield File(PYTORCH_VERSION, (Block(self.pytorch_version),))
        definitions = (Block(str(op), name) for name, op in self.dialect.items())
        yield File(ODS, (banner("#"), *definitions))
        schemas = (
            Block(_schema_line(name, schema), name)
            for name, schema in self.schemas.items()
            if name in self.dialect
        )
        yield File(SCHEMAS, (banner("#"), Block("# op; PyTorch's schema; its tags"), *schemas))


def read(root: Path) -> Pins:
    dialect = ods.dialect_of([OdsOp.parse(line) for line in _lines(root / ODS)])
    return Pins(read_version(root), dialect, *read_schemas(root))


def read_version(root: Path) -> str:
    return "".join(_lines(root / TORCH_MLIR_VERSION))


def read_schemas(root: Path) -> tuple[str, Schemas]:
    schemas: Schemas = {}
    for line in _lines(root / SCHEMAS):
        name, _, rest = line.partition("; ")
        text, _, tags = rest.partition("; ")
        schemas[name] = None if text == _NO_SCHEMA else Schema.parse(text, tags.split())
    return "".join(_lines(root / PYTORCH_VERSION)), schemas


def _schema_line(name: str, schema: Schema | None) -> str:
    fields = (name, schema.text, " ".join(schema.tags)) if schema else (name, _NO_SCHEMA)
    return "; ".join(filter(None, fields))


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        raise GeneratorError(f"{path} is missing; run `python -m codegen --update-schemas`")
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
