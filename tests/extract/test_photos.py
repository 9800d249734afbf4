"""Lists of photos, sizes, views and the embedding cache."""

import io
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image
from support import pictures, write_classes, write_image
from torch import nn

from hubless.data import load_features
from hubless.data.images.photos import find_photos, thumbnail
from hubless.extract import create_backbone, embed, embedder
from hubless.extract.checkpoints import save_model
from hubless.extract.locations import model_files
from hubless.extract.model import ImageModel
from hubless.extract.preprocessing import PREPROCESSING


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.setenv("HUBLESS_CACHE", str(tmp_path / "cache"))
    model = ImageModel(create_backbone("conv4-64"), "conv4-64", PREPROCESSING["cifar"])
    save_model(tmp_path / "w.safetensors", model)
    return tmp_path / "w.safetensors"


@pytest.fixture
def folder(tmp_path):
    return write_classes(tmp_path / "birds", ["a", "b"], 3)


@pytest.fixture
def embedded(monkeypatch):
    """The number of images in each pass through a network."""
    counts, real = [], embedder.embed_pixels
    monkeypatch.setattr(
        embedder,
        "embed_pixels",
        lambda n, p, *rest, **more: counts.append(p.count) or real(n, p, *rest, **more),
    )
    return counts


def test_a_folder_its_paths_and_its_images_give_the_same_vectors(folder, tmp_path):
    network, paths = create_backbone("conv4-64"), sorted(folder.glob("*/*.png"))
    expected = embed(network, folder, preprocess="cifar")["test"].features
    images = [Image.open(path).convert("RGBA") for path in paths]
    for photos in (paths, map(str, paths), np.array(paths, str), images):
        found = embed(network, photos, preprocess="cifar")["test"]
        np.testing.assert_allclose(found.features, expected, atol=1e-6)
    assert images[0].mode == "RGBA"
    embed(network, paths[::-1], preprocess="cifar", labels=[*"bbbaaa"], out=tmp_path / "f.h5")
    stored = load_features(tmp_path / "f.h5")["test"]
    assert (stored.ids[0], stored.labels[0]) == (str(paths[-1]), "b")
    for one in (paths[0], images[0]):
        assert len(embed(network, one, preprocess="cifar")["test"]) == 1


def test_unreadable_photos_are_named_and_take_their_labels_with_them(weights, folder):
    for name in ("cut.png", "copy.png"):
        (folder / name).write_bytes((folder / "a" / "00.png").read_bytes()[:99])
    paths = [folder / name for name in ("cut.png", "a/00.png", "gone.jpg", "copy.png", "b/00.png")]
    with pytest.raises(ValueError, match=r"(?s)3 unreadable.*cut\.png.*gone\.jpg.*copy\.png"):
        embed(weights, paths)
    found = embed(weights, paths, labels=[1, 2, 3, 4, 5], skip_unreadable=True)["test"]
    assert found.labels.tolist() == [2, 5]


def test_a_photo_is_embedded_once_for_each_model(weights, folder, embedded):
    first = embed(weights, folder)["test"].features
    (folder / "a" / "00.png").rename(folder / "b" / "moved.png")
    write_image(folder / "a" / "01.png", pictures(9, 1)[0])
    second = embed(weights, sorted(folder.glob("*/*")))["test"].features
    assert embedded == [6, 1]
    np.testing.assert_array_equal(second[1:], first[[2, 3, 4, 5, 0]])
    assert not np.allclose(second[0], first[1])
    embed(weights, folder, size=16)
    embed(weights, folder, views=2)
    save_model(weights, ImageModel(create_backbone("conv4-64"), "conv4-64", PREPROCESSING["cifar"]))
    embed(weights, folder)
    assert embedded == [6, 1, 6, 6, 6]


def test_edited_code_is_not_answered_from_the_cache(weights, folder, tmp_path):
    photos, found = find_photos(folder, True), []
    for pool in ("Avg", "Max"):
        code = f"from torch import nn\ndef net(): return nn.Adaptive{pool}Pool2d(1)"
        (tmp_path / "net.py").write_text(code)
        found.append(
            embed(None, photos, backbone=f"{tmp_path}/net.py:net", preprocess="cifar")[
                "test"
            ].features
        )
    assert (found[1] > found[0]).all()


def test_a_damaged_cache_is_made_again(weights, folder, tmp_path, embedded, log):
    expected = embed(weights, folder)["test"].features
    [path] = tmp_path.glob("cache/embeddings/*")
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("UPDATE vectors SET vector = zeroblob(256) WHERE rowid = 2")
    np.testing.assert_allclose(embed(weights, folder)["test"].features, expected, atol=1e-6)
    path.write_bytes(b"nonsense" * 100)
    np.testing.assert_allclose(embed(weights, folder)["test"].features, expected, atol=1e-6)
    embed(weights, folder)
    assert embedded == [6, 1, 6]
    assert "1 damaged vector" in log.text
    assert "is damaged, and is started again" in log.text


def test_views_are_averaged_and_recorded(weights, folder):
    network, images = create_backbone("conv4-64").eval(), torch.randn(3, 3, 16, 24)
    both = (network(images) + network(images.flip(-1))).detach() / 2
    np.testing.assert_allclose(embed(network, images, views=2), both, atol=1e-5)
    # A crop of a constant image is that image, so the average of any number of views is too.
    plain = torch.ones(1, 3, 16, 16)
    np.testing.assert_allclose(embed(nn.Flatten(), plain, views=7), 1, atol=1e-5)
    one, six = (embed(weights, folder, views=n) for n in (1, 6))
    assert "views" not in one.provenance["preprocess"]
    assert six.provenance["preprocess"]["views"] == 6
    assert not np.allclose(one["test"].features, six["test"].features)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": 0}, "views is 0"),
        ({"size": 10**6}, "less than or equal to 2048"),
        ({"labels": [1]}, "`labels` has no effect"),
    ],
)
def test_idle_and_impossible_arguments_are_refused(weights, folder, options, message):
    with pytest.raises(ValueError, match=message):
        embed(weights, folder, **options)


def test_a_thumbnail_is_upright_and_carries_no_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # a phone held upright
    Image.new("RGB", (1600, 800)).save(tmp_path / "a.jpg", exif=exif, comment="at home")
    [entry] = find_photos(tmp_path, False).entries
    small = Image.open(io.BytesIO(thumbnail(entry, 160)))
    assert (small.size, len(small.getexif()), small.info.get("comment")) == ((80, 160), 0, None)


def test_a_folder_named_like_a_timm_model_is_not_taken_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "resnet18").mkdir()
    assert model_files("timm:resnet18", None) == []
    assert [str(path) for path in model_files("hf:resnet18", None)] == ["resnet18"]
