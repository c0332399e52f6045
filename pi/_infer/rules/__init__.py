"""Hand-written rules, for ops whose rule in the library is missing, wrong, too lax or too coarse.

The engine imports every module here. `pi._infer.registry` says how a rule is written.
"""
