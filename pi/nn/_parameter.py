"""The tensors that a module owns, and how they are changed without a trace recording it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self, TypeGuard, cast

from pi._base import dtypes, errors
from pi._core import _C, aliasing, constants, deferred
from pi._core.entry import watched
from pi._core.grad_mode import grad_mode
from pi._core.ops import aten
from pi._core.tensor import Tensor, not_overriding


def _is_recipe(tensor: Tensor) -> bool:
    """Whether a tensor is deferred, and no active trace has used it."""
    cell, trace = tensor._cell, _C.active_trace()
    return cell.trace is None and (trace is None or trace.ignores(cell.root or cell))


@contextmanager
def setting_up(*tensors: Tensor) -> Iterator[None]:
    """Inside, ops record no gradients, and make recipes if these tensors are still recipes."""
    trace = _C.active_trace()
    if all(map(_is_recipe, tensors)):
        _C.activate(None)
    try:
        with grad_mode(enabled=False):
            yield
    finally:
        _C.activate(trace)


def detached(tensor: Tensor) -> Tensor:
    """An alias that needs no gradient. Unless gradients flow into it, no op is emitted."""
    if id(tensor) in watched:
        return tensor.detach()
    if not tensor._cell.tracked:
        return Tensor._of(tensor._cell)
    with setting_up(tensor):
        alias: Tensor = aten.detach(tensor)
    return alias


def _cell_to_own(data: Tensor | None, owner: type) -> _C.Cell:
    if data is None:
        return new_parameter(0)._cell
    if not isinstance(data, Tensor):
        raise errors.TypeError(f"a {owner.__name__} is made of a tensor, not {type(data).__name__}")
    if data._cell.trace is not None and not data._meta.is_dynamic:
        with suppress(constants.NotConstantError):
            data = constants.as_deferred(data._cell.trace, data, "a module's initial values")
    return detached(data)._cell


class _Owned(Tensor):
    """A tensor that `__new__` makes, from whatever arguments a subclass gives it."""

    __torch_function__ = staticmethod(not_overriding)

    if not TYPE_CHECKING:  # A type checker goes by the signature of `__new__`.

        def __init__(self, *args: object, **kwargs: object) -> None:
            pass


class _ParameterClass(type):
    """A parameter made of a subclass's instance keeps that class, and is marked instead."""

    def __instancecheck__(cls, instance: object) -> bool:
        if cls is Parameter and isinstance(instance, Tensor) and "_is_param" in vars(instance):
            return True
        return super().__instancecheck__(instance)


def _marked_as_parameter(data: Tensor, requires_grad: bool) -> Tensor:
    made = data.detach().requires_grad_(requires_grad)
    if type(made) is not type(data):
        raise errors.RuntimeError(
            f"a {type(data).__name__} cannot be a Parameter: its detach() gives a "
            f"{type(made).__name__}, and must keep the class"
        )
    vars(made)["_is_param"] = True
    return made


class Parameter(_Owned, metaclass=_ParameterClass):
    """A tensor that becomes one of a module's parameters when assigned as its attribute.

    Args:
        data: The tensor to alias. Without it, the parameter is empty.
        requires_grad: Whether `backward` gives it a gradient.
    """

    __module__ = "pi.nn.parameter"

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if watched and isinstance(data, Tensor) and id(data) in watched:
            return cast(Self, _marked_as_parameter(data, requires_grad))
        made = cls._of(_cell_to_own(data, cls))
        made.requires_grad = requires_grad
        return made

    def __repr__(self) -> str:
        return f"Parameter containing:\n{Tensor._of(self._cell, self._requires_grad)!r}"


class Buffer(_Owned):
    """A tensor that becomes one of a module's buffers when assigned as its attribute.

    A buffer is not trained. If `forward` writes to it, it is an exported program's state.

    Args:
        data: The tensor to alias. Without it, the buffer is empty.
        persistent: Whether `state_dict` includes it.
    """

    __module__ = "pi.nn.parameter"
    persistent = True

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        made = cls._of(_cell_to_own(data, cls), data is not None and data._requires_grad)
        made.persistent = persistent
        return made


def new_parameter(*shape: int, dtype: dtypes.dtype | None = None) -> Parameter:
    """A parameter for `nn.init` to fill. It is deferred even inside a trace."""
    return Parameter(new_buffer(*shape, dtype=dtype))


def new_buffer(*shape: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """Zeros, deferred even inside a trace."""
    with deferred.untraced():
        return aten.zeros(shape, dtype=dtype)


class _Uninitialized(Tensor):
    """A placeholder with a dtype but no shape, which a lazy module materializes."""

    cls_to_become: ClassVar[type[Tensor]]

    def materialize(
        self, shape: int | Sequence[int], device: object = None, dtype: dtypes.dtype | None = None
    ) -> None:
        """Gives it a shape, and makes it an ordinary tensor of its kind."""
        sizes = shape if isinstance(shape, Sequence) else (shape,)
        if not all(isinstance(size, int) for size in sizes):
            raise errors.TraceError(f"a lazy module cannot take the dynamic shape {list(sizes)}")
        self._cell = new_buffer(*sizes, dtype=dtype or self.dtype)._cell
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    @property
    def shape(self) -> NoReturn:
        raise errors.RuntimeError(
            f"an {type(self).__name__} has no shape yet: call its module, or load its weights"
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(_Uninitialized, Parameter):
    """A parameter whose shape is not known yet. `materialize` makes it a `Parameter`."""

    __module__ = "pi.nn.parameter"
    cls_to_become = Parameter

    def __new__(
        cls, requires_grad: bool = True, device: object = None, dtype: dtypes.dtype | None = None
    ) -> Self:
        return super().__new__(cls, new_buffer(0, dtype=dtype), requires_grad)


class UninitializedBuffer(_Uninitialized, Buffer):
    """A buffer whose shape is not known yet. `materialize` makes it a `Buffer`."""

    __module__ = "pi.nn.parameter"
    cls_to_become = Buffer

    def __new__(
        cls,
        requires_grad: bool = False,
        device: object = None,
        dtype: dtypes.dtype | None = None,
        persistent: bool = True,
    ) -> Self:
        made = super().__new__(cls, new_buffer(0, dtype=dtype), persistent=persistent)
        made.requires_grad = requires_grad
        return made


def is_lazy(param: object) -> TypeGuard[_Uninitialized]:
    """Whether this is an uninitialized parameter or buffer."""
    return isinstance(param, _Uninitialized)


def overwrite(target: Tensor, values: Tensor) -> Tensor:
    """Gives a tensor and its aliases other values of the same shape, recording no gradient."""
    with setting_up(target, values):
        if values.dtype is not target.dtype:
            values = aten.to.dtype(values, target.dtype)
        return aliasing.write(target, detached(values))
