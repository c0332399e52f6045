"""The layers, one file to a family."""
