// Finds the bytes of a constant, without copying them.
#include "guarded_call.h"

namespace py = pybind11;

namespace pi::constant_data {

struct Handle {
  void *pointer;
};

struct Chunk {
  const char *data;
  std::size_t size;
};

extern "C" {
const void *mlirDenseElementsAttrGetRawData(Handle attribute);
void mlirOperationWriteBytecode(Handle operation, void (*write)(Chunk, void *), void *state);
}

static Handle unwrap(py::handle object) {
  return {object.attr("_CAPIPtr").cast<py::capsule>().get_pointer()};
}

static std::uintptr_t denseAddress(py::handle attribute) {
  return addressOf(mlirDenseElementsAttrGetRawData(unwrap(attribute)));
}

/// The C API cannot name a resource's bytes, but its bytecode writer hands them out in place, as
/// one chunk. `size` must be larger than all the rest of the op's bytecode.
static std::uintptr_t resourceAddress(py::handle operation, std::size_t size) {
  Chunk wanted{nullptr, size};
  auto keep = [](Chunk chunk, void *state) {
    if (auto *found = static_cast<Chunk *>(state); chunk.size == found->size)
      *found = chunk;
  };
  mlirOperationWriteBytecode(unwrap(operation), keep, &wanted);
  return addressOf(wanted.data);
}

} // namespace pi::constant_data

void pi::bindConstantData(py::module_ &module) {
  module.def("dense_address", constant_data::denseAddress, "Where a dense attribute's bytes are.");
  module.def("resource_address", constant_data::resourceAddress,
             "Where the op's resource of this size is, or 0 if it has none.");
}
