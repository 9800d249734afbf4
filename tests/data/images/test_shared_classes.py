"""Data sets whose splits divide each class's images."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import encoded, pictures, write_classes

from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.data.images.photos import find_photos


def write_parquet(root, **labels_by_split):
    for split, labels in labels_by_split.items():
        images = [{"bytes": encoded(pixels)} for pixels in pictures(len(split), len(labels))]
        table = pa.table({"image": images, "label": list(labels)})
        pq.write_table(table, root / f"{split}.parquet")


@pytest.fixture
def shared(tmp_path):
    write_classes(tmp_path / "train", ["a", "b", "c"], 2)
    write_classes(tmp_path / "test", ["a", "b"], 1, first=5)
    return tmp_path


def test_splits_may_share_their_classes(shared):
    assert open_dataset(DataSpec(str(shared))).shares_classes


def test_the_examples_of_such_a_folder_are_its_train_split(shared):
    assert {entry.split for entry in find_photos(shared, in_classes=True).entries} == {"train"}


def test_one_stray_class_is_still_a_leak(shared):
    write_classes(shared / "test", ["x", "y", "z"], 1, first=8)
    with pytest.raises(ValueError, match="in two splits: a"):
        open_dataset(DataSpec(str(shared)))


@pytest.mark.parametrize(
    ("test", "is_shared"),
    [(range(8), True), ([1, 5, 6], True), (range(3), False), (range(8, 11), False)],
)
def test_a_parquet_files_numbers_are_shared_or_counted_anew(tmp_path, test, is_shared):
    write_parquet(tmp_path, train=range(8), test=test)
    assert open_dataset(DataSpec(str(tmp_path))).shares_classes == is_shared


@pytest.mark.parametrize("name", ["fc100", "cifar-fs"])
def test_the_hubs_cra_is_crab(tmp_path, name):
    write_parquet(tmp_path, train=["cra", "apple"], test=["cra", "apple"])
    splits = open_dataset(DataSpec(name, str(tmp_path))).splits.values()
    assert {label for split in splits for label in split.classes} == {"crab", "apple"}


def test_folders_of_splits_are_no_classes(tmp_path):
    dataset = open_dataset(DataSpec(str(write_classes(tmp_path, ["train", "valid", "test"], 1))))
    assert {name: split.labels for name, split in dataset.splits.items()} == dict.fromkeys(
        ["train", "val", "test"]
    )


def test_a_train_beside_a_bus_is_a_class(tmp_path):
    photos = find_photos(write_classes(tmp_path, ["bus", "train"], 1), in_classes=True)
    assert photos.labels == ["bus", "train"]
