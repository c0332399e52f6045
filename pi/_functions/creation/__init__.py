"""Factories: tensors from data, from a shape, from a range, or at random."""

from pi._functions.creation import data, filled, random
from pi._functions.creation.data import as_tensor, asarray, from_numpy, frombuffer, tensor
from pi._functions.creation.filled import (
    empty,
    empty_like,
    empty_permuted,
    empty_strided,
    full,
    full_like,
    ones,
    ones_like,
    scalar_tensor,
    zeros,
    zeros_like,
)
from pi._functions.creation.random import (
    bernoulli,
    initial_seed,
    manual_seed,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
    seed,
)
from pi._functions.creation.ranges import (
    arange,
    eye,
    linspace,
    logspace,
    tril_indices,
    triu_indices,
)
from pi._functions.creation.ranges import inclusive_range as range
from pi._functions.publishing import tensor_methods

__all__ = [
    "arange",
    "as_tensor",
    "asarray",
    "bernoulli",
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "eye",
    "from_numpy",
    "frombuffer",
    "full",
    "full_like",
    "initial_seed",
    "linspace",
    "logspace",
    "manual_seed",
    "multinomial",
    "normal",
    "ones",
    "ones_like",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "range",
    "scalar_tensor",
    "seed",
    "tensor",
    "tril_indices",
    "triu_indices",
    "zeros",
    "zeros_like",
]


@tensor_methods
class Methods:
    new_empty = filled.new_empty
    new_empty_strided = filled.new_empty_strided
    new_full = filled.new_full
    new_ones = filled.new_ones
    new_tensor = data.new_tensor
    new_zeros = filled.new_zeros

    bernoulli = bernoulli
    multinomial = multinomial
    bernoulli_ = random.bernoulli_
    cauchy_ = random.cauchy_
    exponential_ = random.exponential_
    geometric_ = random.geometric_
    log_normal_ = random.log_normal_
    normal_ = random.normal_
    random_ = random.random_
    uniform_ = random.uniform_
