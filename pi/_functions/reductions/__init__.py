"""Reductions, running totals, sorting and softmax."""

from pi._functions.publishing import in_place, tensor_methods
from pi._functions.reductions.extrema import amax, amin, aminmax, argmax, argmin, max, min
from pi._functions.reductions.norms import norm
from pi._functions.reductions.ordering import argsort, kthvalue, msort, sort, topk
from pi._functions.reductions.scans import cumprod, cumsum, logcumsumexp
from pi._functions.reductions.softmaxes import log_softmax, softmax
from pi._functions.reductions.sums import (
    all,
    any,
    count_nonzero,
    logsumexp,
    mean,
    nanmean,
    nansum,
    prod,
    std,
    std_mean,
    sum,
    sum_to_size,
    trace,
    var,
    var_mean,
)

__all__ = [
    "all",
    "amax",
    "amin",
    "aminmax",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "kthvalue",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "max",
    "mean",
    "min",
    "msort",
    "nanmean",
    "nansum",
    "norm",
    "prod",
    "softmax",
    "sort",
    "std",
    "std_mean",
    "sum",
    "topk",
    "trace",
    "var",
    "var_mean",
]


@tensor_methods
class Methods:
    all = all
    amax = amax
    amin = amin
    aminmax = aminmax
    any = any
    argmax = argmax
    argmin = argmin
    argsort = argsort
    count_nonzero = count_nonzero
    cumprod = cumprod
    cumprod_ = in_place(cumprod)
    cumsum = cumsum
    cumsum_ = in_place(cumsum)
    kthvalue = kthvalue
    log_softmax = log_softmax
    logcumsumexp = logcumsumexp
    logsumexp = logsumexp
    max = max
    mean = mean
    min = min
    msort = msort
    nanmean = nanmean
    nansum = nansum
    norm = norm
    prod = prod
    softmax = softmax
    sort = sort
    std = std
    sum = sum
    sum_to_size = sum_to_size
    topk = topk
    trace = trace
    var = var
