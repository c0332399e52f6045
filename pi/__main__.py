"""`python -m pi` is the `pi-mlir` command."""

import sys

from pi._cli import main

if __name__ == "__main__":
    sys.exit(main())
