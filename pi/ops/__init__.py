"""One typed wrapper for each op of the torch dialect.

`aten.add.Tensor(x, y, alpha=2)` is one overload, and `aten.add(x, y)` picks it. Operands go by
position or by their schema name, and every wrapper takes `loc=` and `ip=`.
"""

from pi._core.ops import NAMESPACES as _NAMESPACES

globals().update(_NAMESPACES)
__all__ = list(_NAMESPACES)
