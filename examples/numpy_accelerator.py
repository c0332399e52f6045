"""A backend for an "accelerator" that can only do convolution, ReLU and add, here with NumPy.

ResNet-18 is partitioned for it: those ops run below, and the rest on pi's reference backend.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import pi
from pi.mlir import ir


def conv2d(x: Any, weight: Any, bias: Any, stride: Any, padding: Any, *_: Any) -> Any:
    padded = np.pad(x, [(0, 0), (0, 0), *[(side, side) for side in padding]])
    windows = sliding_window_view(padded, weight.shape[2:], (2, 3))[
        :, :, :: stride[0], :: stride[1]
    ]
    y = np.einsum("nchwij,ocij->nohw", windows, weight, optimize=True)
    return y if bias is None else y + bias[:, None, None]


# Each takes the op's operands in the order of its schema.
KERNELS: dict[str, Callable[..., Any]] = {
    "aten.conv2d": conv2d,
    "aten.relu": lambda x: np.maximum(x, 0),
    "aten.add.Tensor": lambda x, y, alpha: x + alpha * y,
}


def supported(op: pi.Operation) -> bool:
    """The predicate sees types and constant arguments, so it can turn down what is too hard."""
    tensors = [x for x in op.arguments.values() if isinstance(x, pi.TensorSpec)]
    if op.name not in KERNELS or any(tensor.dtype != pi.float32 for tensor in tensors):
        return False
    return op.name != "aten.conv2d" or (
        len(tensors[0].shape) == 4
        and op.arguments["groups"] == 1
        and op.arguments["dilation"] == (1, 1)
    )


class NumpyAccelerator:
    """A `pi.Backend`. A real one would generate code; this one interprets the group."""

    def compile(self, module: ir.Module) -> Callable[..., Sequence[Any]]:
        def run(*arrays: Any) -> Sequence[Any]:
            block = module.body.operations[0].regions[0].blocks[0]
            values = dict(zip(block.arguments, arrays, strict=True))
            *ops, end = block.operations
            for op in ops:
                name, operands = (
                    op.operation.name.removeprefix("torch."),
                    [values[x] for x in op.operands],
                )
                if name.startswith("constant."):
                    values[op.result] = op.attributes["value"].value if op.attributes else None
                elif name == "prim.ListConstruct":
                    values[op.result] = operands
                else:
                    values[op.result] = KERNELS[name](*operands)
            return [values[result] for result in end.operands]

        return run


def main() -> None:
    images = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    program = pi.export(pi.models.resnet18().eval(), (images,))
    partitioned = program.partition(supported)
    logits = partitioned.compile(NumpyAccelerator(), fallback="reference")(images)
    expected = program.compile("reference")(images)
    print(f"{str(partitioned).count('pi.partition')} groups")
    print(f"largest difference: {abs(logits - expected).max():.1e} in {abs(expected).max():.1e}")


if __name__ == "__main__":
    main()
