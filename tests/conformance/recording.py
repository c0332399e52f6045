"""Records PyTorch's `op_db` as plain data, so that checking pi need not import torch."""

import pickle
import warnings
from typing import Any, NamedTuple

import numpy as np


class Sample(NamedTuple):
    function: str  # Such as `torch.Tensor.view`.
    args: tuple
    kwargs: dict
    expected: Any  # The results; or, for an error input, the builtin class that is raised.
    exact: bool = True  # False where the values are random or uninitialised.


class Named(NamedTuple):
    """A dtype, a layout or a memory format, by its name in `torch`."""

    name: str


class Layer(NamedTuple):
    """A module that is made with no arguments, by its name in `torch.nn`."""

    name: str


def _plain(value):
    import torch

    from tests.oracle import to_numpy

    if isinstance(value, torch.Tensor):
        return to_numpy(value)
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return Named(str(value).removeprefix("torch."))
    if isinstance(value, torch.nn.Module):
        return Layer(type(value).__name__)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.ndarray):
        return value.tolist()
    return str(value) if isinstance(value, torch.device) else value


def _last_call(op, sample):
    """Many entries wrap their function in a lambda; this finds the call that it ends in."""
    import torch
    from torch.utils._pytree import tree_map_only

    calls = []

    def fresh(tensor):
        return tensor.detach().clone(memory_format=torch.contiguous_format)

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            name = torch.overrides.resolve_name(function) or f"torch.{op.name}"
            if not any(part in name for part in ("rng_state", "manual_seed", "device.__get__")):
                calls.append(
                    (name, function, *tree_map_only(torch.Tensor, fresh, (args, kwargs or {})))
                )
            return function(*args, **(kwargs or {}))

    if getattr(op.op, "__name__", "") != "<lambda>":
        args, kwargs = tree_map_only(
            torch.Tensor, fresh, ((sample.input, *sample.args), sample.kwargs)
        )
        is_method = op.name.startswith("__") or "Tensor" in getattr(op.op, "__qualname__", "")
        return f"torch.{'Tensor.' * is_method}{op.name}", op.op, args, kwargs
    with Spy():
        try:
            op.op(sample.input, *sample.args, **sample.kwargs)
        except Exception:
            if not calls:
                raise
    return calls[-1]


def _record(op, sample):
    import torch
    from torch.utils._pytree import tree_map_only

    name, function, args, kwargs = _last_call(op, sample)
    inputs = _plain(args), _plain(kwargs)
    runs = []
    for seed in (0, 1):
        torch.manual_seed(seed)
        state = torch.get_rng_state()
        given, named = tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
        try:
            result = function(*given, **named)
        except Exception as error:
            builtin = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
            return Sample(name, *inputs, builtin)
        runs.append(_plain(result))
        if torch.equal(state, torch.get_rng_state()):
            break
    return Sample(name, *inputs, runs[0], len(runs) == 1 and "empty" not in op.name)


def record_op_db(folder, dtype, wanted=lambda name: True):
    """Writes `<entry>.<dtype>.pkl` for each entry. The dtype "errors" stands for error inputs."""
    warnings.simplefilter("ignore")
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    torch.set_num_threads(1)
    folder.mkdir(parents=True, exist_ok=True)
    for op in filter(lambda op: wanted(op.full_name), op_db):
        torch.manual_seed(0)
        if dtype == "errors":
            inputs = (
                [x.sample_input for x in op.error_inputs("cpu")] if op.error_inputs_func else []
            )
        elif op.supports_dtype(kind := getattr(torch, dtype), "cpu"):
            inputs = op.sample_inputs("cpu", kind)
        else:
            inputs = []
        samples = []
        for sample in inputs:
            try:
                samples.append(pickle.loads(pickle.dumps(_record(op, sample))))
            except Exception:  # Sparse tensors and callables cannot be plain data.
                samples += [] if dtype == "errors" else [None]
        if dtype == "errors":  # Some are errors only for their strides or devices, which are lost.
            samples = [sample for sample in samples if isinstance(sample.expected, type)]
        (folder / f"{op.full_name}.{dtype}.pkl").write_bytes(pickle.dumps(samples))
