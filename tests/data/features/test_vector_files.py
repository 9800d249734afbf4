"""The files of search and of word vectors, and MATLAB's text."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from hubless.data import load_features
from hubless.data.features.files import load_role

X = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32)
KINDS = ["oak", "élm", "sea ash"] * 4
IDS = [f"d{row}" for row in range(12)]
RECORDS = [
    {"_id": name, "text": f"About\u2028{name}", "tags": [], "vector": x, "meta": {"label": kind}}
    for name, x, kind in zip(IDS, X.tolist(), KINDS, strict=True)
]
TABLE = pd.DataFrame({"id": IDS, "embedding": X.tolist(), "label": KINDS})
WORDS = ["the", ",", '"', "name", "1990", "nan", '"so"', "#", ". . .", "'-", "a\xa0b", "é"]


def assert_rows(path, ids=IDS, labels=KINDS):
    rows = load_features(path)["test"]
    np.testing.assert_allclose(rows.features, X, atol=1e-6)
    assert (None if rows.ids is None else rows.ids.tolist()) == ids
    assert (None if rows.labels is None else rows.labels.tolist()) == labels


@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(record, ensure_ascii=False) + "\r\n\n" for record in RECORDS),
        "\ufeff" + json.dumps(RECORDS, indent=2),
        TABLE.to_json(),
        json.dumps({"data": TABLE.to_dict("records"), "model": "m"}),
        json.dumps({"ids": IDS, "features": X.tolist(), "labels": KINDS}),
    ],
    ids=["lines", "records", "pandas", "within a reply", "arrays"],
)
def test_json(text):
    Path("f.json").write_text(text, encoding="utf-8")
    assert_rows("f.json")


def test_json_from_id_to_vector_and_to_label():
    Path("f.json").write_text(json.dumps(dict(zip(IDS, X.tolist(), strict=True))))
    Path("kinds.json").write_text(json.dumps(dict(zip(IDS[::-1], KINDS[::-1], strict=True))))
    assert load_features("f.json", labels="kinds.json")["test"].labels.tolist() == KINDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"x": [null, 0.5, 1.5]}', "NaN or infinity in rows 0"), ("# notes\n{}", "JSON in line 1")],
)
def test_faulty_json_lines(text, cause):
    Path("f.jsonl").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_features("f.jsonl")


def test_only_json_with_vectors_counts_in_a_folder():
    Path("f.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    Path("config.json").write_text('{"features": 512, "mean": [0.5, 0.5]}')
    assert_rows(".")


def word_lines(end=""):
    return [" ".join([word, *map(str, x)]) + end for word, x in zip(WORDS, X, strict=True)]


@pytest.mark.parametrize("lines", [word_lines(), ["12 4", *word_lines(" ")]], ids=["glove", "vec"])
def test_word_vectors(lines):
    Path("words.txt").write_text("\n".join(lines), encoding="utf-8")
    assert_rows("words.txt", WORDS, None)


@pytest.mark.parametrize("last", ["end 0.1 0.2", "end 0.1 0.2 0.3 0.4 0.5", "end 0.1 0.2 x 0.4"])
def test_a_faulty_line_of_word_vectors_is_named(last):
    Path("words.vec").write_text("\n".join(["13 4", *word_lines(), last]), encoding="utf-8")
    with pytest.raises(ValueError, match="Line 14 isn't a word and 4 numbers"):
        load_features("words.vec")


def test_fvecs():
    content = np.c_[np.full((12, 1), 4, "<i4").view("<f4"), X].tobytes()
    Path("f.fvecs").write_bytes(content)
    assert_rows("f.fvecs", None, None)
    Path("f.fvecs").write_bytes(content[:-4])
    with pytest.raises(ValueError, match="damaged"):
        load_features("f.fvecs")


def test_ann_benchmarks_train_is_the_gallery():
    with h5py.File("f.hdf5", "w") as file:
        file.update(train=X, test=X[:3] + 1, neighbors=np.eye(3, 4, dtype=int), distances=X[:3])
        file.attrs["distance"] = "angular"
    gallery = load_role("f.hdf5", "gallery")
    np.testing.assert_array_equal(gallery["test"].features, X)
    np.testing.assert_array_equal(load_role("f.hdf5", "query")["test"].features, X[:3] + 1)
    assert gallery.provenance["distance"] == "angular"


def write_matlab_73(form):
    def store(name, values, kind):
        file[name] = np.transpose(values)
        file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        return file[name]

    def characters(texts):
        return np.array([list(map(ord, text)) for text in texts], "u2")

    with h5py.File("f.mat", "w", userblock_size=512) as file:
        store("features", X, "single")
        if form == "char":
            store("labels", characters(kind.ljust(7) for kind in KINDS), "char")
        elif form == "cell":
            cells = [store(f"#refs#/{n}", characters([k]), "char") for n, k in enumerate(KINDS)]
            store("labels", np.array([[cell.ref for cell in cells]], h5py.ref_dtype), "cell")
        else:
            store("labels", np.ones((1, 6), "u4"), form).attrs["MATLAB_object_decode"] = 3
    with open("f.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("form", ["char", "cell"])
def test_matlab_73_text(form):
    write_matlab_73(form)
    assert_rows("f.mat", None)


def test_matlab_objects_are_refused():
    write_matlab_73("categorical")
    with pytest.raises(ValueError, match=r"categorical object.*cellstr"):
        load_features("f.mat")
