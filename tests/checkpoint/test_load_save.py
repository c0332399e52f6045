"""`pi.load` and `pi.save`."""

import io
import json

import numpy as np
import pytest
import safetensors.torch
import torch

import pi
from pi._core.deferred import to_array
from tests.checkpoint.samples import assert_same, map_of, saved, torch_bytes


def test_a_checkpoint_keeps_its_nesting_and_its_ties(tmp_path):
    weight = torch.arange(6.0).view(2, 3).bfloat16().T
    extras = [torch.float16, weight.shape, torch.device("cuda:1"), np.arange(2), 7]
    torch.save({"model": {"a": weight, "b": weight}, "extras": extras}, tmp_path / "file.pt")
    loaded = pi.load(tmp_path / "file.pt", map_location="cpu", weights_only=True)
    tensor = loaded["model"]["a"]
    assert isinstance(tensor, pi.Tensor) and tensor is loaded["model"]["b"]
    assert (tensor.dtype, tensor.shape) == (pi.bfloat16, (3, 2))
    assert_same(to_array(tensor), weight)
    dtype, size, device, array, number = loaded["extras"]
    assert (dtype, size.numel(), device, number) == (pi.float16, 6, pi.device("cuda:1"), 7)
    assert isinstance(array, np.ndarray)


@pytest.mark.parametrize(("mmap", "mapped"), [(None, True), (True, True), (False, False)])
def test_mapping(tmp_path, mmap, mapped):
    pi.save({"a": np.ones(100)}, tmp_path / "file")
    assert (map_of(to_array(pi.load(tmp_path / "file", mmap=mmap)["a"])) is not None) == mapped


def test_a_stream_is_read_from_where_it_stands():
    stream = io.BytesIO(b"skip" + torch_bytes(torch.arange(3)))
    stream.seek(4)
    assert_same(to_array(pi.load(stream)), torch.arange(3))
    with pytest.raises(pi.Error, match=r"seek\(0\)"):
        pi.load(stream)


def test_labels_stay_arrays():
    loaded = pi.load(io.BytesIO(saved(np.savez, weight=np.ones(2), labels=np.array(["cat"]))))
    assert (type(loaded["weight"]), type(loaded["labels"])) == (pi.Tensor, np.ndarray)


def test_saving_over_the_loaded_file(tmp_path):
    path = tmp_path / "model.safetensors"
    weight = torch.arange(6.0).view(2, 3).bfloat16()
    safetensors.torch.save_file({"a": weight}, path)
    tensor = pi.load(path)["a"]
    pi.save({"a": tensor, "tied": tensor, "step": np.int64(3)}, path, metadata={"format": "pt"})
    theirs = safetensors.torch.load_file(path)
    assert torch.equal(theirs["a"], weight) and torch.equal(theirs["tied"], weight)
    assert theirs["step"].item() == 3
    assert_same(to_array(tensor), weight)


def test_weights_only_false_still_runs_nothing():
    with pytest.raises(pi.Error, match="never runs"):
        pi.load(io.BytesIO(torch_bytes(torch.nn.ReLU())), weights_only=False)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda path: pi.load(path), FileNotFoundError, "No such file"),
        (lambda path: pi.load(path, pickle_module=json), NotImplementedError, "pickle_module"),
        (lambda path: pi.load(io.StringIO()), TypeError, "'rb'"),
        (lambda path: pi.load(b"PK"), TypeError, "BytesIO"),
        (lambda path: pi.load(io.BytesIO(), mmap=True), ValueError, "needs a path"),
        (lambda path: pi.save(path, {}), TypeError, "state_dict"),
        (lambda path: pi.save({}, io.BytesIO()), TypeError, "to a path"),
        (lambda path: pi.save({"model": {}}, path), TypeError, "'model' is dict"),
        (lambda path: pi.save({"epoch": 3}, path), TypeError, "'epoch' is int.*metadata"),
    ],
)
def test_bad_arguments(tmp_path, call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call(tmp_path / "file")
    assert isinstance(caught.value, pi.Error)
    assert not list(tmp_path.iterdir())
