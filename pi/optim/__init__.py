"""Optimizers, as in `torch.optim`. In an exported step, their state is the program's."""

from pi.optim._adam import Adam, AdamW
from pi.optim._optimizer import Optimizer
from pi.optim._sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]
