#include "locator.h"

#include <frameobject.h>

namespace pi {
namespace {

template <class T> py::object steal(T *object) {
  return py::reinterpret_steal<py::object>(reinterpret_cast<PyObject *>(object));
}

} // namespace

Locator::Code &Locator::codeOf(PyFrameObject *frame) {
  py::object code = steal(PyFrame_GetCode(frame));
  auto found = codes.find(code.ptr());
  if (found != codes.end())
    return found->second;
  bool internal = isInternal(code.attr("co_filename")).cast<bool>();
  return codes[code.ptr()] = {code, internal, {}};
}

MlirLocation Locator::userLine() {
  py::object held;
  for (PyFrameObject *frame = PyEval_GetFrame(); frame;) {
    if (Code &code = codeOf(frame); !code.internal) {
      MlirLocation &line = code.lines[PyFrame_GetLasti(frame)];
      if (!line.ptr) {
        // A path need not be valid Unicode.
        py::bytes file = code.object.attr("co_filename").attr("encode")("utf-8", "replace");
        line = mlirLocationFileLineColGet(context, stringRef(std::string_view(file)),
                                          PyFrame_GetLineNumber(frame), 0);
      }
      return line;
    }
    frame = PyFrame_GetBack(frame);
    held = steal(frame);
  }
  return mlirLocationUnknownGet(context);
}

MlirLocation Locator::here(py::handle path) {
  MlirLocation line = userLine();
  if (PyUnicode_GET_LENGTH(path.ptr()) == 0)
    return line;
  if (line.ptr != lastLine.ptr || !path.is(lastPath)) {
    lastNamed = mlirLocationNameGet(context, stringRef(utf8(path)), line);
    lastLine = line;
    lastPath = py::reinterpret_borrow<py::object>(path);
  }
  return lastNamed;
}

} // namespace pi
