"""Runs functions in a second process, where `torch` is pi and the real one cannot be found.

The process starts once, since importing a model library takes seconds. A test file that uses it
imports `torch` and the libraries inside its functions.
"""

import functools
import importlib
import inspect
import multiprocessing
import sys
import traceback
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TIMEOUT = 300


class WithoutTorch(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name == "torch" else super().find_spec(name, path, target)


def _serve(connection):
    sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTorch
    import pi

    pi.compat.install()
    while True:
        module, name, args, kwargs = connection.recv()
        try:
            function = inspect.unwrap(getattr(importlib.import_module(module), name))
            connection.send((function(*args, **kwargs), None))
        except BaseException:
            connection.send((None, traceback.format_exc()))


@functools.cache
def _worker():
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    return process, ours


def on_pi(function):
    """Makes a module's function, which may be a test, run in the second process."""
    module = ".".join(Path(inspect.getfile(function)).relative_to(ROOT).with_suffix("").parts)

    @functools.wraps(function)
    def remote(*args, **kwargs):
        process, connection = _worker()
        connection.send((module, function.__name__, args, kwargs))
        try:
            if not connection.poll(TIMEOUT):
                raise EOFError
            result, failure = connection.recv()
        except EOFError:
            process.kill()
            _worker.cache_clear()
            result, failure = None, "the process died or hangs"
        if failure:
            pytest.fail(failure, pytrace=False)
        return result

    return remote
