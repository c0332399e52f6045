"""`pi.Program`: a module and its signature."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from torch_mlir import ir

from pi._base import errors
from pi._core import context
from pi._export import signature as signatures
from pi._export.signature import Signature

if TYPE_CHECKING:
    from pi._export.compiled import Compiled
    from pi._export.hybrid import Backend
    from pi._export.operations import Operation
    from pi._export.support import Unsupported

_BYTECODE_SUFFIXES = (".mlirbc", ".bc")
_TEXT_SUFFIXES = (".mlir", ".txt")


class Program:
    """An exported model. `pi.export` and `pi.load_program` make one, and no method changes it."""

    __module__ = "pi"

    def __init__(self, module: ir.Module, signature: Signature) -> None:
        self.module, self.signature = module, signature

    def lower(
        self, target: str, keep: Iterable[str] = (), *, timeout: float | None = None
    ) -> Program:
        """A new program for "torch" (the backend contract), "linalg-on-tensors", "tosa" or
        "stablehlo". `keep` names ops, such as "aten.gelu", to leave undecomposed.

        With a `timeout` in seconds, the passes run in a child process, so that a crash or a hang
        in one becomes a `LoweringError`.
        """
        from pi._lowering import pipelines, reproducers

        keep = [keep] if isinstance(keep, str) else list(keep)

        def command(file: str) -> list[str]:
            kept = [f"--keep={name}" for name in keep]
            return ["pi-mlir", "lower", file, "--to", target, *kept]

        def lowered() -> Program:
            inputs = signatures.input_metas(self.signature)
            return Program(pipelines.lower(self.module, target, keep, inputs), self.signature)

        with reproducers.offered(self.module, command, lowered, timeout):
            if timeout is None:
                return lowered()
            return Program(_made_apart(lowered, timeout, f"lowering to {target}"), self.signature)

    def unsupported(self, target: str) -> list[Unsupported]:
        """Every op that cannot reach the target, each with its source line and module path."""
        from pi._export import support

        return support.unsupported(self.module, target, signatures.input_metas(self.signature))

    def partition(self, supported: Iterable[str] | Callable[[Operation], bool]) -> Program:
        """A new program, in which maximal groups of the supported ops are functions marked
        `pi.partition`. `supported` holds op names, or is a predicate on a `pi.Operation`."""
        from pi._export import partition

        inputs = signatures.input_metas(self.signature)
        return Program(partition.partition(self.module, supported, inputs), self.signature)

    def compile(
        self,
        backend: str | Backend | None = None,
        *,
        parameters: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Compiled:
        """A callable that takes and returns NumPy arrays, with one method per entry point.

        `backend` is "reference" or "iree"; None takes IREE where it is installed. `parameters`,
        a checkpoint or a mapping, holds the weights that the program does not embed. `timeout`
        is as for `lower`. IREE also takes `target` and `flags`.

        A partitioned program also takes a `pi.Backend` of your own for its groups, and then the
        option `fallback` names the built-in backend that runs the rest.
        """
        from pi._export import compiled

        return compiled.compile_program(self, backend, parameters, options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a plain MLIR file: text for `.mlir`, and bytecode for `.mlirbc`."""
        from pi._base.files import atomic_write

        suffix = os.path.splitext(path)[1].lower()
        if suffix not in _BYTECODE_SUFFIXES + _TEXT_SUFFIXES:
            raise errors.ValueError(
                f"cannot tell the format of {os.fspath(path)!r}: end it with .mlir or .mlirbc"
            )
        with atomic_write(path) as temporary:
            if suffix in _BYTECODE_SUFFIXES:
                # Given a path, MLIR streams the weights; given a file object, it copies them.
                self.module.operation.write_bytecode(os.fspath(temporary))
            else:
                with open(temporary, "wb") as file:
                    self.module.operation.print(file=file, binary=True, enable_debug_info=True)

    def __str__(self) -> str:
        """The IR, without the data of large weights; `save` writes it all."""
        text: str = self.module.operation.get_asm(
            large_elements_limit=1024, large_resource_limit=1024
        )
        return re.sub(r"\n\{-#\s*#-\}\n$", "", text)

    def __repr__(self) -> str:
        return f"<pi.Program {self.signature}>"

    def _repr_html_(self) -> str:
        from pi._export import report, summary

        return report.as_html(summary.summarize(self))


def _made_apart(make: Callable[[], Program], timeout: float, doing: str) -> ir.Module:
    """The module of a program that a child process makes."""
    import tempfile

    from pi._lowering.isolation import isolated

    with tempfile.TemporaryDirectory(prefix="pi-") as folder:
        path = os.path.join(folder, "lowered.mlirbc")
        isolated(lambda: make().save(path), timeout, doing)
        return load_program(path).module


def load_program(path: str | os.PathLike[str]) -> Program:
    """Reads what `Program.save` wrote."""
    from pi._base.files import explain_os_errors
    from pi._lowering import pipelines

    with explain_os_errors("read", path), open(path, "rb"):  # MLIR's errors are less clear.
        owner = context.new_context()
    pipelines.load_target_dialects(owner)
    try:
        module = ir.Module.parseFile(os.fspath(path), owner)
    except (ir.MLIRError, UnicodeDecodeError) as cause:
        reason = str(cause)[:400]
        raise errors.ValueError(f"{os.fspath(path)} is not a whole MLIR file: {reason}") from None
    return Program(module, signatures.read(module, os.fspath(path)))
