"""Writes models.txt, for when a library's version changes: python -m tests.libraries.choosing"""

import collections
import math
import re
import warnings

import torch

from tests.comparing import allow_torchvision
from tests.libraries.catalog import TABLE, Model


class TooLarge(Exception):
    pass


def count_parameters(model, limit):
    """Allocates nothing, and gives up on a model that is far beyond the limit."""
    total = 0

    def add(module, name, parameter):
        nonlocal total
        total += parameter.numel()
        if total > 1.5 * limit:  # A constructor may replace some of what it has registered.
            raise TooLarge

    hook = torch.nn.modules.module.register_module_parameter_registration_hook(add)
    try:
        with torch.device("meta"):
            return sum(parameter.numel() for parameter in model.build().parameters())
    except TooLarge:
        return math.inf
    finally:
        hook.remove()


def timm_choices():
    import timm

    for file in timm.list_modules():
        # The models called test_* are toys, made for timm's own tests.
        names = timm.list_models(module=file, exclude_filters="test_*")
        best = math.inf, ""
        for name in sorted(names, key=lambda name: not re.search("atto|nano|tiny|small", name)):
            best = min(best, (count_parameters(Model("timm", file, name), best[0]), name))
        yield "timm", file, best[1]


def torchvision_choices():
    from torchvision import models

    families = collections.defaultdict(list)
    for name in models.list_models(models):
        size = models.get_model_weights(name).DEFAULT.meta["num_params"]
        families[models.get_model_builder(name).__module__.split(".")[-1]].append((size, name))
    for file, members in sorted(families.items()):
        yield "torchvision", file, min(members)[1]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    allow_torchvision()
    rows = [*torchvision_choices(), *timm_choices()]
    TABLE.write_text("".join(f"{library:12}{file:27}{name}\n" for library, file, name in rows))
