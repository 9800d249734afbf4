"""Damage to the image cache, and the commands and machines that share it."""

import os
import platform
import subprocess
import time

import numpy as np
import pytest
from support import HUBLESS, pictures, write_classes, write_pickle

from hubless.data.images import decoding, stores
from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.data.images.pixels import View


@pytest.fixture(autouse=True)
def _fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HUBLESS_CACHE", str(tmp_path / "cache"))


def opened(folder):
    return open_dataset(DataSpec(str(folder)))


def seen(folder):
    """Through the main store, and through a resized view."""
    split = opened(folder).split("test")
    whole = np.stack([np.asarray(split.cache.open(row)) for row in split.rows])
    return whole.tobytes(), split.view(View(8, 8)).take(np.arange(len(split))).tobytes()


HARMS = {
    "flip": lambda b: b[: len(b) // 2] + bytes([b[len(b) // 2] ^ 1]) + b[len(b) // 2 + 1 :],
    "cut": lambda b: b[:-16],  # for four images, as if it had no checksums
    "zeros": lambda b: bytes(len(b)),
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["pixels.bin", "encoded.bin", "view-*.bin", "index.npz"])
def test_a_damaged_file_is_made_again_with_a_note(tmp_path, log, name, harm):
    images = pictures(0, 4, 132 if name == "encoded.bin" else 16)
    write_pickle(tmp_path / "data/test.pickle", {"data": images, "labels": [0, 0, 1, 1]})
    sound = seen(tmp_path / "data")
    assert sound[0] == images.tobytes()
    assert "damaged" not in log.text
    (path,) = (tmp_path / "cache").rglob(name)
    path.write_bytes(HARMS[harm](path.read_bytes()))
    assert seen(tmp_path / "data") == sound
    assert seen(tmp_path / "data") == sound
    assert log.text.count("is damaged") == 1


@pytest.fixture
def open_on(tmp_path, monkeypatch):
    """Opens a new version of one data set on a machine, and gives that version's folder."""
    write_classes(tmp_path / "data", ["a"], 2)

    def folder_of(machine):
        monkeypatch.setattr(platform, "node", lambda: machine)
        os.utime(tmp_path / "data/a/00.png", ns=(0, time.time_ns()))  # as a copy on its own disk
        return opened(tmp_path / "data").split("test").cache.folder

    return folder_of


def test_a_machine_removes_its_own_older_version(open_on):
    older, newer = open_on("one"), open_on("one")
    assert (older.exists(), newer.exists()) == (False, True)


def test_a_machine_leaves_what_another_is_writing(open_on):
    theirs = open_on("one")
    with stores.replacing(theirs / "unfinished.bin"):
        open_on("two")
    assert (theirs / "unfinished.bin").exists()


def test_a_machine_removes_what_another_has_long_stopped_using(open_on):
    theirs = open_on("one")
    os.utime(next(theirs.glob("used-by-*")), (0, 0))
    open_on("two")
    assert not theirs.exists()


def test_a_lack_of_memory_is_not_remembered_as_a_bad_image(tmp_path, monkeypatch):
    write_classes(tmp_path / "data", ["a"], 2)
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "decode", lambda *arguments: bytearray(2**62))
        with pytest.raises(MemoryError):
            opened(tmp_path / "data")
    assert not list(tmp_path.rglob("*.part*"))
    assert len(opened(tmp_path / "data").split("test")) == 2


def test_several_commands_may_fill_the_cache_at_once(tmp_path):
    write_classes(tmp_path, ["a", "b"], 200)
    command = [*HUBLESS, "info", "--dataset", tmp_path]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = {process.communicate()[0] for process in processes}
    assert len(outputs) == 1
    assert "400" in outputs.pop()
