"""What the checkpoint tests share."""

import io
import json
import mmap
import zipfile

import numpy as np
import pytest
import torch

from pi._base import errors
from pi._checkpoint import read_arrays


def assert_same(array, tensor):
    """The same dtype, shape and bits."""
    assert array.dtype.name == str(tensor.dtype).removeprefix("torch.")
    assert array.shape == tensor.shape
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    expected = dense.reshape(-1).view(torch.uint8).numpy().tobytes() if dense.numel() else b""
    assert array.tobytes() == expected


def map_of(array):
    """The memory map that an array is a view of, if any."""
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return array if isinstance(array, mmap.mmap) else None


def saved(save, *args, **kwargs):
    """What a function that takes a file first writes to it."""
    save(file := io.BytesIO(), *args, **kwargs)
    return file.getvalue()


def torch_bytes(value, *, legacy=False, protocol=2):
    options = {"_use_new_zipfile_serialization": not legacy, "pickle_protocol": protocol}
    return saved(lambda file: torch.save(value, file, **options))


def safetensors_bytes(header, body=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def zip_bytes(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return file.getvalue()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read(folder, content):
    """Load bytes from a new file whose name says nothing of its format."""
    path = folder / f"file{len(list(folder.iterdir()))}"
    path.write_bytes(content)
    return read_arrays(path)


def assert_refused(folder, content, message):
    with pytest.raises(errors.CheckpointError, match=rf"^cannot load \S+file\d+: .*{message}"):
        read(folder, content)
