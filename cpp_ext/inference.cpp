#include "inference.h"

#include "hooks.h"
#include "value.h"

#include <cstring>
#include <unordered_map>

namespace pi {
namespace {

/// The cache is emptied when it reaches this size, so that a long-lived process stays small.
constexpr size_t kMostEntries = 1 << 14;

using Key = std::vector<uint64_t>;

struct KeyHash {
  size_t operator()(const Key &key) const {
    uint64_t hash = 0;
    for (uint64_t word : key)
      hash = ((hash << 5 | hash >> 59) ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
  }
};

/// Guarded by the GIL, and never destroyed: the interpreter is gone by then.
auto &cache = *new std::unordered_map<Key, std::shared_ptr<const Outcome>, KeyHash>;

/// Small enough never to be taken for an address.
enum Tag : uint64_t { kInteger, kFloat, kText, kTuple };

/// Appends all that inference may read of `object`. Returns false if that cannot be keyed.
bool append(Key &key, py::handle object, py::list *pinned) {
  PyObject *o = object.ptr();
  auto byAddress = [&](PyObject *interned) {
    key.push_back(reinterpret_cast<uintptr_t>(interned));
    if (pinned)
      pinned->append(interned);
  };
  if (isInstance(object, hooks.Tensor)) {
    byAddress(cellOf(object).meta);
  } else if (object.is_none() || PyBool_Check(o) || isInstance(object, hooks.SymInt)) {
    byAddress(o);
  } else if (PyLong_Check(o)) {
    key.insert(key.end(), {kInteger, static_cast<uint64_t>(PyLong_AsLongLong(o))});
  } else if (PyFloat_Check(o)) {
    uint64_t bits;
    double value = PyFloat_AS_DOUBLE(o);
    std::memcpy(&bits, &value, sizeof bits);
    key.insert(key.end(), {kFloat, bits});
  } else if (PyUnicode_Check(o)) {
    std::string_view text = utf8(object);
    key.insert(key.end(), {kText, text.size()});
    key.insert(key.end(), text.begin(), text.end());
  } else if (PyTuple_Check(o)) {
    key.insert(key.end(), {kTuple, static_cast<uint64_t>(PyTuple_GET_SIZE(o))});
    for (py::handle item : py::reinterpret_borrow<py::tuple>(object))
      if (!append(key, item, pinned))
        return false;
  } else {
    return false;
  }
  return true;
}

bool makeKey(Key &key, const Op &op, Arguments arguments, py::list *pinned = nullptr) {
  key.assign(1, reinterpret_cast<uintptr_t>(&op));
  for (const Argument *argument : arguments)
    if (!append(key, argument->object, pinned))
      return false;
  return true;
}

std::shared_ptr<Outcome> unpack(py::object object) {
  auto outcome = std::make_shared<Outcome>();
  auto flag = [&](const char *name) { return py::bool_(object.attr(name)).cast<bool>(); };
  bool differentiable = flag("differentiable");
  for (py::handle meta : object.attr("results"))
    outcome->results.push_back({py::reinterpret_borrow<py::object>(meta), meta.attr("text"),
                                classOf(meta),
                                differentiable && meta.attr("differentiable").cast<bool>()});
  outcome->isList = flag("is_list");
  outcome->aliases = flag("aliases");
  outcome->hasChecks = flag("checks") || flag("is_doubtful_copy");
  outcome->isFresh = flag("is_fresh");
  outcome->object = std::move(object);
  return outcome;
}

} // namespace

py::tuple objectsOf(Arguments arguments, size_t first) {
  py::tuple objects(arguments.size() - first);
  for (size_t i = first; i < arguments.size(); ++i)
    PyTuple_SET_ITEM(objects.ptr(), i - first, arguments.begin()[i]->object.inc_ref().ptr());
  return objects;
}

std::shared_ptr<const Outcome> infer(const Op &op, Arguments arguments) {
  static Key key; // No Python runs between making a key and using it, so one buffer serves all.
  if (makeKey(key, op, arguments))
    if (auto found = cache.find(key); found != cache.end())
      return found->second;

  std::shared_ptr<Outcome> outcome =
      unpack(hooks.infer(py::handle(op.schema), objectsOf(arguments)));
  if (cache.size() >= kMostEntries)
    clearInferenceCache();
  if (!outcome->isFresh && makeKey(key, op, arguments, &outcome->pinned))
    cache.emplace(key, outcome);
  return outcome;
}

void clearInferenceCache() {
  // Freeing an entry can run Python, which must find the cache in a sound state.
  std::remove_reference_t<decltype(cache)> dropped;
  dropped.swap(cache);
}

} // namespace pi
