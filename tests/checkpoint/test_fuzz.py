"""A mutated file loads or raises a `CheckpointError`. `PI_FUZZ_ROUNDS` makes the run longer."""

import collections
import contextlib
import io
import os
import random
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

from pi._base import errors
from pi._checkpoint.reading import Reader
from tests.checkpoint.samples import members_of, saved, torch_bytes, zip_bytes

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS = int(os.environ.get("PI_FUZZ_ROUNDS", "300"))
EDGES = [
    b"\x00",
    b"\xff" * 4,
    b"\xff\xff\xff\x7f",
    b"-1",
    b"9" * 20,
    b"[]",
    b"null",
    b"N",
    b"h\x03",
]

BASE = torch.arange(12.0).view(3, 4)
TENSORS = collections.OrderedDict(a=BASE, b=BASE.bfloat16(), c=BASE.to(torch.uint16))
TENSORS._metadata = {"": {"version": 1}}
CHECKPOINT = [TENSORS, BASE.T[1:], torch.nn.Parameter(BASE), np.arange(2), np.float32(1), {1, b"a"}]
CHECKPOINT += [np.str_("a"), torch.Size([1]), torch.device("cpu"), torch.tensor(1j).conj()]
FILES = {
    "safetensors": safetensors.torch.save(TENSORS, {"format": "pt"}),
    "zip": torch_bytes(TENSORS),
    "legacy": torch_bytes(CHECKPOINT, legacy=True),
    "deflated": zip_bytes(members_of(torch_bytes(TENSORS)), zipfile.ZIP_DEFLATED),
    "npy": saved(np.save, BASE.numpy()),
    "npz": saved(np.savez, a=BASE.numpy(), b=np.arange(3)),
    "compressed npz": saved(np.savez_compressed, a=BASE.numpy(), b=np.arange(3)),
}


def mutate(content, rng):
    mutant = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = rng.randrange(len(content)), rng.randrange(len(content))
        patch = rng.choice([rng.randbytes(1), rng.choice(EDGES), content[other:][: at % 24]])
        mutant[at : at + rng.choice([len(patch), len(patch), rng.randrange(4)])] = patch
    return bytes(mutant)


def load(content):
    return Reader().read_stream(io.BytesIO(content))


def fuzz(content, wrap=bytes):
    load(wrap(content))
    rng = random.Random(0)
    for _ in range(ROUNDS):
        with contextlib.suppress(errors.CheckpointError):
            repr(
                load(wrap(mutate(content, rng)))
            )  # Printing reads the arrays' first and last bytes.


@pytest.mark.parametrize("name", FILES)
def test_mutated_files(name):
    fuzz(FILES[name])


@pytest.mark.parametrize("protocol", [2, 5])
def test_mutated_pickles_behind_a_good_checksum(protocol):
    members = members_of(torch_bytes(CHECKPOINT, protocol=protocol))
    fuzz(members["archive/data.pkl"], lambda new: zip_bytes(members | {"archive/data.pkl": new}))


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_never_loads(name):
    for length in range(len(FILES[name]) - 1, -1, -11):
        with pytest.raises(errors.CheckpointError):
            load(FILES[name][:length])
