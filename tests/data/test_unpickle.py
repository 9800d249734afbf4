"""Pickles and torch files give what torch itself gives, and run no code."""

import argparse
import collections
import pickle
from pathlib import Path

import pytest
import torch
from support import Trap

from hubless.data.unpickle import load_pickle, load_torch

GRID = torch.arange(24.0).reshape(4, 6) / 7
TENSORS = {
    "whole": GRID,
    "view": GRID[1:, ::2].T,
    "scalar": GRID[2, 3],
    "empty": GRID[:0],
    "expanded": GRID[0].expand(3, 6),
    "parameter": torch.nn.Parameter(GRID + 1),
    **{str(t): (GRID * 9).to(t) for t in (torch.half, torch.bfloat16, torch.int8, torch.bool)},
}
SAVERS = {
    "zip": torch.save,
    "protocol 4": lambda content, path: torch.save(content, path, pickle_protocol=4),
    "legacy": lambda content, path: torch.save(content, path, _use_new_zipfile_serialization=False),
    "pickle": lambda content, path: path.write_bytes(pickle.dumps(content)),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_tensors_keep_their_values(tmp_path, saver):
    options = argparse.Namespace(out=Path("a/b"), device=torch.device("cpu"), size=GRID.shape)
    content = {"tensors": collections.defaultdict(list, TENSORS), "options": options}
    SAVERS[saver](content, path := tmp_path / "f")
    found = load_torch(path)
    for name, tensor in TENSORS.items():
        assert found["tensors"][name].tolist() == tensor.tolist(), name
    assert (str(found["options"].out), found["options"].size) == ("a/b", (4, 6))
    assert (load_pickle(path)["tensors"]["view"] == TENSORS["view"].numpy()).all()


@pytest.mark.parametrize("saver", SAVERS)
def test_no_code_runs(tmp_path, saver):
    SAVERS[saver]([GRID, Trap(tmp_path / "ran")], path := tmp_path / "f")
    with pytest.raises(ValueError, match="could run code"):
        load_torch(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("saver", SAVERS)
def test_a_cut_file_is_damaged(tmp_path, saver):
    SAVERS[saver]([GRID], path := tmp_path / "f")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="damaged"):
        load_torch(path)


def test_a_flipped_bit_is_noticed(tmp_path):
    torch.save(GRID, path := tmp_path / "f")
    content = bytearray(path.read_bytes())
    content[content.index(GRID[1].numpy().tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        load_pickle(path)


def test_a_whole_network_is_refused_with_the_mend(tmp_path):
    torch.save(torch.nn.Linear(2, 2), tmp_path / "f")
    with pytest.raises(ValueError, match="state_dict"):
        load_torch(tmp_path / "f")
