import sys
import types

# torchvision's compiled ops are built for another release of PyTorch. Its models need none of
# them, and transformers imports it wherever it is installed.
_NAME = "torchvision._meta_registrations"
sys.modules.setdefault(_NAME, types.ModuleType(_NAME))
