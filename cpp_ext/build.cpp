// The one path for every op: infer its results, make its operands, create it, wrap its results.
#include "hooks.h"
#include "inference.h"
#include "trace.h"

namespace pi {
namespace {

template <class Visit> void forEachValue(Arguments arguments, Visit visit) {
  for (const Argument *argument : arguments) {
    if (isValue(argument->object))
      visit(argument->object);
    else if (PyTuple_Check(argument->object.ptr()))
      for (py::handle item : py::reinterpret_borrow<py::tuple>(argument->object))
        if (isValue(item))
          visit(item);
  }
}

void describe(Op &op) {
  auto [schema, delegate] = hooks.describe(op.name).cast<std::pair<py::object, py::object>>();
  op.delegate = delegate.release().ptr();
  op.schema = schema.release().ptr();
}

/// Where ODS gives one list of tensors, pi gives the tensors.
MlirOperation createUnpacked(Trace &trace, const Op &op, MlirLocation location,
                             const std::vector<MlirValue> &operands,
                             const std::vector<MlirType> &types) {
  static const py::handle listType = py::str("!torch.list<vtensor>").release();
  MlirOperation list =
      trace.emit(op.name, location, operands, {trace.type(listType)}, Trace::Place::Body);
  return trace.emit("torch.prim.ListUnpack", location, {mlirOperationGetResult(list, 0)}, types,
                    Trace::Place::Body);
}

/// A value does not say through which handle it was read, and only a handle can be a leaf.
void noteLeaves(Trace &trace, Arguments arguments, MlirValue result) {
  static const py::handle name = interned("leaf_uses");
  py::list uses = trace.self.attr(name);
  size_t position = 0;
  forEachValue(arguments, [&](py::handle value) {
    if (asValue(value).requiresGrad)
      uses.append(py::make_tuple(reinterpret_cast<uintptr_t>(result.ptr), position, value));
    position += py::isinstance(value, hooks.Tensor);
  });
}

py::object emit(Trace &trace, const Op &op, Arguments arguments, const Outcome &outcome, Loc loc) {
  if (trace.ambient)
    trace.self.attr("_follow")();
  MlirLocation location = trace.locate(loc);

  // Values come first: one from another trace is refused before any constant is emitted.
  bool tracked = false, hasLeaf = false;
  forEachValue(arguments, [&](py::handle value) {
    tracked |= trace.resolve(value).tracked;
    hasLeaf |= asValue(value).requiresGrad;
  });
  tracked = (tracked || hasLeaf) && threadState().gradEnabled;
  if (outcome.hasChecks)
    trace.self.attr("_check")(py::handle(op.schema), outcome.object);

  std::vector<MlirValue> operands;
  operands.reserve(arguments.size());
  for (const Argument *argument : arguments)
    operands.push_back(trace.operand(*argument, location));
  std::vector<MlirType> types;
  for (const Outcome::Result &result : outcome.results)
    types.push_back(trace.type(result.text));
  MlirOperation operation =
      outcome.isList ? createUnpacked(trace, op, location, operands, types)
                     : trace.emit(op.name, location, operands, types, Trace::Place::Body);
  if (tracked && hasLeaf && !types.empty())
    noteLeaves(trace, arguments, mlirOperationGetResult(operation, 0));

  auto wrapResult = [&](size_t index) {
    const Outcome::Result &result = outcome.results[index];
    py::object value = makeValue(result.valueClass, result.meta, trace.self,
                                 mlirOperationGetResult(operation, index));
    Cell &cell = cellOf(value);
    cell.tracked = tracked && result.differentiable;
    trace.note(cell);
    if (outcome.aliases)
      cell.link(&trace.resolve((*arguments.begin())->object), op.schema, objectsOf(arguments, 1),
                index);
    if (outcome.isFresh)
      trace.self.attr("bind_sizes")(value);
    return value;
  };
  if (outcome.results.size() == 1 && !outcome.isList)
    return wrapResult(0);
  py::list results;
  for (size_t index = 0; index < outcome.results.size(); ++index)
    results.append(wrapResult(index));
  if (outcome.isList)
    return std::move(results);
  return results.empty() ? py::object(py::none()) : py::tuple(results);
}

} // namespace

py::object build(Op &op, Arguments arguments, Loc loc, Ip ip) {
  if (!op.schema)
    describe(op);
  py::handle schema = op.schema, delegate = op.delegate;
  if (!ip.is_none())
    return hooks.buildAt(schema, objectsOf(arguments), loc, ip);
  if (!delegate.is_none())
    return delegate(schema, objectsOf(arguments), loc);

  std::shared_ptr<const Outcome> outcome = infer(op, arguments);
  if (Trace *trace = threadState().trace)
    return emit(*trace, op, arguments, *outcome, loc);
  return hooks.defer(schema, objectsOf(arguments), outcome->object, loc);
}

} // namespace pi
