"""The indexing family."""

from pi._functions.indexing import subscripts
from pi._functions.indexing.reading import (
    _unsafe_masked_index,
    argwhere,
    gather,
    index_select,
    masked_select,
    nonzero,
    nonzero_static,
    take,
    take_along_dim,
    unravel_index,
)
from pi._functions.indexing.searching import bucketize, contains, isin, searchsorted
from pi._functions.indexing.subscripts import index_put, index_put_
from pi._functions.indexing.writing import (
    _unsafe_masked_index_put_accumulate,
    fill_diagonal_,
    index_add,
    index_copy,
    index_fill,
    index_reduce,
    masked_scatter,
    out_of_order,
    put,
    scatter,
    scatter_add,
    scatter_reduce,
)
from pi._functions.publishing import in_place, tensor_methods

__all__ = [
    "_unsafe_masked_index",
    "_unsafe_masked_index_put_accumulate",
    "argwhere",
    "bucketize",
    "gather",
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_put_",
    "index_reduce",
    "index_select",
    "isin",
    "masked_scatter",
    "masked_select",
    "nonzero",
    "nonzero_static",
    "put",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "searchsorted",
    "take",
    "take_along_dim",
    "unravel_index",
]


@tensor_methods
class Methods:
    __contains__ = contains
    __getitem__ = subscripts.getitem
    __setitem__ = subscripts.setitem
    argwhere = argwhere
    fill_diagonal_ = fill_diagonal_
    gather = gather
    index_add, index_add_ = index_add, out_of_order(index_add)
    index_copy, index_copy_ = index_copy, out_of_order(index_copy)
    index_fill, index_fill_ = index_fill, in_place(index_fill)
    index_put, index_put_ = index_put, index_put_
    index_reduce, index_reduce_ = index_reduce, out_of_order(index_reduce)
    index_select = index_select
    masked_scatter, masked_scatter_ = masked_scatter, in_place(masked_scatter)
    masked_select = masked_select
    nonzero = nonzero
    nonzero_static = nonzero_static
    put, put_ = put, out_of_order(put)
    scatter, scatter_ = scatter, out_of_order(scatter)
    scatter_add, scatter_add_ = scatter_add, out_of_order(scatter_add)
    scatter_reduce, scatter_reduce_ = scatter_reduce, out_of_order(scatter_reduce)
    take = take
    take_along_dim = take_along_dim
