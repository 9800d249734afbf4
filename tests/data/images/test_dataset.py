"""A user's own folder as a data set: its splits, and what is refused or reported."""

import shutil

import numpy as np
import pytest
from support import encoded, pictures, write_classes, write_image

from hubless.common.storage import OUTPUT_MARK
from hubless.data.images.dataset import DataSpec, open_dataset


def opened(folder, seed=None, **options):
    return open_dataset(DataSpec(str(folder), **options), seed)


def twenty_classes(folder):
    return write_classes(folder, [f"c{kind}" for kind in range(20)], 2)


def test_a_folder_without_splits_is_all_test(tmp_path):
    splits = opened(twenty_classes(tmp_path)).splits
    assert {name: len(split) for name, split in splits.items()} == {"test": 40}


def test_a_seed_divides_a_folders_classes(tmp_path):
    def classes(seed):
        return [split.classes for split in opened(tmp_path, seed).splits.values()]

    twenty_classes(tmp_path)
    assert [len(names) for names in classes(0)] == [10, 5, 5]
    assert classes(0) == classes(0) != classes(1)


def test_hidden_files_and_folders_are_passed_over(tmp_path):
    write_classes(tmp_path, ["a", ".ipynb_checkpoints", "__MACOSX"], 1)
    (tmp_path / "a" / "._00.png").write_bytes(b"\0\5\26\7")
    assert opened(tmp_path).split("test").ids.tolist() == ["a/00.png"]


def test_loose_images_have_no_labels(tmp_path):
    write_classes(tmp_path, ["a"], 2)
    assert opened(tmp_path / "a").split("test").labels is None


def test_an_image_in_two_splits_is_reported(tmp_path, log):
    write_classes(tmp_path / "train", ["a"], 2)
    write_classes(tmp_path / "Test", ["b"], 2)
    opened(tmp_path)
    assert "train/a/00.png = Test/b/00.png" in log.text


NAMES = ["a/0.png", "a/1.png", "b/0.png"]


def write_in_order(folder, order):
    for number in order:
        write_image(folder / NAMES[number], pictures(0, 3)[number], "BMP")
    return folder


def test_the_fingerprint_ignores_the_place_and_the_order_of_writing(tmp_path):
    one = opened(write_in_order(tmp_path / "one", [0, 1, 2])).split("test")
    two = opened(write_in_order(tmp_path / "two", [2, 1, 0])).split("test")
    assert one.fingerprint == two.fingerprint


def test_a_swap_of_two_files_is_noticed(tmp_path):
    data, copy = (write_in_order(tmp_path / name, [0, 1, 2]) for name in ("data", "copy"))
    before = opened(data).split("test").fingerprint
    shutil.copy2(copy / "a/0.png", data / "b/0.png")
    shutil.copy2(copy / "b/0.png", data / "a/0.png")
    swapped = opened(data).split("test")
    assert swapped.fingerprint != before
    assert (np.asarray(swapped.cache.open(swapped.rows[0])) == pictures(0, 3)[2]).all()


@pytest.fixture
def with_unreadable(tmp_path):
    write_classes(tmp_path, ["a"], 3)
    (tmp_path / "a" / "cut.jpg").write_bytes(encoded(pictures(0, 1, 64)[0], "JPEG")[:900])
    (tmp_path / "a" / "empty.png").touch()
    return tmp_path


def test_unreadable_images_are_all_listed(with_unreadable):
    with pytest.raises(ValueError, match=r"(?s)cut\.jpg.*empty\.png.*--skip-unreadable"):
        opened(with_unreadable)


def test_unreadable_images_are_skipped_with_a_warning(with_unreadable, log):
    assert len(opened(with_unreadable, skip_unreadable=True).split("test")) == 3
    assert "Skipped 2 unreadable images" in log.text


def test_a_lone_split_that_may_be_a_class_is_refused(tmp_path):
    write_classes(tmp_path / "base", ["wood", "steel"], 1)
    write_classes(tmp_path / "lid", ["wood"], 1)
    with pytest.raises(ValueError, match=r"'base' may be a split.*class beside lid"):
        opened(tmp_path)


def test_images_beside_the_splits_are_left_out_with_a_warning(tmp_path, log):
    write_classes(tmp_path / "base", ["wood"], 1)
    write_classes(tmp_path / "test", ["glass"], 1, first=5)
    write_classes(tmp_path / "lid", ["wood"], 1)
    assert list(opened(tmp_path).splits) == ["train", "test"]
    assert "Left out the images in lid" in log.text


def test_labels_that_look_alike_are_reported(tmp_path, log):
    write_classes(tmp_path / "data", ["images"], 3)
    (tmp_path / "data/test.csv").write_text("00.png,wren\n01.png,Wren.\n02.png,lark\n")
    opened(tmp_path / "data")
    assert "different classes: 'wren' and 'Wren.'." in log.text


def test_a_link_is_followed_unless_it_leads_in_a_circle(tmp_path):
    root = write_classes(tmp_path / "data", ["a", "b"], 2)
    (root / "a/up").symlink_to(root)
    (root / "c").symlink_to(write_classes(tmp_path, ["elsewhere"], 1) / "elsewhere")
    assert opened(root).split("test").labels.tolist() == list("aabbc")


def test_our_own_figures_are_no_images_of_the_data_set(tmp_path):
    write_classes(tmp_path, ["a", "b"], 1)
    write_image(tmp_path / "runs/report/figures/hubs.png", pictures(0, 1)[0])
    (tmp_path / "runs/report/figures" / OUTPUT_MARK).touch()
    assert opened(tmp_path).split("test").labels.tolist() == ["a", "b"]
