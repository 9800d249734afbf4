"""The fields that make a result the one that it is."""

import numpy as np
import pytest
from support import blobs, write_features

from hubless.analyze import evaluate
from hubless.analyze.results.store import read_record, record_files

FEW = {"shots": 1, "episodes": 30}


def identity(out, features=None, **options):
    evaluate(features or blobs(), out=out, **FEW | {"norm": "l2"} | options)
    [path] = record_files(out)
    return read_record(path).identity


def test_a_result_is_identified_by_named_fields(tmp_path):
    path = write_features(tmp_path / "a.h5")
    found = identity(tmp_path / "out", path, norm="Ours=power(beta=0.25)+cl2n")
    assert (found.features, found.split, found.protocol.shots) == ("a.h5", "test", 1)
    norm = found.methods["norm"]
    assert (norm.name, norm.definition) == ("Ours", "power(beta=0.25)+cl2n")
    assert found.inputs["train"].source == "a.h5"


def test_paths_are_no_part_of_the_key(tmp_path):
    paths = [write_features(tmp_path / folder / "a.h5") for folder in "xy"]
    first, second = (identity(path.parent / "out", path) for path in paths)
    assert first.key == second.key


@pytest.mark.parametrize("change", [{"norm": "zn"}, {"shots": 2}, {"seed": 1}, {"episodes": 31}])
def test_another_method_or_protocol_is_another_question(tmp_path, change):
    assert identity(tmp_path / "a").question != identity(tmp_path / "b", **change).question


@pytest.mark.parametrize("change", [{"disjoint": True}, {"dataset_name": "birds"}])
def test_other_settings_give_one_question_another_key(tmp_path, change):
    usual, changed = identity(tmp_path / "a"), identity(tmp_path / "b", **change)
    assert usual.question == changed.question
    assert usual.key != changed.key


def test_a_record_with_an_unknown_field_is_refused(tmp_path):
    identity(tmp_path)
    [path] = record_files(tmp_path)
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays, surprise=np.ones(2))
    with pytest.raises(ValueError, match="is damaged"):
        read_record(path)
