"""The pointwise family."""

from pi._functions.publishing import tensor_methods

__all__: list[str] = []


@tensor_methods
class Methods:
    pass
