// The extension's entry point, and the lazy binding of the generated wrappers.
#include "guarded_call.h"
#include "hooks.h"
#include "inference.h"
#include "trace.h"

namespace pi {
namespace {

std::unordered_map<std::string_view, Wrapper> &wrappers() {
  static std::unordered_map<std::string_view, Wrapper> all;
  return all;
}

/// One Python function that tries the named wrappers in order, and then `hooks.retry`.
py::object bindWrappers(const std::string &title, py::tuple names) {
  py::options options;
  options.disable_function_signatures();
  Overloads overloads(title.c_str());
  for (py::handle name : names)
    wrappers().at(utf8(name)).bind(overloads);
  return py::cpp_function(
      [title, names](py::args args, py::kwargs kwargs) {
        return hooks.retry(title, names, args, kwargs);
      },
      py::name(title.c_str()), py::sibling(overloads.function));
}

PyObject *callShortcut(PyObject *pair, PyObject *const *args, Py_ssize_t count, PyObject *names) {
  bool onTensors =
      count == 2 && isInstance(args[0], hooks.Tensor) && isInstance(args[1], hooks.Tensor);
  return PyObject_Vectorcall(PyTuple_GET_ITEM(pair, onTensors ? 0 : 1), args, count, names);
}

/// A method that calls `direct` on two tensors, with no Python frame, and otherwise `general`.
py::object shortcut(py::handle direct, py::handle general) {
  static PyMethodDef definition{
      "operator", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(callShortcut)),
      METH_FASTCALL | METH_KEYWORDS, "An arithmetic operator."};
  auto owned = [](PyObject *made) {
    return made ? py::reinterpret_steal<py::object>(made) : throw py::error_already_set();
  };
  py::object function = owned(PyCFunction_New(&definition, py::make_tuple(direct, general).ptr()));
  return owned(PyInstanceMethod_New(function.ptr()));
}

/// Whether two dicts are sure to hold the very same values, in order.
bool sameValues(py::handle a, py::handle b) {
  if (!PyDict_Check(a.ptr()) || !PyDict_Check(b.ptr()) ||
      PyDict_Size(a.ptr()) != PyDict_Size(b.ptr()))
    return false;
  PyObject *ours, *theirs;
  for (Py_ssize_t i = 0, j = 0; PyDict_Next(a.ptr(), &i, nullptr, &ours);)
    if (!PyDict_Next(b.ptr(), &j, nullptr, &theirs) || ours != theirs)
      return false;
  return true;
}

/// An argument as its caster would have it, or NotImplemented.
py::object check(py::handle source, const std::string &kind, unsigned form) {
  Argument argument{{}, kindNamed(kind), form};
  return load(argument, source) ? argument.object
                                : py::reinterpret_borrow<py::object>(Py_NotImplemented);
}

} // namespace

Shard::Shard(std::initializer_list<Wrapper> shard) {
  for (const Wrapper &wrapper : shard)
    wrappers().emplace(wrapper.name, wrapper);
}

} // namespace pi

PYBIND11_MODULE(_C, module) {
  using namespace pi;
  bindValues(module);
  Trace::bind(module);
  bindGuardedCall(module);
  module.def("connect", [](py::handle python) { hooks.connect(python); });
  module.def("bind", &bindWrappers);
  module.def("shortcut", &shortcut);
  module.def("same_values", &sameValues);
  module.def("check", &check);
  module.def("clear_inference_cache", &clearInferenceCache);
}
