"""Programs written for nod-ai/PI, and function capture in NPComp's style."""

import numpy as np
import pytest

import pi
from pi import nn
from pi.mlir.compile import lower_pi_to_linalg, lower_pi_to_torch_backend, pipile
from pi.mlir.utils import TensorPlaceholder, annotate_args, export
from tests.filecheck_ir import filecheck


class Squarer(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 1, 3)

    @export
    @annotate_args([None, ([-1, 3, -1, -1], pi.float32, True)])
    def forward(self, x):
        y = self.conv(x)
        return y * y


def test_pipile_takes_placeholders_and_lowers_in_place():
    module = pipile(Squarer(), example_args=(TensorPlaceholder((1, 3, 32, 32), pi.float32),))
    filecheck(
        module, 'CHECK: pi.module_name = "Squarer"\nCHECK: -> !torch.vtensor<[1,1,30,30],f32>'
    )
    filecheck(lower_pi_to_torch_backend(module), "CHECK: torch.aten.convolution")
    assert lower_pi_to_linalg(module) is module
    filecheck(module, "CHECK: linalg.conv_2d")


def test_pipile_reads_annotations():
    module = pipile(Squarer())
    filecheck(module, "CHECK: @forward({{.*}}[?,3,?,?]{{.*}} -> !torch.vtensor<[?,1,?,?],f32>")
    filecheck(lower_pi_to_linalg(module), "CHECK: -> tensor<?x1x?x?xf32>")


def test_capture_function_makes_arguments_of_tensors():
    lhs, rhs, builder = pi.rand(2, 3), pi.rand(3, 4), pi.ModuleBuilder()
    with builder.capture_function("mm", [lhs, rhs]) as f:
        f.returns([pi.mm(lhs, rhs)])
    with pytest.raises(pi.ShapeError), builder.capture_function("bad", [lhs]):
        pi.mm(lhs + rhs.sum(), lhs)
    with builder.capture_function("scaled", [lhs]) as f:
        f.returns([lhs @ rhs, lhs * 2])
    assert builder.module.operation.verify()
    filecheck(
        builder.module,
        """
        CHECK:      @mm(%arg0: !torch.vtensor<[2,3],f32>{{.*}} -> !torch.vtensor<[2,4],f32>
        CHECK-NEXT: torch.aten.mm %arg0, %arg1
        CHECK-NOT:  @bad
        CHECK:      func.func @scaled
        """,
    )
    x = np.ones((2, 3), np.float32)
    product, _ = builder.program().compile("reference").scaled(x)
    np.testing.assert_allclose(product, x @ rhs.numpy(), rtol=1e-6)
