"""Reverse-mode gradients: they read a trace's IR backwards, and emit ordinary ops."""
