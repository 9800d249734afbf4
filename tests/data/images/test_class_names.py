"""What `--names` takes."""

import pytest

from hubless.data.images.class_names import in_words, names_of, read_names

CLASSES = ["n02", "n01"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.txt", "wren\nrobin, European\n\n"),
        ("names.txt", "n00 owl\nn02 robin, European\nn01 wren\n"),
        ("names.csv", '\ufefflabel,name\r\nn01,wren\r\nn02,"robin, European"\r\n'),
        ("names.csv", "n02;robin, European\nn01;wren"),
        ("names.tsv", "n01\twren\nn02\trobin, European"),
        ("names.json", '{"n02": "robin, European", "n01": "wren"}'),
    ],
)
def test_files_as_people_write_them(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    assert names_of(CLASSES, str(tmp_path / name)) == ["robin, European", "wren"]


def test_numbered_classes_are_in_the_order_of_their_numbers():
    assert names_of(["10", "2"], "two,ten") == ["ten", "two"]


def test_a_name_that_begins_with_its_label_is_whole():
    assert names_of(["forest", "sea"], ["forest land", "sea water"]) == ["forest land", "sea water"]


def test_too_few_names_are_refused():
    with pytest.raises(ValueError, match="1 names for 2 classes"):
        names_of(CLASSES, "wren")


def test_a_code_without_a_name_is_refused():
    with pytest.raises(ValueError, match="no name for the classes n02"):
        names_of(CLASSES, {"n01": "wren"})


def test_a_missing_file_is_no_name():
    with pytest.raises(ValueError, match=r"Can't read absent\.txt"):
        read_names("absent.txt")


def test_a_folders_numbering_is_no_part_of_its_name():
    assert in_words("001.Black_footed_Albatross") == "Black footed Albatross"
    assert in_words("1.5 l milk") == "1.5 l milk"
