// The Python side of the builder: all that is too rare, or too rich, to be worth doing in C++.
#pragma once

#include <pybind11/pybind11.h>

namespace pi {

/// The members of `pi._core.hooks`, where each is documented. They live as long as the process.
struct Hooks {
  pybind11::handle Tensor, SymInt;
  pybind11::handle buildAt, convert, defer, describe, infer, refresh, retry;

  void connect(pybind11::handle module) {
    auto fetch = [&](const char *name) { return pybind11::object(module.attr(name)).release(); };
    Tensor = fetch("Tensor");
    SymInt = fetch("SymInt");
    buildAt = fetch("build_at");
    convert = fetch("convert");
    defer = fetch("defer");
    describe = fetch("describe");
    infer = fetch("infer");
    refresh = fetch("refresh");
    retry = fetch("retry");
  }
};

inline Hooks hooks;

/// The Python class of the values that have this meta.
inline pybind11::object classOf(pybind11::handle meta) {
  return pybind11::getattr(meta, "value_class", hooks.Tensor);
}

inline bool isInstance(pybind11::handle object, pybind11::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(type.ptr()));
}

} // namespace pi
