"""From a model to a `Program`, and from a `Program` to something that runs."""
