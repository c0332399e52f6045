// Finds the user's line, cheaply enough to do so for every op.
#pragma once

#include "interop.h"

#include <unordered_map>

namespace pi {

class Locator {
public:
  Locator(MlirContext context, py::object isInternal)
      : context(context), isInternal(std::move(isInternal)) {}

  /// The innermost line that is not pi's, under the name of the module `path` unless it is empty.
  MlirLocation here(py::handle path);

private:
  struct Code {
    py::object object; ///< Held so that its address stays its own.
    bool internal;
    std::unordered_map<int, MlirLocation> lines; ///< By bytecode offset.
  };

  Code &codeOf(PyFrameObject *frame);
  MlirLocation userLine();

  MlirContext context;
  py::object isInternal;
  std::unordered_map<PyObject *, Code> codes;
  // Neighbouring ops mostly share their line and their module.
  py::object lastPath;
  MlirLocation lastLine{}, lastNamed{};
};

} // namespace pi
