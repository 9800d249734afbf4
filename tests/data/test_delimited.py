"""CSV as it is read and written."""

import csv
import io

import pandas as pd
import pytest

from hubless.data.delimited import read_rows, to_csv


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("words", [['"good', "of", 'news"', "a"], ["the", '"', "of", "a"]])
def test_a_quotation_mark_swallows_no_rows(tmp_path, separator, words):
    rows = [[word, "0.5", "1.5"] for word in words]
    (tmp_path / "f").write_text("\n".join(map(separator.join, rows)))
    assert read_rows(tmp_path / "f") == rows


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_quoted_cells_may_hold_separators_and_lines(tmp_path, separator):
    rows = [["id", "note", "x"], ["a b", "one\ntwo", "1"], ["c,d", 'a "word"', "2"]]
    with (tmp_path / "f").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    assert read_rows(tmp_path / "f") == rows


def test_only_formulas_get_an_apostrophe_and_no_cell_ends_a_row():
    text = to_csv(pd.DataFrame({"id": ["-5", "-5+1", "a.jpg\r"], "x": [1, 2, 3]}))
    cells = [row[0] for row in csv.reader(io.StringIO(text, newline=""))]
    assert cells == ["id", "-5", "'-5+1", "a.jpg\r"]
