"""Independent implementations of the bundled models."""

import sys
import types


def torchvision_models():
    # Its compiled ops are built for another release of PyTorch, and the models need none of them.
    name = "torchvision._meta_registrations"
    sys.modules.setdefault(name, types.ModuleType(name))
    import torchvision.models

    return torchvision.models
