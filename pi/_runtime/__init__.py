"""The backends, which run linalg-on-tensors modules on flat lists of NumPy arrays."""
