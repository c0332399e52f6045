// The C++ half of `pi._core.trace.Trace`: where ops go, and how operands become SSA values.
#pragma once

#include "locator.h"
#include "operand.h"
#include "value.h"

#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace pi {

class Trace {
public:
  Trace(py::handle context, py::handle entry, py::object isInternal);

  /// The cell that stands for a value here: a deferred tensor's proxy, with a stale view replayed.
  Cell &resolve(py::handle value);
  /// The SSA value of an argument, for which this may emit constants and a list.
  MlirValue operand(const Argument &argument, MlirLocation location);
  MlirLocation locate(py::handle loc);
  MlirType type(py::handle text);

  enum class Place { Body, Prologue };
  MlirOperation emit(std::string_view name, MlirLocation location,
                     const std::vector<MlirValue> &operands, const std::vector<MlirType> &results,
                     Place place, const std::vector<MlirNamedAttribute> &attributes = {});

  /// Remembers what the IR does not say of a tensor: its symbolic sizes, and if it is tracked.
  void note(const Cell &cell);

  /// The Python object that this is the base of.
  py::handle self;
  bool open = true;
  /// Whether ops follow `torch_mlir.ir.InsertionPoint.current`.
  bool ambient = false;

  static void bind(py::module_ &module);

private:
  struct Note {
    MlirValue value;
    py::object meta;
    bool tracked;
  };

  MlirType type(std::string_view text);
  MlirNamedAttribute named(std::string_view name, MlirAttribute attribute);
  MlirValue item(py::handle object, Kind kind, MlirLocation location);
  MlirValue list(const Argument &argument, MlirLocation location);
  MlirValue constant(py::handle object, Kind kind, MlirLocation location);
  py::list create(const std::string &name, py::iterable operands, py::iterable metas,
                  py::dict attributes, bool prologue, py::handle loc);
  py::object addArgument(py::str name, py::handle meta);
  void returnValues(py::iterable values);
  /// Each of `externals` is a symbol, the text of its `#flow` attribute, and that of its type.
  void declareExternals(py::handle body, py::handle ahead, py::iterable externals);
  py::object loadGlobal(py::str symbol, py::handle meta);

  py::object owner; ///< The `torch_mlir.ir.Context`.
  MlirContext context;
  Locator locator;
  py::str path;
  MlirLocation fixedLocation{};

  // Ops go into `block`, ahead of `before`. Constants and weights go into the prologue, at the
  // start of `entry`, where they dominate every use; or, if not `pooled`, with the other ops.
  MlirBlock entry, block;
  MlirOperation before{}, prologueEnd{};
  bool pooled = true;

  py::dict proxies; ///< From deferred cells to the cells that stand for them here.
  std::unordered_map<int64_t, MlirValue> integers;
  std::unordered_map<std::string, MlirValue> constants; ///< All others, by kind and bytes.
  std::map<std::string, MlirType, std::less<>> typesByText;
  std::unordered_map<PyObject *, std::pair<py::object, MlirType>> typesByIdentity;
  std::vector<MlirType> argumentTypes;
  std::vector<Note> notes;
  std::optional<std::vector<MlirOperation>> record;
};

/// What is particular to a thread.
struct ThreadState {
  Trace *trace = nullptr;
  bool gradEnabled = true;
};
ThreadState &threadState();

} // namespace pi
