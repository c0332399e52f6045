// `Value`, the base of `pi.Tensor` and the scalar values, and the `Cell` that it points to.
// Every op allocates one of each, so they are plain CPython types and not pybind11 classes.
#pragma once

#include "interop.h"

namespace pi {

/// A tensor's contents and its place among its aliases. Several values may share one.
struct Cell {
  PyObject ob_base;
  PyObject *meta;

  // The contents: an SSA value of a trace, or else a recipe.
  PyObject *trace;
  MlirValue value;
  PyObject *recipe;
  char tracked; ///< Whether gradients flow into the contents.

  // A view is result `index` of `schema`, called on `source` and then `args`.
  Cell *source;
  PyObject *schema;
  PyObject *args;
  Py_ssize_t index;
  Cell *root;
  /// On a root, how often it was written. On a view, the root's count when it was last computed.
  Py_ssize_t version;

  bool isStale() const { return root && version != root->version; }
  void link(Cell *source, py::handle schema, py::handle args, Py_ssize_t index);
  py::handle object() { return &ob_base; }
};

struct Value {
  PyObject ob_base;
  Cell *cell;
  char requiresGrad;
};

inline PyTypeObject *valueType, *cellType;

inline bool isValue(py::handle object) { return PyObject_TypeCheck(object.ptr(), valueType); }
inline Value &asValue(py::handle object) { return *reinterpret_cast<Value *>(object.ptr()); }
Cell &asCell(py::handle object);

/// The cell of a `Value`. Throws if it has none, as after a bare `__new__`.
Cell &cellOf(py::handle value);

/// A new instance of `type`, with a new cell that holds `value`.
py::object makeValue(py::handle type, py::handle meta, py::handle trace, MlirValue value);

void bindValues(py::module_ &module);

} // namespace pi
