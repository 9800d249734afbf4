"""`embed` on folders, lists of photos and tensors."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from hubless.data import load_features
from hubless.extract import create_backbone, embed


@pytest.mark.parametrize(
    "as_photos",
    [
        list,
        lambda paths: map(str, paths),
        lambda paths: np.array(paths, str),
        lambda paths: [Image.open(path) for path in paths],
    ],
    ids=["paths", "an iterator", "an array", "PIL images"],
)
def test_photos_give_the_vectors_of_their_folder(birds, as_photos):
    network = create_backbone("conv4-64")
    expected = embed(network, birds, preprocess="cifar")["test"]
    found = embed(network, as_photos(sorted(birds.glob("*/*.png"))), preprocess="cifar")["test"]
    np.testing.assert_allclose(found.features, expected.features, atol=1e-6)


def test_a_pil_image_is_left_as_it_was(checkpoint, birds):
    image = Image.open(birds / "a" / "00.png").convert("RGBA")
    embed(checkpoint, [image])
    assert (image.mode, image.size) == ("RGBA", (16, 16))


@pytest.mark.parametrize("as_photo", [Path, Image.open])
def test_one_photo_needs_no_list(checkpoint, birds, as_photo):
    assert len(embed(checkpoint, as_photo(birds / "a" / "00.png"))["test"]) == 1


def test_photos_are_stored_in_their_order_and_with_their_labels(checkpoint, birds, tmp_path):
    paths = sorted(birds.glob("*/*.png"), reverse=True)
    embed(checkpoint, paths, labels=list("bbbaaa"), out=tmp_path / "f.h5")
    stored = load_features(tmp_path / "f.h5")["test"]
    assert stored.ids.tolist() == [str(path) for path in paths]
    assert stored.labels.tolist() == list("bbbaaa")


@pytest.fixture
def mixed(birds):
    """Five paths: a cut file, a sound one, a missing one, a copy of the first, and a sound one."""
    for name in ("cut.png", "copy.png"):
        (birds / name).write_bytes((birds / "a" / "00.png").read_bytes()[:99])
    return [birds / name for name in ("cut.png", "a/00.png", "gone.jpg", "copy.png", "b/00.png")]


def test_unreadable_photos_are_all_named(checkpoint, mixed):
    with pytest.raises(ValueError, match=r"(?s)3 unreadable.*cut\.png.*gone\.jpg.*copy\.png"):
        embed(checkpoint, mixed)


def test_skipped_photos_take_their_labels_with_them(checkpoint, mixed):
    found = embed(checkpoint, mixed, labels=[1, 2, 3, 4, 5], skip_unreadable=True)
    assert found["test"].labels.tolist() == [2, 5]
    assert found.provenance["unreadable"] == ["./cut.png", "./gone.jpg", "./copy.png"]


def test_a_skipped_photo_gets_no_vector_in_the_cache(checkpoint, mixed):
    embed(checkpoint, mixed, skip_unreadable=True)
    with pytest.raises(ValueError, match="1 unreadable image:"):
        embed(checkpoint, mixed[:2])


def test_skipping_every_photo_is_refused(checkpoint, mixed):
    with pytest.raises(ValueError, match="No photo can be read"):
        embed(checkpoint, mixed[:1], skip_unreadable=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": 0}, "views is 0"),
        ({"size": 10**6}, "less than or equal to 2048"),
        ({"batch_size": -1}, "batch_size is -1"),
        ({"split": "tset"}, "Did you mean 'test'"),
        ({"labels": [1]}, "`labels` has no effect"),
    ],
)
def test_idle_and_impossible_arguments_are_refused(checkpoint, birds, options, message):
    with pytest.raises(ValueError, match=message):
        embed(checkpoint, birds, **options)


def test_a_list_of_photos_has_no_splits(checkpoint, birds):
    with pytest.raises(ValueError, match="`split` has no effect"):
        embed(checkpoint, [birds / "a" / "00.png"], split="val")


@pytest.mark.parametrize("images", [".", "a/00.png"])
def test_the_output_replaces_no_weights(checkpoint, birds, images):
    before, run = checkpoint.read_bytes(), checkpoint.parent
    with pytest.raises(ValueError, match="would overwrite the input"):
        embed(run, birds / images, out=run / ".." / "run" / checkpoint.name)
    assert checkpoint.read_bytes() == before


@pytest.mark.parametrize("images", [".", "a/00.png"])
def test_the_callers_generator_is_untouched(checkpoint, birds, images):
    state = torch.get_rng_state()
    embed(checkpoint, birds / images)
    assert torch.equal(state, torch.get_rng_state())


def test_the_command_writes_what_the_function_returns(cli, checkpoint, birds, tmp_path):
    flags = ["--weights", checkpoint, "--dataset", birds, "--views", 2, "--split", "novel"]
    cli("extract", *flags, "--out", tmp_path / "f.h5")
    stored, returned = load_features(tmp_path / "f.h5"), embed(checkpoint, birds, views=2)
    np.testing.assert_array_equal(stored["test"].features, returned["test"].features)
    assert stored.provenance.items() >= returned.provenance.items()
