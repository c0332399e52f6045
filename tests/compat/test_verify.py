"""`pi.testing`: a model recorded under PyTorch, and its port verified under pi."""

import json
import math

import pytest
import torch

import pi
from pi._checkpoint import read_metadata
from tests.comparing import randn


def build(nn, activation=None):
    relu = nn.ReLU(inplace=True)
    inner = nn.Sequential(relu, nn.Linear(4, 4), activation or nn.GELU())
    return nn.Sequential(nn.Linear(3, 4), inner, nn.Linear(4, 4), relu).eval()


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("verify") / "recording.safetensors"
    pi.testing.record(build(torch.nn), (torch.from_numpy(randn(8, 3) * 4),), path, weights=True)
    return path


def verify(model, path):
    return pi.testing.verify(model, path, backend="reference")


def test_a_true_port_passes_and_is_left_alone(recording):
    model = build(pi.nn)
    before = model[0].weight.tolist()
    errors = verify(model, recording)
    assert errors.keys() == dict(model.named_modules()).keys()
    assert max(errors.values()) < 1e-5
    assert model[0].weight.tolist() == before and not model[0]._forward_hooks


@pytest.mark.parametrize(
    ("wrong", "message", "most"),
    [
        (pi.nn.GELU("tanh"), r"1\.2 \(GELU\) is the first .* off by up to", 1e-3),
        (pi.nn.Threshold(0, math.nan), r"1\.2 \(Threshold\) .* off by up to inf", math.inf),
        (pi.nn.Unflatten(0, (2, 4)), r"1\.2 .* float32\[2,4,4\], not float32\[8,4\]", math.inf),
    ],
)
def test_a_wrong_layer_is_named(recording, wrong, message, most):
    with pytest.raises(pi.testing.Divergence, match=message) as caught:
        verify(build(pi.nn, wrong), recording)
    assert caught.value.module == "1.2" and 0 < caught.value.error <= most


def test_without_recorded_weights_the_models_own_count(tmp_path):
    original, path = build(torch.nn).double(), tmp_path / "recording.safetensors"
    pi.testing.record(original, (torch.ones(2, 3).double(),), path)
    port = build(pi.nn).double()
    with pytest.raises(pi.testing.Divergence, match=r"0 \(Linear\)"):
        verify(port, path)
    port.load_state_dict({key: x.numpy() for key, x in original.state_dict().items()})
    assert verify(port, path)[""] < 1e-7


def test_bad_files_and_arguments_are_refused(recording, tmp_path):
    path, index = (
        tmp_path / "other.safetensors",
        json.loads(read_metadata(recording)["pi.recording"]),
    )
    for metadata, message in [
        (None, "not a recording"),
        ({"pi.recording": json.dumps(index)}, "damaged"),
        ({"pi.recording": json.dumps({**index, "format": 2})}, "upgrade pi"),
    ]:
        pi.save({}, path, metadata=metadata)
        with pytest.raises(pi.CheckpointError, match=message):
            verify(build(pi.nn), path)
    with pytest.raises(TypeError, match="argument of type ndarray"):
        pi.testing.record(build(torch.nn), (randn(2, 3),), path)


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        ([1.0], [1.0 + 5e-6], {}),
        ([1.0], [1.0 + 5e-5], {}),
        ([1.0], [1.1], {"rtol": 0.2, "atol": 0}),
        ([math.inf], [math.inf], {}),
        ([1.0], [math.inf], {}),
        ([math.nan], [math.nan], {}),
        ([math.nan], [math.nan], {"equal_nan": True}),
        ([2**60], [2**60 + 1], {}),
        ([1], [1.0], {}),
        ([1], [1.0], {"check_dtype": False}),
        ([1.0], [[1.0]], {}),
    ],
)
def test_assert_close_agrees_with_pytorch(actual, expected, options):
    def passes(module):
        try:
            module.testing.assert_close(module.tensor(actual), module.tensor(expected), **options)
        except AssertionError:
            return False
        return True

    assert passes(pi) == passes(torch)
