"""Nested containers, taken apart into their leaves and a description that JSON can hold.

A description is `{"leaf": index}`, `{"constant": value}`, or `{"node": kind, "keys": [...],
"items": [...]}`, where kind is "tuple", "list", "dict", or the qualified name of a class.
"""

from __future__ import annotations

import sys
import weakref
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

Tree: TypeAlias = dict[str, Any]


class Node(NamedTuple):
    """How to open a container into (keys, items), and how to make one from them."""

    open: Callable[[Any], tuple[Sequence[Any] | None, Iterable[Any]]]
    make: Callable[[Any, list[Any]], Any]


# Containers that are none of the kinds that `_node_of` knows.
REGISTERED: dict[type, Node] = {}
_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_BUILTINS: dict[str, type] = {"tuple": tuple, "list": list, "dict": dict}


def _fill_dataclass(cls: type, keys: Sequence[str], items: list[Any]) -> Any:
    made: Any = object.__new__(cls)  # Its `__post_init__` has had its say already.
    for key, item in zip(keys, items, strict=True):
        object.__setattr__(made, key, item)
    return made


def _fill_mapping(cls: Any, keys: Sequence[Any], items: list[Any]) -> Any:
    made = cls() if issubclass(cls, dict) and not hasattr(cls, "__dataclass_fields__") else None
    if made is None:
        pairs = dict(zip(keys, items, strict=True))
        return cls(**pairs) if issubclass(cls, dict) else pairs
    made.update(zip(keys, items, strict=True))
    return made


def _node_of(cls: Any) -> Node | None:
    if cls in REGISTERED:
        return REGISTERED[cls]
    if issubclass(cls, Mapping):
        return Node(lambda x: (list(x), x.values()), lambda *parts: _fill_mapping(cls, *parts))
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return Node(lambda x: (x._fields, x), lambda _, items: cls(*items))
    if issubclass(cls, (tuple, list)):
        return Node(lambda x: (None, x), lambda _, items: cls(items))
    if hasattr(cls, "__dataclass_fields__"):
        import dataclasses

        names = [field.name for field in dataclasses.fields(cls)]
        return Node(
            lambda x: (names, [getattr(x, name) for name in names]),
            lambda *parts: _fill_dataclass(cls, *parts),
        )
    return None


def flatten(value: Any, is_leaf: Callable[[Any], bool], leaves: list[Any]) -> Tree:
    """Describes `value`, and appends its leaves to `leaves`. All else is a constant."""
    if is_leaf(value):
        leaves.append(value)
        return {"leaf": len(leaves) - 1}
    cls = type(value)
    node = _node_of(cls)
    if node is None:
        return {"constant": value}
    kind = cls.__name__ if cls in _BUILTINS.values() else f"{cls.__module__}:{cls.__qualname__}"
    _classes[kind] = cls
    keys, items = node.open(value)
    tree: Tree = {"node": kind, "items": [flatten(item, is_leaf, leaves) for item in items]}
    if keys is not None:
        tree["keys"] = list(keys)
        if isinstance(value, tuple):
            tree["positional"] = True
    return tree


def _class_of(kind: str) -> Any:
    """Never imports: a saved program does not get to run code."""
    module, _, name = kind.partition(":")
    cls = _BUILTINS.get(kind) or _classes.get(kind)
    if cls is None and module in sys.modules:
        cls = vars(sys.modules[module]).get(name)
    is_record = hasattr(cls, "_fields") or hasattr(cls, "__dataclass_fields__")
    return cls if isinstance(cls, type) and (is_record or kind in (*_classes, *_BUILTINS)) else None


def unflatten(tree: Tree, leaves: Sequence[Any]) -> Any:
    if "leaf" in tree:
        return leaves[tree["leaf"]]
    if "node" not in tree:
        return tree["constant"]
    keys, items = tree.get("keys"), [unflatten(item, leaves) for item in tree["items"]]
    if (cls := _class_of(tree["node"])) and (node := _node_of(cls)):
        return node.make(keys, items)
    if keys is None:
        return tuple(items)
    if "positional" in tree:
        return namedtuple(tree["node"].replace(":", ".").rpartition(".")[2], keys)(*items)
    return dict(zip(keys, items, strict=True))


def leaf_names(tree: Tree, name: str) -> list[str]:
    """A name for each leaf, made of the keys that lead to it: `batch.images`."""
    if "node" not in tree:
        return [name] if "leaf" in tree else []
    keys = tree.get("keys", range(len(tree["items"])))
    return [
        leaf
        for key, item in zip(keys, tree["items"], strict=True)
        for leaf in leaf_names(item, f"{name}.{key}" if name else str(key))
    ]


def constants(tree: Tree) -> list[Any]:
    if "node" in tree:
        return [constant for item in tree["items"] for constant in constants(item)]
    return [tree["constant"]] if "constant" in tree else []
