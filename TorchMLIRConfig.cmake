# Finds a prebuilt torch-mlir: `find_package(TorchMLIR CONFIG PATHS <this folder>)`.
#
# Reads, as CMake or environment variables:
#   TORCH_MLIR_INSTALL_DIR  The distro to use instead of the one that Python_EXECUTABLE imports: a
#                           `torch_mlir` package, the folder that holds it, or an install prefix.
#   TORCH_MLIR_VERSION      The distro's version, if it has no Python package metadata to tell it.
#
# Defines:
#   TorchMLIR::CAPI         The shared library with MLIR's and torch-mlir's C API.
#   TorchMLIR_PYTHON_PATH   The folder from which Python imports the distro as `torch_mlir`.
#   TorchMLIR_VERSION       Its version, which must be the one that pyproject.toml pins.

cmake_policy(VERSION 3.25)

function(_torch_mlir_setting name)
  if(NOT ${name})
    set(${name} "$ENV{${name}}" PARENT_SCOPE)
  endif()
endfunction()

# Ends find_package, which reports the reason and stops a build that requires the package.
macro(_torch_mlir_not_found)
  set(TorchMLIR_FOUND FALSE)
  string(CONCAT TorchMLIR_NOT_FOUND_MESSAGE ${ARGV})
  return()
endmacro()

_torch_mlir_setting(TORCH_MLIR_INSTALL_DIR)
_torch_mlir_setting(TORCH_MLIR_VERSION)

file(READ "${CMAKE_CURRENT_LIST_DIR}/pyproject.toml" _torch_mlir_project)
string(REGEX MATCH "\"torch-mlir==([^\"]+)\"" _torch_mlir_pin "${_torch_mlir_project}")
set(_torch_mlir_pin "${CMAKE_MATCH_1}")

if(TORCH_MLIR_INSTALL_DIR)
  file(REAL_PATH "${TORCH_MLIR_INSTALL_DIR}" _torch_mlir_root EXPAND_TILDE)
else()
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import torch_mlir; print(list(torch_mlir.__path__)[0])"
    OUTPUT_VARIABLE _torch_mlir_root
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT _torch_mlir_root)
    _torch_mlir_not_found("${Python_EXECUTABLE} cannot import torch_mlir. Run "
                          "`pip install torch-mlir==${_torch_mlir_pin}`, "
                          "or set TORCH_MLIR_INSTALL_DIR.")
  endif()
endif()

# Not cached: pip builds in a new environment each time, and removes the old one.
unset(_torch_mlir_library)
find_library(
  _torch_mlir_library TorchMLIRAggregateCAPI
  PATHS "${_torch_mlir_root}"
  PATH_SUFFIXES _mlir_libs torch_mlir/_mlir_libs python_packages/torch_mlir/torch_mlir/_mlir_libs
  NO_DEFAULT_PATH NO_CACHE)
if(NOT _torch_mlir_library)
  _torch_mlir_not_found("${_torch_mlir_root} is not a torch-mlir distro: it has no "
                        "torch_mlir/_mlir_libs with the library TorchMLIRAggregateCAPI.")
endif()
get_filename_component(TorchMLIR_PYTHON_PATH "${_torch_mlir_library}/../../.." ABSOLUTE)

file(GLOB _torch_mlir_metadata "${TorchMLIR_PYTHON_PATH}/torch_mlir-*.dist-info")
if(_torch_mlir_metadata MATCHES "torch_mlir-([^/]+)\\.dist-info$")
  set(TorchMLIR_VERSION "${CMAKE_MATCH_1}")
elseif(TORCH_MLIR_VERSION)
  set(TorchMLIR_VERSION "${TORCH_MLIR_VERSION}")
else()
  _torch_mlir_not_found("The torch-mlir in ${TorchMLIR_PYTHON_PATH} has no package metadata. "
                        "State its version in TORCH_MLIR_VERSION.")
endif()
if(NOT TorchMLIR_VERSION STREQUAL _torch_mlir_pin)
  _torch_mlir_not_found("pi's bindings are generated for torch-mlir ${_torch_mlir_pin}, "
                        "but ${TorchMLIR_PYTHON_PATH} holds ${TorchMLIR_VERSION}.")
endif()

if(NOT TARGET TorchMLIR::CAPI)
  add_library(TorchMLIR::CAPI SHARED IMPORTED)
  set_target_properties(TorchMLIR::CAPI PROPERTIES IMPORTED_LOCATION "${_torch_mlir_library}")
endif()
message(STATUS "Found torch-mlir ${TorchMLIR_VERSION}: ${TorchMLIR_PYTHON_PATH}")
