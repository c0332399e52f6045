// Passing handles and strings between this extension and `torch_mlir.ir`, which uses nanobind.
#pragma once

#include "mlir_c_api.h"

#include <pybind11/pybind11.h>

#include <string>
#include <string_view>

namespace pi {

namespace py = pybind11;

/// The C handle inside a `torch_mlir.ir` object; null for None.
template <class Handle> Handle unwrap(py::handle object) {
  if (object.is_none())
    return {nullptr};
  return {py::capsule(object.attr("_CAPIPtr")).get_pointer()};
}

/// What `torch_mlir.ir.Value._CAPICreate` takes.
inline py::capsule wrap(MlirValue value) {
  return py::capsule(value.ptr, "torch_mlir.ir.Value._CAPIPtr");
}

inline py::capsule wrap(MlirOperation operation) {
  return py::capsule(operation.ptr, "torch_mlir.ir.Operation._CAPIPtr");
}

inline py::capsule wrap(MlirLocation location) {
  return py::capsule(location.ptr, "torch_mlir.ir.Location._CAPIPtr");
}

/// An attribute's name, for lookups that are too hot to make a `str` each time.
inline py::handle interned(const char *name) { return PyUnicode_InternFromString(name); }

inline MlirStringRef stringRef(std::string_view text) { return {text.data(), text.size()}; }

/// The UTF-8 of a `str`, which lives as long as the `str` does.
inline std::string_view utf8(py::handle text) {
  Py_ssize_t size = 0;
  const char *data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data)
    throw py::error_already_set();
  return {data, static_cast<size_t>(size)};
}

} // namespace pi
