"""`--check` passes on this checkout, and names the op behind each kind of disagreement."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from codegen import distro
from codegen.constraints import TYPES
from codegen.errors import GeneratorError
from codegen.public import table

ROOT = Path(__file__).parents[2]
ODS = "externals/torch-ods.txt"
SCHEMAS = "externals/pytorch-schemas.txt"
RELU = "torch.aten.relu(AnyTorchTensorType:$self) -> (AnyTorchOptionalTensorType:$result)\n"


def ops_named(output):
    return set(re.findall(r"\btorch\.[\w.]*\w", output))


def test_this_checkout_passes_without_torch_or_pi():
    script = (
        "import runpy, sys; sys.modules.update(torch=None, pi=None);"
        "runpy.run_module('codegen', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "--check"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "agree" in process.stdout


def test_the_package_depends_on_the_pinned_version():
    pin = "torch-mlir==" + (ROOT / "externals/torch-mlir-version.txt").read_text().strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert pin in project["project"]["dependencies"]
    assert pin in project["build-system"]["requires"]


EDITS = {
    "operand type": (ODS, "aten.relu(AnyTorchTensorType", "aten.relu(Torch_IntType", "relu"),
    "op dropped": (ODS, RELU, "", "relu"),
    "op added": (ODS, RELU, RELU + RELU.replace("relu", "relu7"), "relu7"),
    "schema default": (
        SCHEMAS,
        "negative_slope=0.01) -> Tensor;",
        "negative_slope=1) -> Tensor;",
        "leaky_relu",
    ),
    "schema operand": (SCHEMAS, "aten::relu(Tensor self)", "aten::relu(Tensor x)", "relu"),
    "schema dropped": (SCHEMAS, "torch.aten.relu;", "# torch.aten.relu;", "relu"),
    "wrapper": (
        "cpp_ext/generated/*",
        "aten_relu(const AnyTorchTensor",
        "aten_relu(const Torch_Int",
        "relu",
    ),
    "binding": (
        "cpp_ext/generated/*",
        '&aten_tanh, py::arg("self")',
        '&aten_tanh, py::arg("x")',
        "tanh",
    ),
    "table": (
        "pi/_schema/generated/*.py",
        "'torch.aten.sin', 'aten.sin'",
        "'torch.aten.sin', 'sin'",
        "sin",
    ),
    "stub": ("pi/_core/generated/*.pyi", "class _aten_cos:", "class _aten_cos(int):", "cos"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_fails_and_names_its_op_alone(checkout, edit):
    pattern, old, new, op = EDITS[edit]
    checkout.edit(pattern, old, new)
    status, output = checkout.run("--check")
    assert status == 1
    assert ops_named(output) == {f"torch.aten.{op}"}
    assert new in checkout.read(pattern), "--check writes nothing"


def test_another_version_fails(checkout):
    (checkout.root / "externals/torch-mlir-version.txt").write_text("20200101\n")
    status, output = checkout.run("--check")
    assert status == 1
    assert f"torch-mlir is {distro.version()}, but externals/ pins 20200101" in output


def test_a_run_mends_what_check_finds_and_touches_nothing_else(checkout):
    folder = checkout.root / "cpp_ext/generated"
    (folder / "ops_0.cpp").rename(folder / "ops_9.cpp")
    status, output = checkout.run("--check")
    assert status == 1
    assert "ops_0.cpp is missing" in output
    assert "ops_9.cpp is not a file that the generator makes" in output

    mended = "wrote cpp_ext/generated/ops_0.cpp\nremoved cpp_ext/generated/ops_9.cpp\n"
    assert checkout.run() == (0, mended)
    assert checkout.run("--check")[0] == 0


def test_an_unknown_constraint_in_the_distro_stops_the_reader(monkeypatch):
    monkeypatch.delitem(TYPES, "Torch_IntType")
    with pytest.raises(GeneratorError, match=r"torch\.\S+: .* unknown constraint `Torch IntType`"):
        distro.read()


@pytest.mark.parametrize(
    ("forms", "cause"),
    [("function sideways", "no form named sideways"), ("unordered unrecorded", "not both")],
)
def test_a_bad_row_of_public_functions_is_named(forms, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "PATH", tmp_path / "table.txt")
    table.PATH.write_text(f"relu | {forms} | aten.relu | Zero for what is negative.\n")
    with pytest.raises(GeneratorError, match=f"table.txt: relu: .*{cause}"):
        list(table.read({"aten.relu"}))


def test_updating_schemas_without_torch_says_so(checkout, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    status, output = checkout.run("--update-schemas")
    assert status == 1
    assert "needs PyTorch" in output
