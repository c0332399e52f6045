"""How much a file may ask of the readers. `docs/checkpoints.md` states each of these."""

import os

JSON_BYTES = 100_000_000
NPY_HEADER_BYTES = 10_000
COMPRESSED_PICKLE_BYTES = 100_000_000
INFLATED_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
NESTING = 64
RANK = 32

# A pickle can name one object many times, so its length bounds neither its cost nor its result.
PICKLE_STEPS = 4_000_000
PICKLE_BYTES_PER_STEP = 256
PICKLE_VALUES = 4_000_000
KEY_PARTS = 32
KEY_LENGTH = 65_536
