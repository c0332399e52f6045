// The part of MLIR's C API that pi calls. The torch-mlir wheel exports it, but has no headers.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

// clang-format off
struct MlirAttribute { const void *ptr; };
struct MlirBlock { void *ptr; };
struct MlirContext { void *ptr; };
struct MlirDialect { void *ptr; };
struct MlirIdentifier { const void *ptr; };
struct MlirLocation { const void *ptr; };
struct MlirOperation { void *ptr; };
struct MlirRegion { void *ptr; };
struct MlirType { const void *ptr; };
struct MlirValue { const void *ptr; };
// clang-format on

struct MlirStringRef {
  const char *data;
  size_t length;
};

struct MlirNamedAttribute {
  MlirIdentifier name;
  MlirAttribute attribute;
};

struct MlirOperationState {
  MlirStringRef name;
  MlirLocation location;
  intptr_t nResults;
  MlirType *results;
  intptr_t nOperands;
  MlirValue *operands;
  intptr_t nRegions;
  MlirRegion *regions;
  intptr_t nSuccessors;
  MlirBlock *successors;
  intptr_t nAttributes;
  MlirNamedAttribute *attributes;
  bool enableResultTypeInference;
};

MlirDialect mlirContextGetOrLoadDialect(MlirContext, MlirStringRef);
MlirIdentifier mlirIdentifierGet(MlirContext, MlirStringRef);

MlirLocation mlirLocationFileLineColGet(MlirContext, MlirStringRef, unsigned line, unsigned column);
MlirLocation mlirLocationNameGet(MlirContext, MlirStringRef, MlirLocation child);
MlirLocation mlirLocationUnknownGet(MlirContext);

MlirType mlirFunctionTypeGet(MlirContext, intptr_t nInputs, const MlirType *inputs,
                             intptr_t nResults, const MlirType *results);
MlirType mlirValueGetType(MlirValue);
MlirType mlirTypeParseGet(MlirContext, MlirStringRef);

MlirAttribute mlirBoolAttrGet(MlirContext, int);
MlirAttribute mlirFlatSymbolRefAttrGet(MlirContext, MlirStringRef);
MlirAttribute mlirFloatAttrDoubleGet(MlirContext, MlirType, double);
MlirAttribute mlirIntegerAttrGet(MlirType, int64_t);
MlirAttribute mlirOpaqueAttrGet(MlirContext, MlirStringRef dialect, intptr_t length,
                                const char *data, MlirType);
MlirAttribute mlirStringAttrGet(MlirContext, MlirStringRef);
MlirAttribute mlirTypeAttrGet(MlirType);

MlirOperationState mlirOperationStateGet(MlirStringRef name, MlirLocation);
void mlirOperationStateAddAttributes(MlirOperationState *, intptr_t, const MlirNamedAttribute *);
void mlirOperationStateAddOperands(MlirOperationState *, intptr_t, const MlirValue *);
void mlirOperationStateAddResults(MlirOperationState *, intptr_t, const MlirType *);
void mlirOperationStateAddOwnedRegions(MlirOperationState *, intptr_t, const MlirRegion *);
MlirOperation mlirOperationCreate(MlirOperationState *);
MlirValue mlirOperationGetResult(MlirOperation, intptr_t);
void mlirOperationSetAttributeByName(MlirOperation, MlirStringRef, MlirAttribute);

MlirRegion mlirRegionCreate();
MlirValue mlirBlockAddArgument(MlirBlock, MlirType, MlirLocation);
MlirOperation mlirBlockGetParentOperation(MlirBlock);
/// A null reference means the start of the block.
void mlirBlockInsertOwnedOperationAfter(MlirBlock, MlirOperation reference, MlirOperation);
/// A null reference means the end of the block.
void mlirBlockInsertOwnedOperationBefore(MlirBlock, MlirOperation reference, MlirOperation);

void torchMlirRegisterAllDialects(MlirContext);
}
