"""Checks a port: `record` a model where PyTorch is, and `verify` it where pi is."""

from pi.testing._closeness import assert_close
from pi.testing._recording import record
from pi.testing._verifying import Divergence, verify

__all__ = ["Divergence", "assert_close", "record", "verify"]
