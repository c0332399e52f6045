"""Scores pi on torch-mlir's end-to-end suite, which is read in place by a `conform.py` script.

That script reads the cases, runs one and compares it with what it recorded from PyTorch. From
`entries` on, `import torch` gives pi in this process.
"""

import importlib
import pickle
import sys
from types import SimpleNamespace

import pi
from tests.comparing import Crash, in_child
from tests.conformance.op_db import one_line


class Suite:
    """With a `target`, a case passes if it lowers. With none, its results must match."""

    def __init__(self, paths, target=None):
        self.paths, self.target = paths, target

    def entries(self):
        script_folder, checkout, self.golden = self.paths
        sys.path.append(str(script_folder))
        self.conform = importlib.import_module("conform")
        pi.compat.install()
        self.cases = self.conform.read_cases(checkout)
        return sorted(path.stem for path in self.golden.glob("*.pkl"))

    def failures(self, entry):
        try:
            return in_child(lambda: self._judge(entry), timeout=600)
        except Crash as crash:
            return [("crash", str(crash))]

    def _judge(self, entry):
        try:
            (self._lower if self.target else self._run)(entry)
        except self.conform.WrongResult as error:
            return [("wrong", str(error))]
        except pi.LoweringError as error:
            return [("unlowered", one_line(error))]
        except pi.Error as error:
            return [("refused", one_line(error))]
        except Exception as error:
            return [("error", one_line(repr(error)))]
        return []

    def _run(self, entry):
        options = SimpleNamespace(golden=self.golden, frontend="pi", backend="reference", lower=[])
        self.conform.check(entry, self.cases.get(entry), options)

    def _lower(self, entry):
        weights, inputs, _ = pickle.loads((self.golden / f"{entry}.pkl").read_bytes())
        module = self.cases[entry].build()
        module.load_state_dict(weights)
        pi.export(module, tuple(inputs)).lower(self.target)
