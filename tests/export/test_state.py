"""What one call leaves for the next, wherever the model keeps it."""

import collections
import copy
import dataclasses
import functools
import types
import warnings

import numpy as np
import pytest
import torch

import pi
from pi import nn
from tests.comparing import assert_close, randn

XS = [randn(3, seed=seed) for seed in range(5)]
X = XS[0]


def model_of(lib, forward, buffers=None, **attributes):
    model = type("Model", (lib.nn.Module,), {"forward": forward})()
    for name, value in attributes.items():
        setattr(model, name, value)
    for name, value in (buffers or {}).items():
        model.register_buffer(name, value)
    return model


@dataclasses.dataclass(slots=True)
class Slotted:
    total: object


def accumulates(lib):
    def forward(self, x):
        self.total = self.total + x
        return self.total

    return model_of(lib, forward, total=lib.ones(3))


def in_containers(lib):
    def forward(self, x):
        self.table["a"][0] = self.table["a"][0] * 2 + x
        self.box.total = self.box.total - x
        self.space.pair = self.space.pair[1], x
        return self.table["a"][0] + self.box.total + self.space.pair[0]

    space = types.SimpleNamespace(pair=(lib.zeros(3), lib.ones(3)))
    return model_of(lib, forward, table={"a": [lib.ones(3)]}, box=Slotted(lib.ones(3)), space=space)


def starts_from_one_tensor(lib):
    def forward(self, x):
        self.low, self.high = lib.minimum(self.low, x), lib.maximum(self.high, x)
        return self.high - self.low + self.origin

    zeros = lib.zeros(3)
    return model_of(lib, forward, {"low": zeros, "high": zeros}, origin=zeros)


def starts_from_a_parameter(lib):
    def forward(self, x):
        self.hidden = (self.hidden + x * self.first).tanh()
        return self.hidden

    model = model_of(lib, forward, first=lib.nn.Parameter(lib.ones(3)))
    model.hidden = model.first.detach()
    return model


def allocated_by_the_first_call(lib):
    def forward(self, x):
        if self.hidden is None:
            self.hidden = x.new_full(x.shape, 2.0)
        self.hidden = self.hidden * 0.5 + x
        return self.hidden

    return model_of(lib, forward, hidden=None)


def allocated_and_written_in_place(lib):
    def forward(self, x):
        if not hasattr(self, "rows"):
            self.rows, self.at = lib.zeros(2, 3), lib.tensor(0)
        self.rows.index_copy_(0, self.at.view(1) % 2, x[None])
        self.at += 1
        return self.rows * 1

    return model_of(lib, forward)


def delay_line(lib):
    def forward(self, x):
        self.line.append(x)
        return self.line.popleft()

    return model_of(lib, forward, line=collections.deque([lib.zeros(3)] * 3))


def counts_without_an_input(lib):
    def forward(self, x):
        self.count = self.count + 1
        return x * self.count.item()

    return model_of(lib, forward, count=lib.tensor(0))


def buffer_made_by_views(lib):
    def forward(self, x):
        y = x[self.at % 3] + self.row + self.tail.sum()
        self.at += 1
        self.row += x
        return y

    buffers = {"at": lib.tensor(0).detach(), "row": lib.ones(2, 3)[1]}
    return model_of(lib, forward, buffers, tail=buffers["row"][1:])


def buffers_that_overlap(lib):
    def forward(self, x):
        self.head += x
        return self.rear * 1

    whole = lib.arange(4.0)
    return model_of(lib, forward, {"head": whole[:3], "rear": whole[1:]})


def expanded_buffer_is_assigned(lib):
    def forward(self, x):
        self.total = self.total + x
        return self.total

    return model_of(lib, forward, {"total": lib.ones(1).expand(3)})


def returns_the_buffer_that_it_replaces(lib):
    def forward(self, x):
        previous, self.last = self.last, x * 2
        return previous

    return model_of(lib, forward, {"last": lib.ones(3)})


def in_a_closure(lib):
    cache, previous = {}, lib.zeros(3)

    def forward(x):
        nonlocal previous
        cache["sum"] = cache.get("sum", lib.zeros(3)) + x * previous
        previous = x
        return cache["sum"]

    return forward


def in_the_class(lib):
    class Shared(lib.nn.Module):
        totals = [lib.zeros(3)]  # noqa: RUF012

        def forward(self, x):
            self.totals[0] = self.totals[0] + x
            return self.totals[0]

    return Shared()


