"""Paths in a provenance."""

import json

import pytest

from hubless.data.images.places import located, without_paths


@pytest.fixture
def provenance(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return {
        "data": str(tmp_path / "work" / "birds" / "train"),
        "weights_from": f"hf:{tmp_path / 'vit'}",
        "training": {"backbone": f"{tmp_path / 'net.py'}:small", "epochs": [1]},
    }


def test_no_absolute_path_is_left(provenance, tmp_path):
    clean = without_paths(provenance)
    assert str(tmp_path) not in json.dumps(clean)
    assert clean["data"] == "./birds/train"
    assert clean["weights_from"] == "hf:./vit"
    assert clean["training"] == {"backbone": "./net.py:small", "epochs": [1]}
    assert without_paths(clean) == clean


def test_the_place_is_found_from_another_folder(provenance, tmp_path, monkeypatch):
    clean = without_paths(provenance)
    monkeypatch.chdir(tmp_path)
    assert located(clean, clean["data"]) == provenance["data"]


def test_another_user_gets_the_short_path(provenance, tmp_path, monkeypatch):
    clean = without_paths(provenance)
    monkeypatch.setenv("HUBLESS_CACHE", str(tmp_path / "theirs"))
    assert located(clean, clean["data"]) == "./birds/train"
