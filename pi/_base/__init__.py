"""The ground floor: errors, dtypes, devices and symbolic sizes. Nothing here knows of MLIR."""
