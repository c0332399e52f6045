"""The models of the sweep, and the files through which its processes speak to each other."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
TABLE = Path(__file__).with_name("models.txt")

# The largest error allowed, as a share of the largest value in PyTorch's output.
TOLERANCE = 2e-4
# In the same measure, the least by which another image must change PyTorch's output.
SENSITIVITY = 10 * TOLERANCE

# Why each model that does not match fails. The sweep fails if one of these passes.
EXPECTED_FAILURES = {}


class Model(NamedTuple):
    library: str
    file: str
    name: str

    def __str__(self):
        return f"{self.library}.{self.name}"

    def build(self):
        """With whatever `import torch` gives in this process."""
        if self.library == "timm":
            import timm

            return timm.create_model(self.name).eval()
        import torchvision

        return torchvision.models.get_model(self.name).eval()

    def path(self, part):
        cache = os.environ.get("PI_CONFORMANCE_CACHE", "build/conformance")
        return ROOT / cache / "libraries" / f"{self}-{version(self.library)}" / part

    def result(self):
        """What pi's last run of the model gave."""
        path = self.path("result.json")
        return json.loads(path.read_text()) if path.exists() else {}

    def passed(self):
        return self.result().get("stage") == "pass"


def all_models():
    return [Model(*line.split()) for line in TABLE.read_text().splitlines()]


def named(names):
    by_name = {str(model): model for model in all_models()}
    return [by_name[name] for name in names]


def relative_error(actual, expected):
    return float(abs(actual - expected).max() / abs(expected).max())


def _start(side, models, *options):
    """Each side has its own process, since `import torch` can give only one thing in each."""
    if models:
        command = [sys.executable, "-m", f"tests.libraries.{side}", *options, *map(str, models)]
        subprocess.run(command, cwd=ROOT, check=True)


def record(models):
    _start("with_pytorch", [model for model in models if not model.path("sample.npz").exists()])


def run(models, *options):
    record(models)
    _start("with_pi", models, *options)