def first_call_differs(lib):
    def forward(self, x):
        self.mean = x if self.mean is None else 0.9 * self.mean + 0.1 * x
        self.calls += 1
        return self.mean * self.calls, x.shape[0]

    return model_of(lib, forward, {"calls": lib.zeros(())}, mean=None)


def remembers_its_first_input(lib):
    def forward(self, x):
        if self.origin is None:
            self.origin = x
        return x - self.origin

    return model_of(lib, forward, origin=None)


def initialises_from_data(lib):
    def forward(self, x):
        if self.is_new:
            self.shift.copy_(x)
            self.is_new = False
        return x - self.shift

    return model_of(lib, forward, {"shift": lib.zeros(3)}, is_new=True)


def alternates(lib):
    def forward(self, x):
        held, self.held = self.held, x if self.held is None else None
        return x if held is None else x + held

    return model_of(lib, forward, held=None)


def widens_once(lib):
    def forward(self, x):
        self.total = self.total + x
        return self.total

    return model_of(lib, forward, total=lib.ones(()))


def changes_a_constant_once(lib):
    def forward(self, x):
        y, self.scale = x * self.scale, lib.full((3,), 2.0)
        return y

    return model_of(lib, forward, scale=lib.ones(3))


def recurrent(lib):
    def forward(self, x):
        y, hidden = self.lstm(x[None, None], self.hidden)
        self.hidden = tuple(each.detach() for each in hidden)
        return y

    lib.manual_seed(0)
    return model_of(lib, forward, lstm=lib.nn.LSTM(3, 2), hidden=None)


STEADY = [
    recurrent,
    accumulates,
    in_containers,
    starts_from_one_tensor,
    starts_from_a_parameter,
    allocated_by_the_first_call,
    allocated_and_written_in_place,
    delay_line,
    counts_without_an_input,
    buffer_made_by_views,
    buffers_that_overlap,
    expanded_buffer_is_assigned,
    returns_the_buffer_that_it_replaces,
    in_a_closure,
    in_the_class,
]
BRANCHING = [
    changes_a_constant_once,
    first_call_differs,
    remembers_its_first_input,
    initialises_from_data,
    alternates,
    widens_once,
]


def on_pytorch(function, x):
    with torch.no_grad():
        result = function(torch.tensor(x))
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: t.numpy().copy(), result)


@pytest.mark.parametrize("make", STEADY + BRANCHING)
def test_each_call_gives_what_pytorch_does(make):
    model, theirs = make(pi), make(torch)
    program = pi.export(model, (X,))
    assert ("prim.If" in str(program)) == (make in BRANCHING)
    assert str(pi.export(model, (X,))) == str(program)  # The model is as it was.
    compiled = program.compile("reference")
    assert_close([compiled(x) for x in XS], [on_pytorch(theirs, x) for x in XS])


@pytest.mark.parametrize("weights", ["external", "inputs"])
@pytest.mark.parametrize("make", [starts_from_a_parameter, first_call_differs])
def test_state_beside_weights_that_are_supplied_later(make, weights):
    model, theirs = make(pi), make(torch)
    parameters = {name: tensor.add_(1).numpy() for name, tensor in theirs.state_dict().items()}
    parameters = copy.deepcopy(parameters)
    compiled = pi.export(model, (X,), weights=weights).compile("reference", parameters=parameters)
    assert_close([compiled(x) for x in XS], [on_pytorch(theirs, x) for x in XS])


def test_a_first_call_that_differs_runs_on_iree():
    compiled = pi.export(first_call_differs(pi), (X,)).compile("iree")
    theirs = first_call_differs(torch)
    assert_close([compiled(x) for x in XS], [on_pytorch(theirs, x) for x in XS])


def test_an_object_that_is_an_argument_carries_state():
    def step(x, cache):
        cache.total = cache.total + x
        return cache.total

    cache = types.SimpleNamespace(total=pi.zeros(3))
    compiled = pi.export(step, (X, cache)).compile("reference")
    assert_close([compiled(X), compiled(X)], [X, 2 * X])
    assert cache.total.tolist() == [0, 0, 0]


class Translator(nn.Module):
    memory = None

    def encode(self, x):
        self.memory = x * 2

    def decode(self, x):
        return self.memory + x

    def forget(self):
        self.memory = None


def test_entry_points_share_attributes():
    compiled = pi.export(Translator(), {"decode": (X,), "encode": (X,), "forget": ()})
    compiled = compiled.compile("reference")
    for x in XS[1:3]:
        with pytest.raises(RuntimeError, match="call that one first"):
            compiled.decode(X)
        compiled.encode(x)
        assert_close(compiled.decode(X), x * 2 + X)
        compiled.forget()


