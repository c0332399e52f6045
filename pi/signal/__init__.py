"""Signal processing."""

from pi.signal import windows

__all__ = ["windows"]
