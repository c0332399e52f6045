// Result types come from Python's rules, once for each op, operand types and constant operands.
#pragma once

#include "wrapper.h"

#include <memory>
#include <vector>

namespace pi {

using Arguments = std::initializer_list<const Argument *>;

/// A `pi._infer.engine.Outcome`, unpacked for quick reading.
struct Outcome {
  struct Result {
    py::object meta, text, valueClass;
    bool differentiable;
  };

  py::object object;
  std::vector<Result> results;
  bool isList;     ///< The op has one result, a list that is unpacked into `results`.
  bool aliases;    ///< The results are views of the first operand.
  bool hasChecks;  ///< The trace must check sizes at run time, or watch a doubtful copy.
  bool isFresh;    ///< Some sizes depend on the data, so each call has its own.
  py::list pinned; ///< Objects whose addresses are part of the cache key.
};

std::shared_ptr<const Outcome> infer(const Op &op, Arguments arguments);
void clearInferenceCache();

/// The arguments' Python objects, from position `first` on.
py::tuple objectsOf(Arguments arguments, size_t first = 0);

} // namespace pi
