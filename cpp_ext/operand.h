// Typed operands, and the caster that checks Python arguments against them.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>

namespace pi {

namespace py = pybind11;

/// What an ODS type constraint admits, once `optional` and `list` are taken off.
enum class Kind : uint8_t {
  Tensor,
  ValueTensor,
  NonValueTensor,
  Int,
  Float,
  Bool,
  Scalar,
  Number,
  String,
  Device,
  Generator,
  NoneType,
  Dict,
  Tuple,
  LinearParams,
  NnModule,
  Any,
  Attribute,
  ResultTypes,
};

const char *nameOf(Kind kind);
Kind kindNamed(const std::string &name);

/// What is wrapped around a `Kind`.
enum Form : unsigned {
  kOne = 0,
  kOptional = 1,      ///< None is admitted.
  kList = 2,          ///< A `!torch.list`.
  kOptionalItems = 4, ///< The list may hold None.
  kVariadic = 8,      ///< Any number of operands, passed as one sequence.
  kCode = 16,         ///< An int that stands for a dtype, a layout or a memory format.
};
constexpr unsigned kRepeatShift = 8;

/// One checked argument: a native constant, a pi value, a symbol, or a tuple of these.
struct Argument {
  py::object object;
  Kind kind;
  unsigned form;
};

template <Kind K, unsigned F = kOne> struct Operand : Argument {
  Operand() : Argument{{}, K, F} {}
  template <unsigned Extra> using With = Operand<K, F | Extra>;
};

/// PyTorch's `int[N]`: one int stands for N of them.
template <class T, unsigned N> using Repeated = typename T::template With<N << kRepeatShift>;
template <class T> using Coded = typename T::template With<kCode>;
template <class T> using Optional = typename T::template With<kOptional>;
template <class T> using Variadic = typename T::template With<kVariadic>;
using Attribute = Operand<Kind::Attribute>;
using ResultTypes = Operand<Kind::ResultTypes, kOptional>;

/// Stores `source` in `argument`, in canonical form, if it meets the argument's constraint.
/// This emits nothing: a later argument may still reject the overload.
bool load(Argument &argument, py::handle source);

} // namespace pi

namespace pybind11::detail {

template <pi::Kind K, unsigned F> struct type_caster<pi::Operand<K, F>> {
  using Operand = pi::Operand<K, F>;
  PYBIND11_TYPE_CASTER(Operand, const_name("Operand"));
  bool load(handle source, bool) { return pi::load(value, source); }
};

} // namespace pybind11::detail
