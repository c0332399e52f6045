// One op through MLIR's bare C API, with no inference and no location: the limit for any builder.
#include "mlir_c_api.h"

#include <cstring>

extern "C" void appendProducts(MlirBlock block, MlirValue x, MlirType type, MlirLocation location,
                               int count) {
  const char *name = "torch.aten.mul.Tensor";
  MlirValue operands[] = {x, x};
  for (int i = 0; i < count; ++i) {
    MlirOperationState state = mlirOperationStateGet({name, std::strlen(name)}, location);
    mlirOperationStateAddOperands(&state, 2, operands);
    mlirOperationStateAddResults(&state, 1, &type);
    mlirBlockInsertOwnedOperationBefore(block, {}, mlirOperationCreate(&state));
  }
}
