"""Tables of labels that name their images."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hubless.data import load_features
from hubless.data.delimited import to_csv
from hubless.data.features.files import load_role
from hubless.data.features.hints import Hints
from hubless.data.features.roles.label_files import labels_by_id

IDS = ["may/IMG_1.JPG", "may/IMG_2.JPG", "june/IMG_3.JPG", "june/café 4.jpg"]
X = np.random.default_rng(0).normal(size=(4, 3))


def read(text, ids=IDS, **keywords):
    Path("labels.csv").write_text(text, encoding="utf-8")
    return labels_by_id("labels.csv", ids, **keywords).tolist()


@pytest.mark.parametrize("header", ["file,label\n", "photo,species\n", ""])
@pytest.mark.parametrize(
    "spelling",
    [
        "{folder}/{name}.JPG",
        "{name}",
        "{folder}\\{name}.JPG",
        "C:\\me\\{folder}\\{name}",
        "{name}.jpg",
    ],
)
def test_a_partial_table_in_any_spelling(header, spelling):
    third = spelling.format(folder="june", name="IMG_3")
    first = spelling.format(folder="may", name="IMG_1")
    assert read(f"{header}{third},wren\n{first},lark\n") == ["lark", None, "wren", None]


def test_names_and_labels_in_another_unicode_form():
    assert read("file,label\ncafe\u0301 4,the\u0301\n") == [None, None, None, "thé"]
    assert read("file,label\nIMG_1,sea\xa0ash\n")[0] == "sea ash"


def test_numbers_as_names_without_endings():
    assert read("photo,label\n17,a\n3,b\n", ["3.jpg", "9.jpg", "17.jpg"]) == ["b", None, "a"]


def test_a_column_for_each_class():
    rows = "IMG_2, 0, 0, 1\nIMG_1, 0, 1, 0\nIMG_3, 1, 0, 0\ncafé 4, 0, 0, 0\n"
    assert read(f"filename, Unlabeled, lark, wren\n{rows}") == ["lark", "wren", None, None]


def test_a_column_for_each_class_with_blanks_for_zeros():
    assert read("file,lark,wren,notes\nIMG_1,1,,\nIMG_2,,1,\n")[:2] == ["lark", "wren"]


def test_flags_beside_the_labels_are_no_classes():
    text = "file,species,dark,blurred\nIMG_1,wren,0,1\nIMG_2,wren,0,0\nIMG_3,lark,0,0\n"
    assert read(text, column="species") == ["wren", "wren", "lark", None]
    with pytest.raises(ValueError, match="from species"):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\na.jpg,x\nb.jpg,x\nc.jpg,y\nd.jpg,y\n", "None of its names"),
        ("DSC_1,x\nDSC_2,x\nDSC_3,y\nDSC_4,y\n", "None of its names"),
        ("file,label\nIMG_1,x\nIMG_7,y\n", "IMG_7 match no image"),
        ("file,label\nIMG_1,x\nIMG_2,x\nIMG_1,y\n", "labels may/IMG_1.JPG twice"),
        ("file,label\nIMG_1,x\nIMG_1,y\n", "labels may/IMG_1.JPG twice"),
        ("file,label\nIMG_1,\nIMG_2,\n", "label is empty"),
        ("file,a,b\nIMG_1,1,1\nIMG_2,0,1\n", "Row 1 below the header has a = 1, b = 1"),
        ("file,a,b\nIMG_1,1,0\nIMG_2,0,1\nIMG_3,0,l\n", "Row 3 below the header has b = l"),
        ("\n".join(["file", *IDS]), "has no labels"),
        ("\n".join(IDS), "has no labels"),
        ("x\ny\n", "2 labels for 4 images"),
    ],
)
def test_faulty_tables_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_name_that_fits_two_images_is_refused():
    with pytest.raises(ValueError, match=r"fits a/1\.jpg, b/1\.jpg"):
        read("file,label\n1.jpg,x\n", ["a/1.jpg", "b/1.jpg"])


def test_a_table_of_several_folders_labels_the_one_at_hand():
    text = "file,label\ntrain/1.jpg,x\ntrain/2.jpg,x\ntest/2.jpg,y\n"
    assert read(text, ["1.jpg", "2.jpg"], folder=Path("test")) == [None, "y"]


def test_our_own_table_comes_back_unchanged():
    texts = ["-5", "=1+1", "'=2", "@x", "a\rb", 'say "so"', "'tis", "-a,b"]
    assert read(to_csv(pd.DataFrame({"id": texts, "label": texts})[::-1]), texts) == texts


def write_predictions():
    table = {"id": [3, 0, 1], "label": ["c", "a", "a"], "runner_up": "b", "margin": [0.1, 0.3, 0.2]}
    pd.DataFrame(table).to_csv("predicted.csv", index=False)


def test_a_sorted_table_of_predict_labels_a_bare_array():
    write_predictions()
    rows = load_role(X, "support", labels="predicted.csv")["test"]
    assert rows.labels.tolist() == ["a", "a", "c"]
    np.testing.assert_array_equal(rows.features, X[[0, 1, 3]])


def test_rows_that_are_scored_all_need_labels():
    write_predictions()
    with pytest.raises(ValueError, match="no labels for the ids 2"):
        load_role(X, "scored", labels="predicted.csv")


def test_predictions_are_no_features():
    write_predictions()
    with pytest.raises(ValueError, match=r"predict.*--labels"):
        load_features("predicted.csv")
    np.save("f.npy", X)
    assert load_features(".").name == "f.npy"


@pytest.mark.parametrize("path", ["f.csv", "f.npz"])
def test_groups_are_neither_features_nor_labels(path):
    kinds, sites = ["a", "a", "b", "b"], [7, 8, 7, 8]
    pd.DataFrame(X).add_prefix("f").assign(kind=kinds, site=sites).to_csv("f.csv", index=False)
    np.savez("f.npz", features=X, kind=kinds, site=sites)
    rows = load_role(path, "support", Hints(groups="site"))["test"]
    assert (rows.features.shape, rows.labels.tolist()) == ((4, 3), kinds)
    assert rows.groups.astype(int).tolist() == sites
