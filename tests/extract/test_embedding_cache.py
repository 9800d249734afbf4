"""A user's photo is embedded once for each model."""

import itertools
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support import pictures, write_image

from hubless.data import load_features
from hubless.extract import create_backbone, embed, embedder, embedding_cache, forward
from hubless.extract.checkpoints import save_model
from hubless.extract.embedding import extract_in_run
from hubless.extract.model import ImageModel
from hubless.extract.options import ExtractOptions
from hubless.extract.preprocessing import PREPROCESSING


@pytest.fixture
def embedded(monkeypatch):
    """The number of images in each pass through a network."""
    counts, embed_pixels = [], embedder.embed_pixels

    def counting(network, pixels, *arguments, **keywords):
        counts.append(pixels.count)
        return embed_pixels(network, pixels, *arguments, **keywords)

    monkeypatch.setattr(embedder, "embed_pixels", counting)
    return counts


def vectors(*arguments, **options):
    return embed(*arguments, **options)["test"].features


def test_a_list_finds_the_vectors_of_a_folder_under_any_names(checkpoint, birds, embedded):
    first = vectors(checkpoint, birds)
    (birds / "a" / "00.png").rename(birds / "b" / "moved.png")
    second = vectors(checkpoint, sorted(birds.glob("*/*")))
    assert embedded == [6]
    np.testing.assert_array_equal(second, first[[1, 2, 3, 4, 5, 0]])


def test_only_an_edited_photo_is_embedded_again(checkpoint, birds, embedded):
    first = vectors(checkpoint, birds)
    write_image(birds / "a" / "00.png", pictures(9, 1)[0])
    second = vectors(checkpoint, birds)
    assert embedded == [6, 1]
    assert not np.allclose(second[0], first[0])


@pytest.mark.parametrize("options", [{"size": 16}, {"views": 2}])
def test_another_preprocessing_has_its_own_vectors(checkpoint, birds, embedded, options):
    embed(checkpoint, birds)
    embed(checkpoint, birds, **options)
    assert embedded == [6, 6]


def test_other_weights_under_the_same_name_have_their_own_vectors(checkpoint, birds, embedded):
    embed(checkpoint, birds)
    other = ImageModel(create_backbone("conv4-64"), "conv4-64", PREPROCESSING["cifar"])
    save_model(checkpoint, other)
    embed(checkpoint, birds)
    assert embedded == [6, 6]


def test_edited_code_has_its_own_vectors(birds, tmp_path):
    def pooled_by(kind):
        code = f"from torch import nn\ndef net(): return nn.Adaptive{kind}Pool2d(1)"
        (tmp_path / "net.py").write_text(code)
        return vectors(None, birds, backbone=f"{tmp_path}/net.py:net", preprocess="cifar")

    assert (pooled_by("Avg") < pooled_by("Max")).all()


@pytest.fixture
def interrupt(monkeypatch):
    """Raises a fault in the third batch, once."""

    def arm(fault):
        calls, encode = itertools.count(), forward.encode

        def failing(*arguments):
            if next(calls) == 2:
                fault()
            return encode(*arguments)

        monkeypatch.setattr(forward, "encode", failing)

    return arm


def press_ctrl_c():
    raise KeyboardInterrupt


def test_an_interrupted_extraction_keeps_its_work(checkpoint, birds, embedded, interrupt):
    interrupt(press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        embed(checkpoint, birds, batch_size=2)
    embed(checkpoint, birds)
    assert embedded == [6, 2]


def test_work_is_saved_by_time_for_a_process_that_is_killed(
    checkpoint, birds, tmp_path, interrupt, monkeypatch
):
    saved = []

    def count_saved():
        [path] = tmp_path.glob("cache/embeddings/*")
        with closing(sqlite3.connect(path)) as connection:
            saved.extend(connection.execute("SELECT photo FROM vectors"))

    monkeypatch.setattr(embedding_cache, "_SECONDS_BETWEEN_SAVES", 0)
    interrupt(count_saved)
    embed(checkpoint, birds, batch_size=2)
    assert len(saved) == 4


def test_a_runs_extraction_resumes_and_leaves_nothing(
    checkpoint, birds, tmp_path, embedded, interrupt
):
    options = ExtractOptions(
        weights=checkpoint, dataset=str(birds), out=tmp_path / "f.h5", batch_size=2
    )
    interrupt(press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        extract_in_run(options, split_seed=None, grid=None)
    extract_in_run(options, split_seed=None, grid=None)
    assert embedded == [6, 2]
    assert not list(tmp_path.glob("cache/embeddings/*"))
    expected = vectors(checkpoint, birds, batch_size=2)
    np.testing.assert_array_equal(load_features(options.out)["test"].features, expected)


def test_a_damaged_vector_is_made_again(checkpoint, birds, tmp_path, embedded, log):
    expected = vectors(checkpoint, birds)
    [path] = tmp_path.glob("cache/embeddings/*")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE vectors SET vector = zeroblob(256) WHERE rowid = 2")
    np.testing.assert_allclose(vectors(checkpoint, birds), expected, atol=1e-6)
    assert embedded == [6, 1]
    assert "1 damaged vector" in log.text


def test_a_damaged_cache_is_started_again(checkpoint, birds, tmp_path, embedded, log):
    expected = vectors(checkpoint, birds)
    [path] = tmp_path.glob("cache/embeddings/*")
    path.write_bytes(b"nonsense" * 100)
    np.testing.assert_allclose(vectors(checkpoint, birds), expected, atol=1e-6)
    embed(checkpoint, birds)
    assert embedded == [6, 6]
    assert "is damaged, and is started again" in log.text


def test_a_cache_that_cannot_be_written_only_warns(checkpoint, birds, tmp_path, log):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "embeddings").write_text("a file in the folder's place")
    assert len(vectors(checkpoint, birds)) == 6
    assert log.text.count("Can't use the embedding cache") == 1
