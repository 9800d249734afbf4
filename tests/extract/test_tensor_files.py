"""The checksum of our safetensors files."""

import torch

from hubless.common.errors import DamagedFileError
from hubless.extract.tensor_files import load_tensors, save_tensors


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    tensors = {"a": torch.arange(4.0), "b": torch.tensor(3), "c": torch.ones(2).bfloat16()}
    written = {"preprocess": {"mean": [0.485, 0.456]}, "head": {"temperature": 64.0}}
    path = tmp_path / "w.safetensors"
    save_tensors(path, tensors, written)
    content, refused = path.read_bytes(), 0
    for position in range(len(content)):
        damaged = bytearray(content)
        damaged[position] ^= 1
        path.write_bytes(damaged)
        try:
            found, metadata = load_tensors(path)
        except DamagedFileError:
            refused += 1
            continue
        torch.testing.assert_close(found, tensors)
        assert not metadata or written.items() <= metadata.items()
    assert refused > len(content) - 30  # all but the letters of two names, and padding
