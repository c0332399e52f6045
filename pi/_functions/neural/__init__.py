"""The neural family."""

from pi._functions.neural.embedding import embedding, embedding_bag, embedding_renorm_
from pi._functions.publishing import tensor_methods

__all__ = [
    "embedding",
    "embedding_bag",
    "embedding_renorm_",
]


@tensor_methods
class Methods:
    pass
