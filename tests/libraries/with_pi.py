"""pi's side of the sweep: tries each named model in a forked process, and saves the result."""

import argparse
import collections
import functools
import gc
import importlib
import json
import time
import traceback
import warnings

import numpy as np

import pi
import pi.compat
from tests.comparing import Crash, in_child
from tests.libraries.catalog import TOLERANCE, named, relative_error


def load_weights(network, path):
    """Safetensors drops the versions of modules, and MNASNet refuses weights without them."""
    state = collections.OrderedDict(pi.load(path))
    state._metadata = network.state_dict()._metadata
    network.load_state_dict(state)


def attempt(model, export_only):
    """`stage` is the step that failed, or "pass"."""
    image, expected = (np.load(model.path("sample.npz"))[key] for key in ("image", "output"))
    weights = model.path("weights.safetensors")
    result = {"size": image.shape[-1], "stage": "build"}
    try:
        network = model.build()
        load_weights(network, weights)
        result |= {"stage": "export", "parameters": sum(p.numel() for p in network.parameters())}
        program = pi.export(network, (image,), weights="external")
        result["stage"] = "compile"
        if export_only:
            return result | {"reason": "not tried"}
        compiled = program.compile("reference", parameters=weights)
        result["stage"] = "run"
        actual = compiled(image)
        result["stage"] = "compare"
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), "another type"
        error = result["error"] = relative_error(actual, expected)
        assert error <= TOLERANCE, f"the error is {error:.1e}"
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        return result | {"reason": reason, "traceback": traceback.format_exc()}
    return result | {"stage": "pass"}


def warm_up():
    """Loads what every child process needs, once, and spares each from collecting over it."""
    layers = pi.nn.Sequential(pi.nn.Conv2d(1, 1, 1, padding=1), pi.nn.GELU(), pi.nn.Linear(3, 1))
    program = pi.export(layers, (pi.TensorSpec([1, 1, 1, 1]),), weights="external")
    program.compile("reference", parameters=layers.state_dict())
    gc.freeze()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--export-only", action="store_true")
    options = parser.parse_args()
    models = named(options.names)

    warnings.simplefilter("ignore")
    pi.compat.install()
    for library in {model.library for model in models}:
        importlib.import_module(library)
    assert importlib.import_module("torch").Tensor is pi.Tensor
    warm_up()

    for model in models:
        start = time.monotonic()
        try:
            result = in_child(functools.partial(attempt, model, options.export_only), timeout=900)
        except Crash as crash:
            result = {"stage": "crash", "reason": str(crash)}
        model.path("result.json").write_text(json.dumps(result))
        detail = result.get("reason") or f"{result['error']:.1e}"
        seconds = time.monotonic() - start
        print(f"{model!s:42} {seconds:5.1f} s  {result['stage']:8} {detail}", flush=True)


if __name__ == "__main__":
    main()
