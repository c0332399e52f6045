"""Rewrites that exist only to get round a fault or a gap downstream, by family of ops.

The rewriter imports every module here. `pi._lowering.table` says how one is written.
"""
