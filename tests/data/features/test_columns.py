"""Which of a table's columns are features, in CSV, in Parquet and in a DataFrame."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from support import blobs

from hubless.data import load_features, save_features
from hubless.data.features.files import load_role
from hubless.data.features.hints import Hints

X, Y = blobs(classes=4, size=10, dimensions=4)
MEASURES = ["mass", "area", "hue", "gloss"]
NAMES = np.array(["ash", "elm", "fir", "oak"])[Y]
TABLE = pd.DataFrame(X, columns=MEASURES)
SHUFFLED = np.random.default_rng(0).permutation(40)


@pytest.fixture(params=["csv", "parquet", "memory"])
def stored(request, tmp_path):
    def store(frame, name="f"):
        path = tmp_path / f"{name}.{request.param}"
        if request.param != "memory":
            getattr(frame, f"to_{request.param}")(path, index=False)
        return frame if request.param == "memory" else path

    return store


def assert_holds(features, labels=NAMES):
    assert np.array_equal(features["test"].features.astype(np.float32), X)
    assert features["test"].labels.astype(str).tolist() == labels.astype(str).tolist()


@pytest.mark.parametrize(
    "extra",
    [
        {"n": np.arange(40) + 1},
        {"n": SHUFFLED},
        {"n": np.tile(np.arange(20), 2)},
        {"Sample ID": SHUFFLED * 7},
        {"Unnamed: 0.1": SHUFFLED % 9},
        {"code": (3 - Y) * 10},
        {"is_elm": NAMES == "elm"},
        {"remark": ["blurred"] * 40},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_bookkeeping_is_no_feature(stored, log, extra):
    assert_holds(load_role(stored(TABLE.assign(**extra, label=NAMES)), "scored"))
    assert f"not used: {next(iter(extra))}" in log.text


def test_a_count_and_a_duration_stay(stored):
    table = TABLE.assign(legs=SHUFFLED % 5, lap_time=SHUFFLED / 4, label=NAMES)
    assert load_role(stored(table), "scored").columns == (*MEASURES, "legs", "lap_time")


@pytest.mark.parametrize(
    "extra",
    [
        {"patient_id": SHUFFLED % 7},
        {"serial": SHUFFLED * 3},
        {"timestamp": 1.7e9 + SHUFFLED / 4},
        {"date": 20260101 + SHUFFLED % 3},
    ],
)
def test_a_doubtful_column_is_asked_about(stored, extra):
    source = stored(TABLE.assign(**extra, label=NAMES))
    with pytest.raises(ValueError, match=next(iter(extra))) as error:
        load_role(source, "scored")
    without, within = (shlex.split(c)[0] for c in re.findall("--columns (.*)", str(error.value)))
    assert_holds(load_role(source, "scored", Hints(columns=without)))
    assert load_role(source, "scored", Hints(columns=within)).size == 5


def test_labels_and_ids_are_found_by_their_values(stored):
    table = TABLE.assign(photo=[f"{i}.jpg" for i in range(40)], species=NAMES)
    features = load_role(stored(table), "scored")
    assert_holds(features)
    assert features["test"].ids[3] == "3.jpg"


def test_two_columns_of_repeating_text_are_asked_about(stored):
    source = stored(TABLE.assign(species=NAMES, site=np.resize(["north", "south"], 40)))
    with pytest.raises(ValueError, match="from site: --columns labels=site"):
        load_role(source, "scored")
    assert_holds(load_role(source, "scored", Hints(columns="labels=species")))


def test_queries_go_without_unclear_labels(stored):
    source = stored(TABLE.assign(species=NAMES, site=np.resize(["north", "south"], 40)))
    assert load_role(source, "query")["test"].labels is None


def test_named_columns_match_by_name(stored, tmp_path):
    save_features(tmp_path / "known.h5", TABLE, NAMES)
    known = load_role(tmp_path / "known.h5", "support")
    query = TABLE[MEASURES[::-1]].rename(columns=str.upper).assign(visit=3)
    for role, split in {"query": "test", "base": "train"}.items():
        features = load_role(stored(query), role, like=known)
        np.testing.assert_allclose(features[split].features, X)
    assert features.train_mean == pytest.approx(X.mean(0, np.float64))


def test_a_missing_column_is_named(stored):
    known = load_role(TABLE, "support", labels=NAMES)
    with pytest.raises(ValueError, match="lacks the columns hue"):
        load_role(stored(TABLE.rename(columns={"hue": "tint"})), "query", like=known)


def test_a_wider_models_columns_are_not_cut_to_fit(stored):
    wide = pd.DataFrame(X).add_prefix("f")
    known = load_role(wide.iloc[:, :3], "support", labels=Y)
    with pytest.raises(ValueError, match="has 4 dimensions"):
        load_role(stored(wide), "query", like=known)


@pytest.mark.parametrize("columns", ["f*", "f0:f3", "f0,F1,f2:f3", ["f0", "f1", "f2", "f3"]])
def test_choosing_columns(tmp_path, columns):
    table = pd.DataFrame(X).add_prefix("f").assign(g0=1.5, g1=2.5, file="a", label=NAMES)
    table.to_csv(tmp_path / "f.csv")
    assert_holds(load_features(tmp_path / "f.csv", columns=columns))


@pytest.mark.parametrize(
    "spell",
    [list, np.ndarray.tolist, lambda v: str(v.astype(float)), lambda v: " ".join(map(str, v))],
)
def test_a_vector_in_each_cell(tmp_path, spell):
    wide = np.tile(X, 9)  # NumPy prints it on several lines
    pd.DataFrame({"v": list(map(spell, wide)), "label": NAMES}).to_csv(tmp_path / "f.csv")
    np.testing.assert_allclose(load_features(tmp_path / "f.csv")["test"].features, wide, atol=1e-6)


def test_a_vector_that_numpy_cut_short(tmp_path):
    pd.DataFrame({"v": list(np.ones((2, 2000))), "label": [0, 1]}).to_csv(tmp_path / "f.csv")
    with pytest.raises(ValueError, match="cut short"):
        load_features(tmp_path / "f.csv")


def test_text_in_a_table_without_a_header_is_the_labels(tmp_path):
    TABLE.assign(label=NAMES).to_csv(path := tmp_path / "f.csv", header=False)
    assert_holds(load_features(path))


def test_whole_numbers_at_an_end_of_a_table_without_a_header_are_asked_about(tmp_path):
    np.savetxt(path := tmp_path / "f.csv", np.c_[X, Y])
    with pytest.raises(ValueError, match="column 5 holds the labels: --columns labels=5"):
        load_features(path)
    assert load_features(path, columns="labels=5")["test"].codes.tolist() == Y.tolist()


def test_a_column_that_repeats_the_users_labels_is_no_feature(tmp_path):
    np.savetxt(path := tmp_path / "f.csv", np.c_[X, Y])
    np.save(tmp_path / "y.npy", Y)
    assert_holds(load_features(path, labels=tmp_path / "y.npy"), Y)


def test_a_column_as_the_labels_and_a_split_as_the_supports(stored):
    table = TABLE.assign(label="tree", species=NAMES, split="train")
    source = stored(pd.concat([table, table[:3].assign(split="test")]))
    assert_holds(load_role(source, "support", Hints(key="train"), labels="species"))


def test_labels_that_name_no_column_are_refused(stored):
    source = stored(TABLE.assign(species=NAMES))
    with pytest.raises(ValueError, match="names 'genus', but it holds mass"):
        load_role(source, "support", labels="genus")


@pytest.mark.parametrize("form", ["({})", "{} mm", "${}"])
def test_formatted_numbers_are_not_dropped_as_text(tmp_path, form):
    TABLE.assign(hue=TABLE.hue.map(form.format), label=NAMES).to_csv(tmp_path / "f.csv")
    with pytest.raises(ValueError, match="in the column hue, which should be a number"):
        load_features(tmp_path / "f.csv")


def test_a_box_beside_the_features_is_not_taken_for_them(stored):
    with pytest.raises(ValueError, match="features in 4 columns: --columns mass:gloss"):
        load_role(stored(TABLE.assign(box=[[0, 0, 8, 8]] * 40, label=NAMES)), "scored")


def test_a_column_of_split_names_divides_the_rows(stored):
    table = TABLE.assign(tree=NAMES, subset="Test")
    features = load_role(stored(pd.concat([table[:7].assign(subset="train"), table])), "scored")
    assert_holds(features)
    assert features.train_mean == pytest.approx(X[:7].mean(0))


def test_a_column_that_marks_splits_is_pointed_out(stored, log):
    source = stored(TABLE.assign(label=NAMES, is_train=SHUFFLED < 20))
    assert_holds(load_role(source, "scored", Hints(columns="mass:gloss")))
    assert "despite is_train" in log.text
