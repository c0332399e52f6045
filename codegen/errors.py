"""The one way in which the generator stops."""


class GeneratorError(Exception):
    """The input cannot be turned into wrappers. The message names the op and the cure."""
