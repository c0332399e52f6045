import copy

import pytest
import torch

import pi
from pi import nn
from pi.nn.utils import parametrizations, parametrize
from tests.oracle import assert_close, assert_module_matches, randn, to_numpy

X = randn(2, 4, 5)
NORMALIZED = [
    lambda t: t.nn.utils.weight_norm(t.nn.Conv1d(4, 3, 2), dim=2),
    lambda t: t.nn.utils.weight_norm(t.nn.GRU(5, 2), "weight_hh_l0", dim=None),
    lambda t: t.nn.utils.parametrizations.weight_norm(t.nn.Linear(5, 3)),
    lambda t: t.nn.utils.spectral_norm(t.nn.ConvTranspose1d(4, 3, 2), n_power_iterations=2),
    lambda t: t.nn.utils.spectral_norm(t.nn.Linear(5, 3)).eval(),
    lambda t: t.nn.utils.parametrizations.spectral_norm(t.nn.Conv1d(4, 3, 2)),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("build", NORMALIZED)
def test_normalized_weights(build):
    assert_module_matches(build, X)
    assert repr(build(pi)) == repr(build(torch))


def test_weight_norm_comes_and_goes_without_changing_the_weight():
    old = nn.Linear(3, 2)
    weight = old.weight.detach().numpy().copy()
    new = parametrizations.weight_norm(nn.Linear(3, 2))
    new.load_state_dict(nn.utils.weight_norm(old).state_dict())
    twin = copy.deepcopy(new)
    nn.utils.remove_weight_norm(old)
    parametrize.remove_parametrizations(new, "weight")
    assert type(new) is nn.Linear and list(old.state_dict()) == ["bias", "weight"]
    assert_close(to_numpy([old.weight, new.weight, twin.weight]), [weight] * 3)
    with pytest.raises(ValueError, match="no WeightNorm"):
        nn.utils.remove_weight_norm(old)


def test_spectral_norm_starts_from_a_good_estimate():
    layer = nn.Linear(2, 2)
    layer.weight.data = pi.tensor([[4.0, 0.0], [0.0, 1.0]])
    weight = parametrizations.spectral_norm(layer).eval().weight
    assert_close(to_numpy(weight), to_numpy(pi.tensor([[1, 0], [0, 0.25]])))


def test_parametrizations_chain_invert_and_cache():
    class Doubled(nn.Module):
        def forward(self, x):
            return x * 2

        def right_inverse(self, x):
            return x / 2

    layer = nn.Linear(1, 1)
    for _ in range(2):
        parametrize.register_parametrization(layer, "bias", Doubled())
    layer.bias = pi.tensor([8.0])
    assert (layer.bias.item(), layer.parametrizations.bias.original.item()) == (8, 2)
    with parametrize.cached():
        assert layer.bias is layer.bias
    assert layer.bias is not layer.bias
    with pytest.raises(ValueError, match="must keep the shape"):
        parametrize.register_parametrization(layer, "weight", nn.Flatten(0))
    assert parametrize.remove_parametrizations(layer, "bias", False).bias.item() == 2


def test_fusion():
    conv, norm = nn.Conv1d(4, 3, 2, bias=False).eval(), nn.BatchNorm1d(3).eval()
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(tensor, 1, 2)
    fused = nn.utils.fuse_conv_bn_eval(conv, norm)
    assert_close(*pi.export(lambda x: (fused(x), norm(conv(x))), (X,)).compile("reference")(X))


def test_vectors():
    layer = nn.utils.skip_init(nn.Linear, 2, 2)
    nn.utils.vector_to_parameters(pi.arange(6.0), layer.parameters())
    assert layer.weight.tolist() == [[0, 1], [2, 3]]
    assert nn.utils.parameters_to_vector(layer.parameters()).tolist() == [*range(6)]
