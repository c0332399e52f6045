// What the reference backend needs from C++.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>

namespace pi {

/// Adds `guarded_call`, `jit_symbols`, `dense_address` and `resource_address` to the module.
void bindGuardedCall(pybind11::module_ &module);

/// Adds the readers of constants' bytes.
void bindConstantData(pybind11::module_ &module);

/// Adds, by symbol name, the addresses of the numeric routines that compiled code calls.
void addJitLibrary(pybind11::dict &symbols);

/// Adds, likewise, matrix products and convolutions.
void addJitProducts(pybind11::dict &symbols);

template <class Function> std::uintptr_t addressOf(Function *function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

} // namespace pi
