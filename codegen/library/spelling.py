"""How the library's ops and helpers are spelt in Python; `{0}` is the first operand.

Sizes may be symbolic, so they meet only plain operators and the prelude's `sym_*` functions.
"""

PRELUDE = (
    "FLOAT_CODES",
    "broadcast",
    "fail",
    "promote_dtypes",
    "scalar_dtype",
    "sym_ceil",
    "sym_int",
    "sym_max",
    "sym_min",
    "unknown_size",
)

_OPERATORS = {
    "+": ("add.int", "add.str", "add.t"),
    "-": ("sub", "sub.int"),
    "*": ("mul.int", "mul.int_float", "mul.float_int", "mul.left_t"),
    "/": ("div",),
    "//": ("floordiv.int",),
    "%": ("remainder.int",),
    "==": ("eq", "eq.int", "eq.bool", "eq.str"),
    "!=": ("ne.int", "ne.bool", "ne.int_list"),
    "<": ("lt", "lt.int"),
    "<=": ("le.int",),
    ">": ("gt.int",),
    ">=": ("ge.int",),
    "is": ("__is__",),
    "is not": ("__isnot__",),
}

# Ops without side effects. `{all}` is every operand, and `{rest}` all but the first.
EXPRESSIONS = {
    **{f"aten.{op}": f"{{0}} {symbol} {{1}}" for symbol, ops in _OPERATORS.items() for op in ops},
    "aten.Int.Scalar": "sym_int({0})",
    "aten.Int.bool": "sym_int({0})",
    "aten.Int.float": "sym_int({0})",
    "aten.__contains__.int_list": "{1} in {0}",
    "aten.__derive_index": "{1} + {0} * {2}",
    "aten.__getitem__.t": "{0}[{1}]",
    "aten.__not__": "not {0}",
    "aten.__range_length": "len(range({all}))",
    "aten.any.bool": "any({0})",
    "aten.ceil.Scalar": "sym_ceil({0})",
    "aten.ceil.float": "sym_ceil({0})",
    "aten.format": "{0}.format({rest})",
    "aten.len.t": "len({0})",
    "aten.neg.int": "-{0}",
    "aten.slice.t": "{0}[{1}:{2}:{3}]",
    "derefine": "{0}",
    "prim.ListConstruct": "[{all}]",
    "prim.TupleConstruct": "({all})",
    "prim.TupleIndex": "{0}[{1}]",
    "prim.abs.int": "(lambda n: sym_max(n, -n))({0})",
    "prim.max.int": "sym_max({0}, {1})",
    "prim.min.int": "sym_min({0}, {1})",
    "prim.min.self_int": "reduce(sym_min, {0})",
    "prim.unchecked_cast": "{0}",
    "promote_dtypes": "promote_dtypes({0}, {1})",
}

STATEMENTS = {
    "aten._set_item.t": "{0}[{1}] = {2}",
    "aten.append.t": "{0}.append({1})",
    "aten.insert.t": "{0}.insert({1}, {2})",
    "prim.RaiseException": "fail({0})",
}

# The library's helpers, by the last part of their names, that the prelude stands in for.
REPLACED_HELPERS = {
    "all_float_dtypes": "FLOAT_CODES",
    "broadcast": "broadcast({0}, {1})",
    "get_dtype_of_scalar": "scalar_dtype({0})",
    "hacky_get_unknown_dimension_size": "unknown_size()",
    "promote_dtypes": "promote_dtypes({0}, {1})",
}


def spell(template: str, operands: list[str]) -> str:
    """Fill in one of the templates above."""
    terms = [f"{operand}," for operand in operands]
    return template.format(*operands, all="".join(terms), rest="".join(terms[1:]))
