// Calls JIT-compiled code so that a failure returns to Python, with nothing left allocated.
#include "guarded_call.h"

#include <pybind11/numpy.h>

#include <unistd.h>

#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <unordered_map>
#include <vector>

namespace py = pybind11;

namespace pi {
namespace {

/// A call's status is one of these, or the positive number of the check that failed.
enum Status : int { OutOfMemory = -1, Succeeded = 0 };

/// Owns whatever one call has allocated and not yet freed.
class Arena {
public:
  Arena() = default;
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena() {
    for (auto &block : blocks)
      std::free(block.first);
  }

  void *allocate(std::size_t size) noexcept {
    // An overcommitting system grants more than it has, then kills the process that uses it.
    static const std::size_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    void *block = size > physical - held ? nullptr : std::malloc(size ? size : 1);
    if (!block)
      return nullptr;
    try {
      blocks.emplace(block, size);
    } catch (const std::bad_alloc &) {
      std::free(block);
      return nullptr;
    }
    held += size;
    return block;
  }

  void release(void *block) noexcept {
    if (auto entry = blocks.extract(block)) {
      held -= entry.mapped();
      std::free(block);
    }
  }

private:
  std::unordered_map<void *, std::size_t> blocks;
  std::size_t held = 0;
};

/// The call that this thread is making. No frame that `fail` skips has a destructor.
thread_local struct {
  Arena *arena;
  int status;
  std::jmp_buf exit;
} current;

[[noreturn]] void fail(int status) {
  current.status = status;
  std::longjmp(current.exit, 1);
}

/// `holds` is an `i1`, of which only the lowest bit is defined.
void check(unsigned holds, int number) {
  if (!(holds & 1))
    fail(number);
}

void *guardedMalloc(std::size_t size) {
  if (void *block = current.arena->allocate(size))
    return block;
  fail(OutOfMemory);
}

/// LLVM turns a `malloc` that is then zeroed into `calloc(1, size)`.
void *guardedCalloc(std::size_t count, std::size_t size) {
  return std::memset(guardedMalloc(count * size), 0, count * size);
}

void guardedFree(void *block) { current.arena->release(block); }

int run(std::uintptr_t function, void **arguments, Arena &arena) {
  current.arena = &arena;
  current.status = Succeeded;
  if (!setjmp(current.exit))
    reinterpret_cast<void (*)(void **)>(function)(arguments);
  return current.status;
}

/// A memref descriptor is these words, then its sizes, then its strides.
enum Field { Allocated, Aligned, Offset, Sizes };

void appendDescriptor(std::vector<std::int64_t> &words, const py::array &array) {
  auto data = reinterpret_cast<std::int64_t>(array.data());
  words.insert(words.end(), {data, data, 0});
  words.insert(words.end(), array.shape(), array.shape() + array.ndim());
  // NumPy's own strides are arbitrary where a size is 0 or 1.
  words.resize(words.size() + array.ndim());
  std::int64_t stride = 1;
  for (py::ssize_t i = 1; i <= array.ndim(); ++i) {
    words.end()[-i] = stride;
    stride *= array.shape(array.ndim() - i);
  }
}

py::tuple guardedCall(std::uintptr_t function, const py::list &arguments, const py::list &ranks,
                      const py::list &dtypes) {
  std::vector<std::int64_t> words;
  for (py::handle argument : arguments)
    appendDescriptor(words, argument.cast<py::array>());
  std::size_t resultWords = 0;
  for (py::handle rank : ranks)
    resultWords += Sizes + 2 * rank.cast<std::size_t>();
  std::vector<std::int64_t> returned(resultWords);

  std::vector<void *> packed;
  for (std::int64_t &word : words)
    packed.push_back(&word);
  packed.push_back(returned.data());

  auto arena = std::make_unique<Arena>();
  int status;
  {
    py::gil_scoped_release unlocked;
    status = run(function, packed.data(), *arena);
  }
  py::list results;
  if (status != Succeeded)
    return py::make_tuple(status, results);

  py::capsule owner(arena.get(), [](void *owned) { delete static_cast<Arena *>(owned); });
  arena.release();
  const std::int64_t *descriptor = returned.data();
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    auto rank = ranks[i].cast<std::size_t>();
    std::vector<py::ssize_t> shape(descriptor + Sizes, descriptor + Sizes + rank);
    auto *data = reinterpret_cast<void *>(descriptor[Aligned]);
    results.append(py::array(dtypes[i].cast<py::dtype>(), shape, data, owner));
    descriptor += Sizes + 2 * rank;
  }
  return py::make_tuple(status, results);
}

py::dict jitSymbols() {
  py::dict symbols;
  symbols["malloc"] = addressOf(guardedMalloc);
  symbols["calloc"] = addressOf(guardedCalloc);
  symbols["free"] = addressOf(guardedFree);
  symbols["pi_check"] = addressOf(check);
  addJitLibrary(symbols);
  addJitProducts(symbols);
  return symbols;
}

} // namespace

void bindGuardedCall(py::module_ &module) {
  module.def("guarded_call", guardedCall,
             "Call a packed function on contiguous arrays. Gives a status and the results' views.");
  module.def("jit_symbols", jitSymbols, "The addresses of the routines that compiled code calls.");
  bindConstantData(module);
}

} // namespace pi
