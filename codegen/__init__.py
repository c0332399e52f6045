"""Generates pi's op wrappers from the torch dialect's ODS. See `docs/generator.md`."""
