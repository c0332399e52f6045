"""`torch.utils._pytree`, over the trees that `pi.export` takes apart."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pi._base import errors, trees

Context = PyTree = Any
_IsLeaf = Callable[[Any], bool] | None


class TreeSpec(NamedTuple):
    """How the leaves of a tree are nested."""

    tree: trees.Tree
    num_leaves: int


def register_pytree_node(
    cls: type,
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Any]],
    unflatten_fn: Callable[[list[Any], Any], Any],
    **_: Any,
) -> None:
    """Makes `cls` a container, in an export's arguments and results too."""
    if issubclass(cls, dict):  # pi opens these already, and names their leaves by key.
        return

    def open(value: Any) -> tuple[None, list[Any]]:
        children, context = flatten_fn(value)
        return None, [*children, _Context(context)]

    trees.REGISTERED[cls] = trees.Node(
        open, lambda _, items: unflatten_fn(items[:-1], items[-1].value)
    )


class _Context:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Context) and self.value == other.value


def tree_flatten(tree: Any, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    def stops(value: Any) -> bool:
        if isinstance(value, _Context):
            return False
        return bool(is_leaf and is_leaf(value)) or trees._node_of(type(value)) is None

    leaves: list[Any] = []
    return leaves, TreeSpec(trees.flatten(tree, stops, leaves), len(leaves))


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    leaves = list(leaves)
    if len(leaves) != treespec.num_leaves:
        raise errors.ValueError(f"the tree has {treespec.num_leaves} leaves, not {len(leaves)}")
    return trees.unflatten(treespec.tree, leaves)


def tree_leaves(tree: Any, is_leaf: _IsLeaf = None) -> list[Any]:
    return tree_flatten(tree, is_leaf)[0]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: _IsLeaf = None) -> Any:
    leaves, spec = tree_flatten(tree, is_leaf)
    return tree_unflatten(map(func, leaves, *(tree_leaves(rest, is_leaf) for rest in rests)), spec)


def _dict_flatten(d: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    return list(d.values()), list(d)


def _dict_flatten_with_keys(d: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    return list(d.items()), list(d)


def _dict_unflatten(values: Iterable[Any], context: list[Any]) -> dict[Any, Any]:
    return dict(zip(context, values, strict=True))
