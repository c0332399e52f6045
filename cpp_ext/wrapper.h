// All that a generated wrapper needs: a way to build its op, and a way to be bound.
#pragma once

#include "operand.h"

#include <initializer_list>

namespace pi {

/// An op of the dialect. What Python knows about it is fetched on first use.
struct Op {
  const char *name;             ///< As MLIR spells it: `torch.aten.add.Tensor`.
  PyObject *schema = nullptr;   ///< Its `OpSchema`.
  PyObject *delegate = nullptr; ///< Builds it in the builder's place, unless None.
};

/// The types that ODS gives an op's results. Inference makes them precise.
template <class... Results> using Returns = py::object;
using Loc = py::handle;
using Ip = py::handle;

/// The one path by which every wrapper makes its op.
py::object build(Op &op, std::initializer_list<const Argument *> arguments, Loc loc, Ip ip);

/// Gathers wrappers into one Python function, which tries them in order.
class Overloads {
public:
  explicit Overloads(const char *name) : name(name) {}

  /// `names` ends with `py::kw_only()` or a keyword-only argument: `loc` and `ip` follow it.
  template <class Function, class... Names> void def(Function *wrapper, const Names &...names) {
    function = py::cpp_function(wrapper, py::name(name), py::sibling(function), names...,
                                py::arg("loc") = py::none(), py::arg("ip") = py::none());
  }

  const char *name;
  py::object function = py::none();
};

/// Wrappers are bound on first use, so importing pi does not pay for the whole dialect.
struct Wrapper {
  const char *name; ///< As `pi.ops` spells it: `aten.add.Tensor`.
  void (*bind)(Overloads &);
};

/// A generated file's wrappers. Constructing one registers them.
struct Shard {
  Shard(std::initializer_list<Wrapper> wrappers);
};

} // namespace pi
