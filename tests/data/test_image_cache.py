"""Damage to the image cache, machines that share it, and folders that could be misread."""

import os
import platform
import time

import numpy as np
import pytest
from PIL import Image
from support import pictures, write_classes, write_image, write_pickle

from hubless.common.storage import OUTPUT_MARK
from hubless.data.images import decoding, stores
from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.data.images.decoding import decode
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


def test_a_machine_removes_only_what_no_other_uses(tmp_path, monkeypatch):
    def open_on(machine):
        monkeypatch.setattr(platform, "node", lambda: machine)
        os.utime(tmp_path / "data/a/00.png", ns=(0, time.time_ns()))  # as a copy on its own disk
        return opened(tmp_path / "data").split("test").cache.folder

    write_classes(tmp_path / "data", ["a"], 2)
    theirs = open_on("one")
    with stores.replacing(theirs / "unfinished.bin"):
        older, newer = open_on("two"), open_on("two")
    assert (theirs / "unfinished.bin").exists()
    assert (older.exists(), newer.exists()) == (False, True)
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


def test_folders_beside_the_splits_are_never_dropped_in_silence(tmp_path, log):
    write_classes(tmp_path / "data/base", ["wood", "steel"], 1)
    write_classes(tmp_path / "data/lid", ["wood"], 1)
    with pytest.raises(ValueError, match=r"'base' may be a split.*class beside lid"):
        opened(tmp_path / "data")
    write_classes(tmp_path / "data/test", ["glass"], 1, first=5)
    assert list(opened(tmp_path / "data").splits) == ["train", "test"]
    assert "Left out the images in lid" in log.text


def test_labels_that_look_alike_are_reported(tmp_path, log):
    write_classes(tmp_path / "data", ["images"], 3)
    (tmp_path / "data/test.csv").write_text("00.png,wren\n01.png,Wren.\n02.png,lark\n")
    opened(tmp_path / "data")
    assert "different classes: 'wren' and 'Wren.'." in log.text


def test_our_own_figures_and_links_in_a_circle_add_no_images(tmp_path):
    root = write_classes(tmp_path / "data", ["a", "b"], 2)
    (root / "a/up").symlink_to(root)
    (root / "c").symlink_to(write_classes(tmp_path, ["elsewhere"], 1) / "elsewhere")
    write_image(root / "runs/report/figures/hubs.png", pictures(0, 1)[0])
    (root / "runs/report/figures" / OUTPUT_MARK).touch()
    assert opened(root).split("test").labels.tolist() == list("aabbc")


def test_wide_grey_is_scaled_or_refused():
    def read(values):
        return np.asarray(decode(Image.fromarray(values), None, True))[..., 0]

    grey = np.arange(256).reshape(16, 16)
    for values in ((grey / 255).astype("f4"), grey.astype("f4"), (grey * 257).astype("i4")):
        assert (read(values) == grey).all()
    for values in (grey.astype("f4") * 9, grey.astype("i4") - 99, np.full((2, 2), np.nan, "f4")):
        with pytest.raises(ValueError, match="scale them"):
            read(values)
