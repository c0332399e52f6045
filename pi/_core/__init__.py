"""The extension, and its Python half: values, traces, aliasing and deferred tensors."""

from pi._core import extension, hooks

extension.connect(hooks)
