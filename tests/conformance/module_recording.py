"""Records PyTorch's `module_db` as `op_db`'s samples, whose functions are `Call`s."""

import contextlib
import copy
import functools
import pickle
import warnings
from dataclasses import dataclass, field
from unittest import mock

import numpy as np

import pi
from pi._core import deferred
from tests.conformance.recording import Named, Sample, _plain


@dataclass
class Member:
    """A member of `torch`, by its dotted path; with `args`, what calling it makes."""

    path: str
    args: list | None = None
    kwargs: dict = field(default_factory=dict)

    def exists(self):
        return hasattr(pi.nn, self.path.removeprefix("nn."))

    def for_pi(self):
        found = functools.reduce(getattr, self.path.split("."), pi)
        return found if self.args is None else found(*_for_pi(self.args), **_for_pi(self.kwargs))


def _for_pi(value):
    if isinstance(value, Member):
        return value.for_pi()
    if isinstance(value, Named):
        return getattr(pi, value.name)
    if isinstance(value, dict):
        return {key: _for_pi(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return type(value)(map(_for_pi, value))
    return deferred.from_array(value) if isinstance(value, np.ndarray) else value


@dataclass
class Call:
    module: Member
    training: bool = True
    state: dict | None = None
    packing: tuple | None = None  # The rest of the `PackedSequence` whose data is the first input.
    constructs_only: bool = False

    def __call__(self, *args, **kwargs):
        with deferred.untraced():
            module = self.module.for_pi().train(self.training)
        if self.constructs_only:
            return None
        if self.packing:
            args = pi.nn.utils.rnn.PackedSequence(args[0], *_for_pi(self.packing)), *args[1:]
        if _is_lazy(module):
            module(*args, **kwargs)
        if self.state is not None:
            module.load_state_dict(self.state)
        return _observe(module, args, kwargs)


def _is_lazy(module):
    return hasattr(module, "_initialize_hook")


def _observe(module, args, kwargs):
    result = module(*args, **kwargs)
    return [repr(module), " ".join(module.state_dict()), result, dict(module.named_buffers())]


def _argument(value):
    """A constructor's argument as plain data."""
    import torch

    if isinstance(value, torch.nn.Module):
        return vars(value)["_member"]
    if isinstance(value, dict):
        return {key: _argument(item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map(_argument, value))
    if callable(value) and getattr(torch.nn.functional, value.__name__, None) is value:
        return Member(f"nn.functional.{value.__name__}")
    return _plain(value)


@contextlib.contextmanager
def _noting_constructors(classes):
    """Some samples pass a module to a constructor; this notes how each was made."""

    def noting(cls):
        def init(self, *args, **kwargs):
            if "_member" not in vars(self):
                made = Member(f"nn.{type(self).__name__}", _argument(args), _argument(kwargs))
                vars(self)["_member"] = made
            original(self, *args, **kwargs)

        original = cls.__init__
        return mock.patch.object(cls, "__init__", init)

    with contextlib.ExitStack() as stack:
        for cls in classes:
            stack.enter_context(noting(cls))
        yield


def _record(entry, sample, training):
    import torch

    made, given = sample.constructor_input, sample.forward_input
    member = Member(f"nn.{entry.module_cls.__name__}", _argument(made.args), _argument(made.kwargs))
    call = Call(member, training, constructs_only=given is None)
    args, kwargs = (given.args, given.kwargs) if given else ((), {})
    inputs = _plain(args), _plain(kwargs)
    if args and isinstance(args[0], torch.nn.utils.rnn.PackedSequence):
        (data, *call.packing), *rest = inputs[0]
        inputs = (data, *rest), inputs[1]
    try:
        module = entry.module_cls(*made.args, **made.kwargs).train(training)
        if _is_lazy(module):
            module(*args, **kwargs)
        call.state = copy.deepcopy(_plain(dict(module.state_dict())))
        random = torch.get_rng_state()
        args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
        expected = _plain(_observe(module, args, kwargs))
    except Exception as error:
        builtin = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
        return Sample(call, *inputs, builtin)
    return Sample(call, *inputs, expected, torch.equal(random, torch.get_rng_state()))


def _samples(entry):
    import torch

    # These entries give float64 random samples, and PyTorch wants an input to match.
    dtype = torch.float64 if "FractionalMaxPool" in entry.name else torch.float32
    for training in (True, False) if entry.train_and_eval_differ else (True,):
        torch.manual_seed(0)
        options = {"device": "cpu", "dtype": dtype, "requires_grad": False}
        inputs = [*entry.module_inputs_func(entry, **options, training=training)]
        if entry.module_error_inputs_func and training:
            errors = entry.module_error_inputs_func(entry, **options, training=training)
            inputs += [error.module_error_input for error in errors]
        for sample in inputs:
            try:
                yield pickle.loads(pickle.dumps(_record(entry, sample, training)))
            except (pickle.PicklingError, AttributeError):  # A lambda cannot be plain data.
                yield None


def record_module_db(folder, wanted=lambda name: True):
    """Writes `<entry>.pkl` for each entry."""
    warnings.simplefilter("ignore")
    import torch
    from torch.testing._internal.common_modules import module_db

    torch.set_num_threads(1)
    folder.mkdir(parents=True, exist_ok=True)
    with _noting_constructors([entry.module_cls for entry in module_db]):
        for entry in filter(lambda entry: wanted(entry.name), module_db):
            (folder / f"{entry.name}.pkl").write_bytes(pickle.dumps([*_samples(entry)]))
