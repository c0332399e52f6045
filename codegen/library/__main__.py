"""`python -m codegen.library OUTDIR` writes the translated rules as a package."""

import argparse
import sys
from pathlib import Path

from codegen.library.package import translate_library
from codegen.library.source import LibraryError, embedded_library


def main() -> None:
    """Translate the installed torch-mlir's library into the folder on the command line."""
    parser = argparse.ArgumentParser(prog="python -m codegen.library", description=__doc__)
    parser.add_argument("outdir", type=Path, help="the folder that becomes the package")
    outdir = parser.parse_args().outdir
    try:
        source = translate_library(embedded_library())
    except LibraryError as error:
        sys.exit(f"error: {error}")
    outdir.mkdir(parents=True, exist_ok=True)
    (outdir / "__init__.py").write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main()
