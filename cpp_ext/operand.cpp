#include "operand.h"

#include "hooks.h"

namespace pi {
namespace {

bool fits64(py::handle integer) {
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  return !overflow;
}

py::object admitIf(bool condition, py::handle source) {
  return condition ? py::reinterpret_borrow<py::object>(source) : py::object();
}

/// Python decides about what is not a plain constant or a tensor: dtypes, NumPy scalars, symbols.
py::object convert(py::handle source, Kind kind, unsigned form) {
  py::object converted = hooks.convert(source, nameOf(kind), form);
  return admitIf(converted.ptr() != Py_NotImplemented, converted);
}

/// The canonical form of one item, or null if `kind` does not admit it.
py::object loadItem(py::handle source, Kind kind, unsigned form) {
  PyObject *object = source.ptr();
  bool any = kind == Kind::Any;
  bool number = any || kind == Kind::Scalar || kind == Kind::Number || kind == Kind::Float;
  if (isInstance(source, hooks.Tensor)) {
    // In-place ops ask for `!torch.tensor`, but in pi they rebind a tensor with value semantics.
    bool tensor = kind == Kind::Tensor || kind == Kind::ValueTensor || kind == Kind::NonValueTensor;
    return admitIf(any || tensor, source);
  }
  if (source.is_none())
    return admitIf(any || kind == Kind::NoneType || (form & kOptional), source);
  if (PyBool_Check(object))
    return admitIf(any || kind == Kind::Bool || kind == Kind::Scalar, source);
  if (PyLong_CheckExact(object))
    return admitIf((number || kind == Kind::Int) && fits64(source), source);
  if (PyFloat_CheckExact(object))
    return admitIf(number, source);
  if (PyUnicode_CheckExact(object) && kind != Kind::Device)
    return admitIf(any || kind == Kind::String, source);
  if (isInstance(source, hooks.SymInt))
    return admitIf(number || kind == Kind::Int, source);
  if (!any && (PyList_Check(object) || PyTuple_Check(object)))
    return {};
  return convert(source, kind, form);
}

bool isSequence(py::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

/// Sequences become tuples, so that a view can keep its arguments.
template <class Load> py::object loadEach(py::handle source, Load load) {
  py::tuple given(py::reinterpret_borrow<py::object>(source)), items(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    py::object item = load(PyTuple_GET_ITEM(given.ptr(), i));
    if (!item)
      return {};
    PyTuple_SET_ITEM(items.ptr(), i, item.release().ptr());
  }
  return std::move(items);
}

py::object repeat(py::handle item, unsigned count) {
  py::tuple items(count);
  for (unsigned i = 0; i < count; ++i)
    PyTuple_SET_ITEM(items.ptr(), i, item.inc_ref().ptr());
  return std::move(items);
}

py::object loadList(py::handle source, Kind kind, unsigned form) {
  unsigned repeats = form >> kRepeatShift, itemForm = form & kOptionalItems ? kOptional : kOne;
  if (source.is_none())
    return admitIf(form & kOptional, source);
  if (isSequence(source)) {
    py::object items = loadEach(source, [&](py::handle x) { return loadItem(x, kind, itemForm); });
    if (items && repeats > 1 && PyTuple_GET_SIZE(items.ptr()) == 1)
      return repeat(PyTuple_GET_ITEM(items.ptr(), 0), repeats);
    return items;
  }
  if (py::object item = repeats ? loadItem(source, kind, kOne) : py::object())
    return repeat(item, repeats);
  if (isInstance(source, hooks.Tensor) || PyLong_Check(source.ptr()))
    return {};
  return convert(source, kind, form);
}

py::object loadOperand(py::handle source, Kind kind, unsigned form) {
  if (kind == Kind::Attribute || kind == Kind::ResultTypes)
    return admitIf(true, source);
  if (form & kVariadic) {
    auto load = [&](py::handle x) { return loadOperand(x, kind, form & ~kVariadic); };
    return isSequence(source) ? loadEach(source, load) : py::object();
  }
  return form & kList ? loadList(source, kind, form) : loadItem(source, kind, form);
}

} // namespace

const char *nameOf(Kind kind) {
  static const char *const names[] = {
      "Tensor",    "ValueTensor", "NonValueTensor", "Int",         "Float",
      "Bool",      "Scalar",      "Number",         "String",      "Device",
      "Generator", "NoneType",    "Dict",           "Tuple",       "LinearParams",
      "NnModule",  "Any",         "Attribute",      "ResultTypes",
  };
  return names[static_cast<size_t>(kind)];
}

Kind kindNamed(const std::string &name) {
  for (uint8_t kind = 0; kind <= static_cast<uint8_t>(Kind::ResultTypes); ++kind)
    if (name == nameOf(Kind{kind}))
      return Kind{kind};
  throw py::value_error("unknown kind of operand: " + name);
}

bool load(Argument &argument, py::handle source) {
  argument.object = loadOperand(source, argument.kind, argument.form);
  return static_cast<bool>(argument.object);
}

} // namespace pi
