import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import torch

import pi
from pi import nn
from tests.oracle import assert_close, randn, to_numpy

SPEC = pi.TensorSpec((2, 3))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
        self.head = nn.Linear(3, 3, bias=False)
        self.head.weight = self.body[0].weight

    def forward(self, x):
        return self.head(self.body(x))


def arrays(model):
    return {key: np.array(to_numpy(value)) + 1 for key, value in model.state_dict().items()}


def assorted(t):
    layers, model = t.nn, t.nn.Module()
    shared = layers.Linear(1, 2)
    model.scale = layers.Parameter(t.ones(2), requires_grad=False)
    model.count = layers.Buffer(t.zeros(1, dtype=t.int64))
    model.register_buffer("cache", t.zeros(1), persistent=False)
    model.register_parameter("nothing", None)
    model.items = layers.ModuleList([shared, shared, layers.Identity(), layers.Bilinear(1, 2, 3)])
    model.items.insert(3, layers.Sequential(layers.Dropout()) * 2)
    model.named = layers.Sequential(OrderedDict(a=shared, b=layers.Identity(), c=shared))[1:]
    model.table = layers.ModuleDict({"z": layers.LazyLinear(2), "a": None})
    model.vectors = layers.ParameterList([t.ones(2, 3), model.scale, "text"])
    model.by_name = layers.ParameterDict({"z": t.ones(1), "a": t.ones(2)})
    del model.items[2]
    model.set_submodule("table.b", layers.Identity())
    return model


@pytest.mark.parametrize(
    "view",
    [
        repr,
        lambda m: list(m.state_dict()),
        lambda m: m.state_dict(prefix="p.")._metadata,
        lambda m: [(name, x.requires_grad) for name, x in m.named_parameters()],
        lambda m: [name for name, _ in m.named_parameters("p", remove_duplicate=False)],
        lambda m: [name for name, _ in m.named_buffers()],
        lambda m: [name for name, _ in m.named_modules()],
        lambda m: [name for name, _ in m.items.named_children()],
        lambda m: [str(x.dtype) for x in m.half().state_dict().values()],
        lambda m: [part.training for part in m.eval().modules()],
        lambda m: m.get_parameter("items.0.bias") is m.get_submodule("named.c").bias,
    ],
)
def test_structure_is_pytorchs(view):
    assert view(assorted(pi)) == view(assorted(torch))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, m: setattr(m, "scale", t.ones(2)),
        lambda t, m: setattr(m, "items", 3),
        lambda t, m: setattr(m, "count", 3),
        lambda t, m: m.register_buffer("a.b", None),
        lambda t, m: m.add_module("scale", None),
        lambda t, m: m.get_submodule("items.9"),
        lambda t, m: m.get_buffer("scale"),
        lambda t, m: m.items[9],
        lambda t, m: m.to(t.int64),
        lambda t, m: m.train("yes"),
        lambda t, m: m(),
        lambda t, m: t.nn.Parameter(t.ones(1, dtype=t.int64)),
    ],
)
def test_misuse(misuse):
    with pytest.raises(Exception) as refusal:
        misuse(torch, assorted(torch))
    with pytest.raises(refusal.type) as ours:
        misuse(pi, assorted(pi))
    assert isinstance(ours.value, pi.Error)


def test_hooks():
    def log(t):
        layer, seen = t.nn.Identity(), []
        layer.register_forward_pre_hook(lambda m, args: args[0] + 1)
        layer.register_forward_pre_hook(
            lambda m, args, kwargs: ((kwargs["x"] * 2,), {}), prepend=True, with_kwargs=True
        )
        layer.register_forward_hook(lambda m, args, out: seen.append(out), always_call=True)
        with layer.register_forward_hook(lambda m, args, kwargs, out: -out, with_kwargs=True):
            seen.append(layer(x=3))
        seen.append(layer(x=4))
        with pytest.raises(KeyError):
            layer()
        return seen

    assert log(pi) == log(torch)


@pytest.mark.parametrize(
    "convert",
    [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), lambda m: m.double().float()],
)
def test_ties_and_values_survive(convert):
    model = Net()
    before, converted = arrays(model), convert(model)
    assert converted.head.weight is converted.body[0].weight
    assert type(converted.head.weight) is nn.Parameter and converted.head.weight.requires_grad
    assert_close(arrays(converted), before)