def test_a_reset_brings_back_the_first_values():
    model = allocated_by_the_first_call(pi)
    type(model).reset = lambda self: setattr(self, "hidden", None)
    program = pi.export(model, {"forward": (X,), "reset": ()})
    assert "prim.If" not in str(program)
    compiled = program.compile("reference")
    for _ in range(2):
        assert_close([compiled(X), compiled(X)], [1 + X, 0.5 + 1.5 * X])
        compiled.reset()


def appends(self, x):
    self.rows.append(x)
    return pi.cat(self.rows).sum()


def concatenates(self, x):
    self.past = pi.cat([self.past, x])
    return self.past.sum()


def reads_further_back(self, x):
    self.rows.append(x)
    return self.rows[-3] if len(self.rows) > 2 else x


def counts_in_python(self, x):
    self.step += 1
    return x * self.step


def reads_state_with_numpy(self, x):
    self.past = self.past + 1
    return x if self.past.numpy().sum() > 4 else -x


def writes_through_an_alias(self, x):
    y = self.past * 1
    self.other += x
    self.past = self.other
    return y


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (appends, "rows grows from call to call"),
        (reads_further_back, "rows grows from call to call"),
        (concatenates, r"past is f32\[6\], but is assigned f32\[9\]"),
        (counts_in_python, "step changes from call to call"),
        (reads_state_with_numpy, "(?s)state that changes.*the first leaves past"),
        (writes_through_an_alias, "past .* shares its memory with other"),
    ],
)
def test_what_a_program_cannot_carry_is_refused_by_name(forward, message):
    past = pi.zeros(3)
    model = model_of(pi, forward, rows=[], past=past, other=pi.ones(3), step=0)
    with pytest.raises(pi.TraceError, match=message):
        pi.export(model, (X,))
    assert (model.rows, model.step, model.past is past) == ([], 0, True)


def test_state_of_a_dynamic_shape_is_refused():
    with pytest.raises(pi.TraceError, match=r"mean is kept for the next call, but is f32\[n\]"):
        pi.export(first_call_differs(pi), (pi.TensorSpec(("n",)),))


def test_overlapping_weights_that_are_supplied_later_are_refused():
    with pytest.raises(pi.TraceError, match="head is written, and shares its memory with rear"):
        pi.export(buffers_that_overlap(pi), (X,), weights="external")


def stores(self, x):
    self.last, self.step = x * self.weight, self.step + 1
    self.log.append({"loss": x.sum().item(), "selected": x[x > 0]})
    self.trail = pi.cat([getattr(self, "trail", x), x])
    return x + pi.arange(x.shape[0]) * self.weight


def caches_a_table(self, x):
    if self.length != x.shape[0] if self.last is not None else True:
        self.length, self.last = x.shape[0], pi.arange(x.shape[0]).type_as(x) * self.weight
        return x + self.last
    return x + self.last[: x.shape[0]]


def recomputes_a_constant(self, x):
    self.one = self.one.clone()
    return x + pi.arange(x.shape[0]) * self.weight * int(self.one)


@pytest.mark.parametrize("forward", [stores, caches_a_table, recomputes_a_constant])
@pytest.mark.parametrize(("size", "weights"), [(3, "embedded"), ("n", "external")])
def test_what_is_only_stored_or_cached_is_no_state(forward, size, weights):
    weight = nn.Parameter(pi.tensor(2.0))
    model = model_of(pi, forward, weight=weight, last=None, step=0, log=[], one=pi.tensor(1))
    model.length = 0
    program = pi.export(model, (pi.TensorSpec((size,)),), weights=weights)
    assert "global_store" not in str(program)
    assert (model.last, model.step, model.log, hasattr(model, "trail")) == (None, 0, [], False)
    compiled = program.compile("reference", parameters=model.state_dict())
    assert_close([compiled(x) for x in XS], [x + np.float32([0, 2, 4]) for x in XS])


def test_a_model_that_fails_is_restored():
    def forward(self, x):
        self.cache["rows"].append(x)
        self.seen.add(1)
        self.register_forward_hook(print)
        raise KeyError("late")

    model = model_of(pi, forward, cache={"rows": []}, seen=set())
    with pytest.raises(KeyError, match="late"):
        pi.export(model, (X,))
    assert (model.cache, model.seen, model._forward_hooks) == ({"rows": []}, set(), {})


