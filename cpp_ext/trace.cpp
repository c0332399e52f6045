#include "trace.h"

#include "hooks.h"

namespace pi {
namespace {

bool isConstant(py::handle object) {
  PyObject *o = object.ptr();
  return PyLong_Check(o) || PyFloat_Check(o) || PyUnicode_Check(o) || object.is_none();
}

template <class T> std::string bytesOf(const T *items, size_t count) {
  return {reinterpret_cast<const char *>(items), count * sizeof(T)};
}

std::string_view listType(Kind kind, bool optionalItems) {
  switch (kind) {
  case Kind::Int:
    return optionalItems ? "!torch.list<optional<int>>" : "!torch.list<int>";
  case Kind::Float:
    return "!torch.list<float>";
  case Kind::Bool:
    return "!torch.list<bool>";
  case Kind::String:
    return "!torch.list<str>";
  default:
    return optionalItems ? "!torch.list<optional<vtensor>>" : "!torch.list<vtensor>";
  }
}

MlirOperation createDetached(std::string_view name, MlirLocation location,
                             const std::vector<MlirValue> &operands,
                             const std::vector<MlirType> &results,
                             const std::vector<MlirNamedAttribute> &attributes) {
  MlirOperationState state = mlirOperationStateGet(stringRef(name), location);
  if (!operands.empty())
    mlirOperationStateAddOperands(&state, operands.size(), operands.data());
  if (!results.empty())
    mlirOperationStateAddResults(&state, results.size(), results.data());
  if (!attributes.empty())
    mlirOperationStateAddAttributes(&state, attributes.size(), attributes.data());
  return mlirOperationCreate(&state);
}

MlirValue resultOf(MlirOperation operation) { return mlirOperationGetResult(operation, 0); }

} // namespace

ThreadState &threadState() {
  thread_local ThreadState state;
  return state;
}

Trace::Trace(py::handle context, py::handle entry, py::object isInternal)
    : owner(py::reinterpret_borrow<py::object>(context)), context(unwrap<MlirContext>(context)),
      locator(this->context, std::move(isInternal)), entry(unwrap<MlirBlock>(entry)),
      block(this->entry) {}

MlirLocation Trace::locate(py::handle loc) {
  if (!loc.is_none())
    return unwrap<MlirLocation>(self.attr("_check_location")(loc));
  return fixedLocation.ptr ? fixedLocation : locator.here(path);
}

MlirType Trace::type(std::string_view text) {
  if (auto found = typesByText.find(text); found != typesByText.end())
    return found->second;
  std::string terminated(text);
  MlirType parsed = mlirTypeParseGet(context, stringRef(terminated));
  if (!parsed.ptr)
    throw py::value_error("not a type of the torch dialect: " + terminated);
  return typesByText[terminated] = parsed;
}

MlirType Trace::type(py::handle text) {
  if (auto found = typesByIdentity.find(text.ptr()); found != typesByIdentity.end())
    return found->second.second;
  MlirType parsed = type(utf8(text));
  typesByIdentity[text.ptr()] = {py::reinterpret_borrow<py::object>(text), parsed};
  return parsed;
}

MlirNamedAttribute Trace::named(std::string_view name, MlirAttribute attribute) {
  return {mlirIdentifierGet(context, stringRef(name)), attribute};
}

MlirOperation Trace::emit(std::string_view name, MlirLocation location,
                          const std::vector<MlirValue> &operands,
                          const std::vector<MlirType> &results, Place place,
                          const std::vector<MlirNamedAttribute> &attributes) {
  if (!open)
    self.attr("_refuse_closed")();
  MlirOperation operation = createDetached(name, location, operands, results, attributes);
  if (place == Place::Prologue && pooled) {
    mlirBlockInsertOwnedOperationAfter(entry, prologueEnd, operation);
    prologueEnd = operation;
  } else {
    mlirBlockInsertOwnedOperationBefore(block, before, operation);
    if (record)
      record->push_back(operation);
  }
  return operation;
}

Cell &Trace::resolve(py::handle value) {
  static const py::handle admit = interned("_admit");
  Cell *cell = &cellOf(value);
  if (!cell->trace) {
    PyObject *proxy = PyDict_GetItem(proxies.ptr(), cell->object().ptr());
    // `_admit` enters the proxy in `proxies`, which keeps it alive.
    cell = proxy ? &asCell(proxy) : &asCell(self.attr(admit)(cell->object()));
  } else if (cell->trace != self.ptr()) {
    self.attr("_check_foreign")(value);
  }
  if (cell->isStale())
    hooks.refresh(cell->object());
  return *cell;
}

MlirValue Trace::constant(py::handle object, Kind kind, MlirLocation location) {
  PyObject *o = object.ptr();
  auto pool = [&](auto &known, auto key, const char *name, std::string_view result, auto value) {
    if (auto found = known.find(key); pooled && found != known.end())
      return found->second;
    std::vector<MlirNamedAttribute> attributes;
    if (MlirAttribute attribute = value(); attribute.ptr)
      attributes.push_back(named("value", attribute));
    MlirValue made =
        resultOf(emit(name, location, {}, {type(result)}, Place::Prologue, attributes));
    return pooled ? known[key] = made : made;
  };
  if (object.is_none())
    return pool(constants, std::string("n"), "torch.constant.none", "!torch.none",
                [] { return MlirAttribute{}; });
  // `!torch.number` does not include `!torch.bool`, so a bool that is a Scalar becomes an int.
  if (PyBool_Check(o) && kind != Kind::Scalar)
    return pool(constants, std::string(o == Py_True ? "T" : "F"), "torch.constant.bool",
                "!torch.bool", [&] { return mlirBoolAttrGet(context, o == Py_True); });
  if (PyLong_Check(o) && kind != Kind::Float) {
    int64_t value = PyLong_AsLongLong(o);
    return pool(integers, value, "torch.constant.int", "!torch.int",
                [&] { return mlirIntegerAttrGet(type(std::string_view("i64")), value); });
  }
  if (PyUnicode_Check(o)) {
    bool device = kind == Kind::Device;
    return pool(constants, (device ? "d" : "s") + std::string(utf8(object)),
                device ? "torch.constant.device" : "torch.constant.str",
                device ? "!torch.Device" : "!torch.str",
                [&] { return mlirStringAttrGet(context, stringRef(utf8(object))); });
  }
  double value = PyFloat_AsDouble(o);
  return pool(constants, "f" + bytesOf(&value, 1), "torch.constant.float", "!torch.float", [&] {
    return mlirFloatAttrDoubleGet(context, type(std::string_view("f64")), value);
  });
}

MlirValue Trace::item(py::handle object, Kind kind, MlirLocation location) {
  if (isValue(object))
    return resolve(object).value;
  if (isConstant(object))
    return constant(object, kind, location);
  return item(self.attr("_materialize")(object, nameOf(kind)), kind, location);
}

MlirValue Trace::list(const Argument &argument, MlirLocation location) {
  std::vector<MlirValue> items;
  bool poolable = pooled;
  for (py::handle object : py::reinterpret_borrow<py::tuple>(argument.object)) {
    items.push_back(item(object, argument.kind, location));
    poolable &= isConstant(object);
  }
  MlirType result = type(listType(argument.kind, argument.form & kOptionalItems));
  if (!poolable)
    return resultOf(emit("torch.prim.ListConstruct", location, items, {result}, Place::Body));
  MlirValue &known = constants["l" + bytesOf(&result, 1) + bytesOf(items.data(), items.size())];
  if (!known.ptr)
    known = resultOf(emit("torch.prim.ListConstruct", location, items, {result}, Place::Prologue));
  return known;
}

MlirValue Trace::operand(const Argument &argument, MlirLocation location) {
  if (argument.kind != Kind::Any && PyTuple_Check(argument.object.ptr()))
    return list(argument, location);
  return item(argument.object, argument.kind, location);
}

void Trace::note(const Cell &cell) {
  notes.push_back({cell.value, py::reinterpret_borrow<py::object>(cell.meta), cell.tracked != 0});
}

py::list Trace::create(const std::string &name, py::iterable operands, py::iterable metas,
                       py::dict attributes, bool prologue, py::handle loc) {
  MlirLocation location = locate(loc);
  std::vector<MlirValue> values;
  for (py::handle given : operands) {
    auto [object, kind, form] = given.cast<std::tuple<py::object, std::string, unsigned>>();
    values.push_back(operand({object, kindNamed(kind), form}, location));
  }
  std::vector<MlirType> types;
  for (py::handle meta : metas)
    types.push_back(type(meta.attr("text")));
  std::vector<MlirNamedAttribute> handles;
  for (auto [key, attribute] : attributes)
    handles.push_back(named(utf8(key), unwrap<MlirAttribute>(attribute)));

  MlirOperation operation =
      emit(name, location, values, types, prologue ? Place::Prologue : Place::Body, handles);
  py::list results;
  for (py::handle meta : metas) {
    MlirValue value = mlirOperationGetResult(operation, results.size());
    results.append(makeValue(classOf(meta), meta, self, value));
  }
  return results;
}

py::object Trace::addArgument(py::str name, py::handle meta) {
  MlirLocation location = mlirLocationNameGet(context, stringRef(utf8(name)), locate(py::none()));
  argumentTypes.push_back(type(meta.attr("text")));
  py::object argument = makeValue(hooks.Tensor, meta, self,
                                  mlirBlockAddArgument(entry, argumentTypes.back(), location));
  note(cellOf(argument));
  return argument;
}

void Trace::returnValues(py::iterable values) {
  std::vector<MlirValue> operands;
  std::vector<MlirType> results;
  for (py::handle value : values) {
    operands.push_back(resolve(value).value);
    results.push_back(mlirValueGetType(operands.back()));
  }
  emit("func.return", locate(py::none()), operands, {}, Place::Body);
  MlirType signature = mlirFunctionTypeGet(context, argumentTypes.size(), argumentTypes.data(),
                                           results.size(), results.data());
  mlirOperationSetAttributeByName(mlirBlockGetParentOperation(entry), stringRef("function_type"),
                                  mlirTypeAttrGet(signature));
}

void Trace::declareExternals(py::handle body, py::handle ahead, py::iterable externals) {
  MlirBlock symbols = unwrap<MlirBlock>(body);
  MlirOperation next = unwrap<MlirOperation>(ahead);
  MlirLocation location = locate(py::none());
  std::vector<MlirNamedAttribute> attributes = {
      named("sym_name", {}), named("type", {}), named("value", {}),
      named("sym_visibility", mlirStringAttrGet(context, stringRef("private")))};
  for (py::handle external : externals) {
    auto [symbol, marker, builtinText] = external.cast<std::tuple<py::str, py::str, py::str>>();
    MlirType builtin = type(builtinText);
    std::string_view text = utf8(marker);
    attributes[0].attribute = mlirStringAttrGet(context, stringRef(utf8(symbol)));
    attributes[1].attribute = mlirTypeAttrGet(builtin);
    attributes[2].attribute =
        mlirOpaqueAttrGet(context, stringRef("flow"), text.size(), text.data(), builtin);
    mlirBlockInsertOwnedOperationBefore(
        symbols, next, createDetached("ml_program.global", location, {}, {}, attributes));
  }
}

py::object Trace::loadGlobal(py::str symbol, py::handle meta) {
  static const py::handle text = interned("text"), builtinText = interned("builtin_text");
  MlirLocation location = locate(py::none());
  MlirValue builtin = resultOf(emit(
      "ml_program.global_load_const", location, {}, {type(meta.attr(builtinText))}, Place::Prologue,
      {named("global", mlirFlatSymbolRefAttrGet(context, stringRef(utf8(symbol))))}));
  MlirValue value = resultOf(emit("torch_c.from_builtin_tensor", location, {builtin},
                                  {type(meta.attr(text))}, Place::Prologue));
  return makeValue(hooks.Tensor, meta, self, value);
}

void Trace::bind(py::module_ &module) {
  py::class_<Trace>(module, "Trace")
      .def(py::init<py::handle, py::handle, py::object>())
      .def("_attach", [](py::handle self) { self.cast<Trace &>().self = self; })
      .def_readwrite("open", &Trace::open)
      .def_readwrite("ambient", &Trace::ambient)
      .def_readwrite("path", &Trace::path)
      .def_readwrite("proxies", &Trace::proxies)
      .def("_aim",
           [](Trace &trace, py::handle block, py::handle before, bool pooled) {
             trace.block = unwrap<MlirBlock>(block);
             trace.before = unwrap<MlirOperation>(before);
             trace.pooled = pooled;
           })
      .def("fix_location",
           [](Trace &trace, py::handle loc) { trace.fixedLocation = unwrap<MlirLocation>(loc); })
      .def("_here", [](Trace &trace) { return wrap(trace.locate(py::none())); })
      .def("resolve",
           [](Trace &trace, py::handle value) {
             return py::reinterpret_borrow<py::object>(trace.resolve(value).object());
           })
      .def("_adopt",
           [](Trace &trace, py::handle value, py::handle meta) {
             return makeValue(classOf(meta), meta, trace.self, unwrap<MlirValue>(value));
           })
      .def("_take_notes",
           [](Trace &trace) {
             py::list taken;
             for (const Note &note : std::exchange(trace.notes, {}))
               taken.append(py::make_tuple(reinterpret_cast<uintptr_t>(note.value.ptr), note.meta,
                                           note.tracked));
             return taken;
           })
      .def("_record", [](Trace &trace) { trace.record.emplace(); })
      .def("_take_record",
           [](Trace &trace) {
             py::list taken;
             auto record = std::exchange(trace.record, std::nullopt);
             for (MlirOperation operation : record.value())
               taken.append(wrap(operation));
             return taken;
           })
      .def("_forget_notes", [](Trace &trace) { trace.notes = {}; })
      .def("note", [](Trace &trace, py::handle cell) { trace.note(asCell(cell)); })
      .def("_create", &Trace::create)
      .def("add_argument", &Trace::addArgument)
      .def("return_values", &Trace::returnValues)
      .def("declare_externals", &Trace::declareExternals)
      .def("load_global", &Trace::loadGlobal);

  module.def("active_trace", [] {
    Trace *trace = threadState().trace;
    return py::reinterpret_borrow<py::object>(trace ? trace->self : py::none());
  });
  // The thread owns a reference to its active trace, and swaps it for the previous one's.
  module.def("activate", [](py::handle trace) {
    Trace *next = trace.is_none() ? nullptr : &trace.cast<Trace &>();
    if (next)
      trace.inc_ref();
    Trace *previous = std::exchange(threadState().trace, next);
    return previous ? py::reinterpret_steal<py::object>(previous->self) : py::none();
  });
  module.def("is_grad_enabled", [] { return threadState().gradEnabled; });
  module.def("set_grad_enabled", [](bool enabled) { threadState().gradEnabled = enabled; });

  // These, like `add_argument` and `return_values`, are here because `torch_mlir.ir` imports a
  // dialect's Python module on first seeing one of its ops or types, which outlasts a whole trace.
  module.def("load_torch_dialects", [](py::handle context) {
    torchMlirRegisterAllDialects(unwrap<MlirContext>(context));
  });
  module.def("load_dialect", [](py::handle context, py::str name) {
    mlirContextGetOrLoadDialect(unwrap<MlirContext>(context), stringRef(utf8(name)));
  });
  module.def("append_function", [](py::handle body, py::handle loc) {
    MlirOperationState state =
        mlirOperationStateGet(stringRef("func.func"), unwrap<MlirLocation>(loc));
    MlirRegion region = mlirRegionCreate();
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
    MlirOperation function = mlirOperationCreate(&state);
    mlirBlockInsertOwnedOperationBefore(unwrap<MlirBlock>(body), {}, function);
    return wrap(function);
  });
}

} // namespace pi
