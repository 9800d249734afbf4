"""The embedder of a user's photos, and of those that must match stored features."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from hubless.data.images.options import NetworkOptions
from hubless.data.images.photos import find_photos
from hubless.extract import embed
from hubless.extract.photos import embedder_for


def vectors(embedder, pictures):
    return embedder.photos(find_photos(pictures, in_classes=False))["test"].features


@pytest.fixture
def empty_and_not():
    """Two wide photos that differ only at the left edge."""
    pictures = [Image.new("RGB", (90, 40), "grey") for _ in range(2)]
    pictures[1].paste("red", (0, 0, 15, 40))
    return pictures


def test_a_subject_at_the_edge_is_seen(checkpoint, empty_and_not):
    empty, other = vectors(embedder_for(NetworkOptions(weights=checkpoint)), empty_and_not)
    assert not np.allclose(empty, other)


def test_features_that_were_cropped_are_matched_by_crops(checkpoint, empty_and_not):
    stored = embed(checkpoint, empty_and_not)
    found = vectors(embedder_for(NetworkOptions(), like=stored), empty_and_not)
    np.testing.assert_array_equal(found, stored["test"].features)
    np.testing.assert_allclose(found[0], found[1])


def test_extract_can_show_the_whole_frame_too(checkpoint, empty_and_not):
    expected = vectors(embedder_for(NetworkOptions(weights=checkpoint)), empty_and_not)
    found = embed(checkpoint, empty_and_not, frame="whole")["test"].features
    np.testing.assert_array_equal(found, expected)


def test_features_of_the_first_release_keep_its_reading_of_12_bits(checkpoint):
    twelve, eight = (Image.fromarray(np.full((32, 32), v)) for v in (np.uint16(4095), np.uint8(16)))
    stored = embed(checkpoint, [eight])
    provenance = {key: value for key, value in stored.provenance.items() if key != "revision"}
    embedder = embedder_for(NetworkOptions(), like=replace(stored, provenance=provenance))
    np.testing.assert_allclose(vectors(embedder, [twelve]), stored["test"].features)


def test_weights_are_found_beside_a_project_that_has_moved(
    checkpoint, birds, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    stored = embed("run", birds)
    assert str(tmp_path) not in str(stored.provenance)
    (tmp_path / "moved").mkdir()
    checkpoint.parent.rename(tmp_path / "moved" / "run")
    monkeypatch.chdir(tmp_path / "moved")
    assert embedder_for(NetworkOptions(), like=stored).source == "./run"
