"""PyTorch does not say which of several equal elements an op picks. This keeps what it does say."""

import numpy as np

# The parameters that follow the input.
_PARAMETERS = {
    "torch.argsort": ("dim", "descending"),
    "torch.kthvalue": ("k", "dim", "keepdim"),
    "torch.median": ("dim", "keepdim"),
    "torch.mode": ("dim", "keepdim"),
    "torch.nanmedian": ("dim", "keepdim"),
    "torch.sort": ("dim", "descending"),
    "torch.topk": ("k", "dim", "largest", "sorted"),
}


def specified_part(sample, result):
    """`result`, with its indices replaced by their type, what they pick, and whether any repeat."""
    if not isinstance(sample.function, str) or sample.function not in _PARAMETERS:
        return result
    source, *rest = sample.args
    given = dict(zip(_PARAMETERS[sample.function], rest, strict=False)) | sample.kwargs
    has_indices = sample.function == "torch.argsort" or isinstance(result, (tuple, list))
    if not has_indices or given.get("stable") or source.ndim == 0:
        return result
    *values, indices = result if isinstance(result, (tuple, list)) else [result]
    dim = given.get("dim", -1)
    assert ((indices >= 0) & (indices < source.shape[dim])).all(), "an index is out of range"
    along = indices if indices.ndim == source.ndim else np.expand_dims(indices, dim)
    picked = np.take_along_axis(source, along, dim)
    if not given.get("sorted", True):
        np.testing.assert_array_equal(values[0], picked)
        values, picked = [np.sort(values[0], dim)], np.sort(picked, dim)
    repeats = np.diff(np.sort(along, dim), axis=dim) == 0
    return [*values, np.zeros_like(indices), picked, repeats]
