"""PyTorch's side of the sweep: saves weights, an image and the output of each named model."""

import sys
import warnings

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from tests.comparing import allow_torchvision
from tests.libraries.catalog import SENSITIVITY, named, relative_error

SMALL_SIZES = (64, 96, 126)


def redraw_parameters(network):
    """Fresh models hide faults: zeros and tiny layer scales switch whole branches off."""
    for name, parameter in network.named_parameters():
        if name.endswith("weight") and parameter.squeeze().dim() > 1:
            bound = (3 / parameter[0].numel()) ** 0.5
            parameter.uniform_(-bound, bound)
        elif name.endswith("bias"):
            parameter.uniform_(-0.1, 0.1)
        elif parameter.abs().max() < 0.2:
            parameter.uniform_(-0.5, 0.5)
        else:
            parameter.mul_(torch.empty_like(parameter).uniform_(0.8, 1.2))


def fit_statistics(norm, inputs):
    """Random statistics of the input's own scale, so that the signal neither dies nor explodes."""
    scale = inputs[0].square().mean().sqrt()
    norm.running_mean.uniform_(-0.3, 0.3).mul_(scale)
    norm.running_var.uniform_(0.7, 1.3).mul_(scale**2)


def random_image(size):
    """Noise over coarse blotches, since pooling makes all images of pure noise look alike."""
    blotches = nn.functional.interpolate(torch.randn(1, 3, 3, 3), size, mode="bilinear")
    return blotches + 0.5 * torch.randn(1, 3, size, size)


def first_accepted_image(network):
    config = getattr(network, "pretrained_cfg", {})
    usual = config.get("input_size", [224])[-1]
    for size in () if config.get("fixed_input_size") else SMALL_SIZES:
        try:
            network(image := random_image(size))
            return image
        except (AssertionError, RuntimeError, ValueError):
            continue
    network(image := random_image(usual))
    return image


@torch.no_grad()
def record(model):
    torch.manual_seed(0)
    network = model.build()
    redraw_parameters(network)
    norms = [norm for norm in network.modules() if getattr(norm, "running_var", None) is not None]
    hooks = [norm.register_forward_pre_hook(fit_statistics) for norm in norms]
    image = first_accepted_image(network)
    for hook in hooks:
        hook.remove()

    output = network(image).numpy()
    change = relative_error(network(random_image(image.shape[-1])).numpy(), output)
    assert change > SENSITIVITY, f"another image changes the output of {model} by only {change}"
    weights = {name: tensor.contiguous().clone() for name, tensor in network.state_dict().items()}
    model.path("").mkdir(parents=True, exist_ok=True)
    save_file(weights, model.path("weights.safetensors"))
    np.savez(model.path("sample.npz"), image=image.numpy(), output=output)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    allow_torchvision()
    for model in named(sys.argv[1:]):
        record(model)