def test_attributes_that_are_set_before_the_base_class_is():
    class Early(nn.Module):
        def __init__(self):
            self.rows = []
            super().__init__()

        forward = appends

    with pytest.raises(pi.TraceError, match="rows grows"):
        pi.export(Early(), (X,))


def test_a_model_that_cannot_be_traced_twice_is_exported_with_a_warning():
    table = functools.cache(lambda size: pi.arange(size) * 2)

    def forward(self, x):
        self.last = x
        return x + table(3)

    with pytest.warns(UserWarning, match="cannot be traced twice"):
        program = pi.export(model_of(pi, forward), (X,))
    assert_close(program.compile("reference")(X), X + np.float32([0, 2, 4]))


def test_an_ordinary_model_is_traced_once():
    calls = []

    def forward(self, x):
        calls.append(None)
        self.height = x.shape[0]
        self.total = self.total + x
        return self.norm(x.expand(2, 3))

    pi.export(model_of(pi, forward, {"total": pi.zeros(3)}, norm=nn.BatchNorm1d(3)), (X,))
    assert len(calls) == 1


def test_a_refusal_that_the_model_swallows_is_a_warning():
    def forgiving(x):
        try:
            scale = x.numpy().max()
        except Exception:
            scale = 1.0
        return x / scale

    with pytest.warns(UserWarning, match="caught a refusal.*depends on an input") as caught:
        pi.export(forgiving, (X,))
    line = forgiving.__code__.co_firstlineno + 2
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, line)]


def test_errors_that_pytorch_raises_too_are_caught_in_silence():
    def careful(x):
        try:
            return x.view(2)
        except RuntimeError:
            return x * x.max().item()

    with warnings.catch_warnings(action="error"):
        pi.export(careful, (X,))


def _with_a_square(lib, forward):
    return model_of(lib, forward, {"square": lib.arange(9.0).view(3, 3)})


def _assigns_a_transpose(self, x):
    flat = self.square.t().reshape(-1)
    self.square = (self.square + x).t()
    return flat


def _writes_and_assigns_a_transpose(self, x):
    self.square.flatten().add_(x[0])
    self.square = (self.square * 2).t()
    return self.square @ x


def _writes_to_what_has_its_strides(self, x):
    doubled = self.square.t_() * 2
    doubled.flatten().add_(x[0])
    return doubled


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: self.square.t_() @ x,
        lambda self, x: self.square.t_().contiguous() @ x,
        lambda self, x: self.square.t_().add_(x) @ x.contiguous(),
        lambda self, x: (self.square.t_() @ x).relu_(),
        lambda self, x: (self.square.t_() + x).flatten().relu_(),
        _assigns_a_transpose,
    ],
)
def test_state_that_is_left_with_other_strides(forward):
    compiled = pi.export(_with_a_square(pi, forward), (X,)).compile("reference")
    oracle = _with_a_square(torch, forward)
    for x in XS:
        assert_close(compiled(x), oracle(torch.tensor(x)).numpy())


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: self.square.contiguous().t_() @ x,
        lambda self, x: self.square.t_().contiguous().t_() @ x,
        lambda self, x: self.square.contiguous() + self.square.t_().flatten().add_(x[0])[0],
        lambda self, x: self.square.t_().flatten().add_(x[0]),
        _writes_and_assigns_a_transpose,
        _writes_to_what_has_its_strides,
    ],
)
def test_aliases_that_depend_on_the_strides_of_the_last_call_are_refused(forward):
    with pytest.raises(pi.TraceError, match="cannot tell whether PyTorch would"):
        pi.export(_with_a_square(pi, forward), (X,))


def test_a_write_that_depends_on_the_strides_that_another_method_leaves_is_refused():
    model = _with_a_square(pi, lambda self, x: self.square.t_() @ x)
    model.bump = lambda x: model.square.flatten().add_(x[0])
    with pytest.raises(pi.TraceError, match="cannot tell whether PyTorch would"):
        pi.export(model, {"forward": (X,), "bump": (X,)})


def test_a_plain_attribute_that_is_left_with_other_strides_is_in_doubt_too():
    model = model_of(pi, _writes_and_assigns_a_transpose, {})
    model.square = pi.arange(9.0).view(3, 3).clone()
    with pytest.raises(pi.TraceError, match="cannot tell whether PyTorch would"):
        pi.export(model, (X,))
    assert model.square.contiguous() is model.square
