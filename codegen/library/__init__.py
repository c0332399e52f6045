"""Translates the shape and dtype library that torch-mlir embeds into a Python package.

The package is a build product, so the rules follow whichever torch-mlir pi is built against.
"""