def test_loading_casts_copies_and_reaches_views():
    model = Net()
    state, row = arrays(model), model.head.weight.detach()[0]
    given = {key: value.astype(np.float64) for key, value in state.items()}
    assert repr(model.load_state_dict(given)) == "<All keys matched successfully>"
    given["head.weight"][:] = 0
    assert_close(to_numpy(dict(model.state_dict())), {k: np.asarray(v) for k, v in state.items()})
    assert_close(to_numpy(row), state["head.weight"][0])
    model.load_state_dict(given, assign=True)
    assert model.head.weight.dtype is pi.float64 and model.head.weight.requires_grad


def test_a_read_only_map_is_shared(tmp_path):
    np.save(tmp_path / "w.npy", randn(3, 3))
    mapped, layer = np.load(tmp_path / "w.npy", mmap_mode="r"), nn.Linear(3, 3, bias=False)
    layer.load_state_dict({"weight": mapped})
    assert np.shares_memory(to_numpy(layer.weight), mapped)


def test_a_failed_load_tells_all_and_changes_nothing():
    model = Net()
    before = arrays(model)
    state = before | {"body.0.bias": randn(4), "body.1.bias": "text", "extra": randn(1)}
    del state["body.1.weight"], state["body.1.num_batches_tracked"]
    with pytest.raises(pi.CheckpointError) as error:
        model.load_state_dict(state)
    for part in ('"body.1.weight".', '"extra".', "body.0.bias: [4]", "body.1.bias must be"):
        assert part in str(error.value)
    assert "num_batches_tracked" not in str(error.value)
    assert_close(arrays(model), before)
    assert model.head.load_state_dict({"x": randn(1)}, strict=False) == (["weight"], ["x"])


@pytest.mark.parametrize(
    ("wrap", "advice"),
    [
        (lambda s: {f"module.{k}": v for k, v in s.items()}, r"removeprefix\('module\.'\)"),
        (lambda s: {k[5:]: v for k, v in s.items()}, r"get_submodule\('body'\)"),
        (lambda s: {"epoch": 3, "model": s}, r"checkpoint\['model'\]"),
    ],
)
def test_advice(wrap, advice):
    with pytest.raises(pi.CheckpointError, match=advice):
        Net().load_state_dict(wrap(arrays(Net())))


def test_extra_state_and_state_hooks():
    class Noted(nn.Module):
        def get_extra_state(self):
            return self.note

        def set_extra_state(self, state):
            self.note = state

    source, target = Noted(), Noted()
    source.note = {"a": 1}
    source.register_state_dict_post_hook(lambda m, state, *_: state.update(old=1))
    target.register_load_state_dict_pre_hook(lambda m, state, *_: state.pop("old"))
    target.load_state_dict(source.state_dict())
    assert target.note == {"a": 1}


def test_errors_and_locations_name_the_module():
    model = Net()
    assert '"body.0"' in pi.export(model, (SPEC,)).module.operation.get_asm(enable_debug_info=True)
    model.head = nn.Linear(4, 1)
    with pytest.raises(pi.ShapeError, match=r"\n  in Net\.head \(Linear\)\n"):
        pi.export(model, (SPEC,))


def test_lazy_modules_take_shapes_from_an_export_or_a_checkpoint():
    def build():
        return nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d()).eval()

    model, other, x = build(), build(), randn(2, 3)
    program = pi.export(model, (SPEC,), weights="external")
    assert repr(model) == repr(nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)))
    state = to_numpy(dict(model.state_dict()))
    other.load_state_dict(state)
    expected = pi.export(other, (SPEC,)).compile("reference")(x)
    assert_close(program.compile("reference", parameters=state)(x), expected)


def test_every_layer_of_pytorch_is_there():
    classes = {name: x for name, x in vars(torch.nn).items() if isinstance(x, type)}
    layers = [name for name, x in classes.items() if issubclass(x, torch.nn.Module)]
    assert [name for name in layers if not hasattr(nn, name)] == ["DataParallel"]
    with pytest.raises(AttributeError, match="nearest name is 'Linear'"):
        nn.Liner(1, 1)
