#include "value.h"

#include <structmember.h>

namespace pi {
namespace {

template <class T> void assign(T *&slot, T *object) {
  T *old = slot;
  Py_XINCREF(reinterpret_cast<PyObject *>(object));
  slot = object;
  Py_XDECREF(reinterpret_cast<PyObject *>(old));
}

py::object allocate(PyTypeObject *type) {
  PyObject *object = type->tp_alloc(type, 0);
  if (!object)
    throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

void release(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

void deallocateCell(PyObject *self) {
  Cell &cell = *reinterpret_cast<Cell *>(self);
  // A chain of views can be longer than the stack is deep, so it is freed in a loop.
  while (cell.source && Py_REFCNT(cell.source->object().ptr()) == 1)
    assign(cell.source, cell.source->source);
  for (PyObject *member : {cell.meta, cell.trace, cell.recipe, cell.schema, cell.args})
    Py_XDECREF(member);
  assign<Cell>(cell.source, nullptr);
  assign<Cell>(cell.root, nullptr);
  release(self);
}

void deallocateValue(PyObject *self) {
  assign<Cell>(asValue(self).cell, nullptr);
  release(self);
}

PyObject *getCell(PyObject *self, void *) {
  if (Cell *cell = asValue(self).cell)
    return cell->object().inc_ref().ptr();
  return PyErr_Format(PyExc_TypeError, "this %s was never initialised", Py_TYPE(self)->tp_name);
}

int setCell(PyObject *self, PyObject *cell, void *) {
  if (!cell || Py_TYPE(cell) != cellType) {
    PyErr_SetString(PyExc_TypeError, "expected a Cell");
    return -1;
  }
  assign(asValue(self).cell, reinterpret_cast<Cell *>(cell));
  return 0;
}

PyMemberDef cellMembers[] = {
    {"meta", T_OBJECT, offsetof(Cell, meta), 0, nullptr},
    {"trace", T_OBJECT, offsetof(Cell, trace), READONLY, nullptr},
    {"recipe", T_OBJECT, offsetof(Cell, recipe), READONLY, nullptr},
    {"tracked", T_BOOL, offsetof(Cell, tracked), 0, nullptr},
    {"source", T_OBJECT, offsetof(Cell, source), READONLY, nullptr},
    {"schema", T_OBJECT, offsetof(Cell, schema), READONLY, nullptr},
    {"args", T_OBJECT, offsetof(Cell, args), READONLY, nullptr},
    {"index", T_PYSSIZET, offsetof(Cell, index), READONLY, nullptr},
    {"root", T_OBJECT, offsetof(Cell, root), READONLY, nullptr},
    {"version", T_PYSSIZET, offsetof(Cell, version), 0, nullptr},
    {},
};

PyMemberDef valueMembers[] = {
    {"_requires_grad", T_BOOL, offsetof(Value, requiresGrad), 0, nullptr},
    {},
};

PyGetSetDef valueProperties[] = {{"_cell", getCell, setCell, nullptr, nullptr}, {}};

PyTypeObject *define(py::module_ &module, const char *name, PyType_Spec spec) {
  PyObject *type = PyType_FromSpec(&spec);
  if (!type)
    throw py::error_already_set();
  module.attr(name) = py::handle(type);
  return reinterpret_cast<PyTypeObject *>(type);
}

py::object makeCell(py::handle meta) {
  py::object cell = allocate(cellType);
  asCell(cell).meta = meta.inc_ref().ptr();
  return cell;
}

void copyContents(Cell &target, const Cell &source) {
  target.value = source.value;
  target.tracked = source.tracked;
  assign(target.trace, source.trace);
  assign(target.recipe, source.recipe);
}

} // namespace

Cell &asCell(py::handle object) {
  if (Py_TYPE(object.ptr()) != cellType)
    throw py::type_error("expected a Cell");
  return *reinterpret_cast<Cell *>(object.ptr());
}

Cell &cellOf(py::handle value) {
  if (!isValue(value) || !asValue(value).cell)
    throw py::type_error("expected an initialised pi value");
  return *asValue(value).cell;
}

void Cell::link(Cell *source, py::handle schema, py::handle args, Py_ssize_t index) {
  assign(this->source, source);
  assign(this->schema, schema.ptr());
  assign(this->args, args.ptr());
  this->index = index;
  assign(root, source->root ? source->root : source);
  version = root->version;
}

py::object makeValue(py::handle type, py::handle meta, py::handle trace, MlirValue value) {
  py::object result = allocate(reinterpret_cast<PyTypeObject *>(type.ptr()));
  Cell &cell = asCell(makeCell(meta).release());
  cell.trace = trace.inc_ref().ptr();
  cell.value = value;
  asValue(result).cell = &cell;
  return result;
}

void bindValues(py::module_ &module) {
  static PyType_Slot cellSlots[] = {
      {Py_tp_dealloc, reinterpret_cast<void *>(deallocateCell)},
      {Py_tp_members, cellMembers},
      {},
  };
  static PyType_Slot valueSlots[] = {
      {Py_tp_new, reinterpret_cast<void *>(PyType_GenericNew)},
      {Py_tp_dealloc, reinterpret_cast<void *>(deallocateValue)},
      {Py_tp_members, valueMembers},
      {Py_tp_getset, valueProperties},
      {},
  };
  cellType = define(module, "Cell",
                    {"pi._core._C.Cell", sizeof(Cell), 0,
                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, cellSlots});
  valueType = define(module, "Value",
                     {"pi._core._C.Value", sizeof(Value), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, valueSlots});

  module.def("deferred_cell", [](py::handle meta, py::handle recipe) {
    py::object cell = makeCell(meta);
    asCell(cell).recipe = recipe.inc_ref().ptr();
    return cell;
  });
  module.def("copy_cell", [](py::handle source, py::handle meta) {
    py::object cell = makeCell(meta);
    copyContents(asCell(cell), asCell(source));
    return cell;
  });
  module.def("copy_contents", [](py::handle target, py::handle source) {
    copyContents(asCell(target), asCell(source));
  });
  module.def("link",
             [](py::handle view, py::handle source, py::handle schema, py::handle args,
                Py_ssize_t index) { asCell(view).link(&asCell(source), schema, args, index); });
  module.def("capsule", [](py::handle cell) { return wrap(asCell(cell).value); });
  module.def("address", [](py::handle value) {
    bool isCell = Py_TYPE(value.ptr()) == cellType;
    MlirValue handle = isCell ? asCell(value).value : unwrap<MlirValue>(value);
    return reinterpret_cast<uintptr_t>(handle.ptr);
  });
}

} // namespace pi
