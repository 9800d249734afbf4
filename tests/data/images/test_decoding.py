"""Photos as people have them, decoded and cut to a network's view."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image
from support import encoded
from torchvision import transforms

from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.data.images.decoding import decode, read
from hubless.data.images.photos import find_photos, taken_at, thumbnail
from hubless.data.images.pixels import View


def opened(name, data=None, seed=None, **options):
    return open_dataset(DataSpec(str(name), data and str(data), **options), seed)


def pixels(split):
    return np.stack([np.asarray(split.cache.open(row)) for row in split.rows])


def test_photos_load_in_their_true_colours(tmp_path):
    red = Image.new("RGB", (8, 8), (200, 30, 30))
    red.convert("CMYK").save(tmp_path / "a.jpg", quality=98)
    Image.new("L", (8, 8), 90).save(tmp_path / "b.JPEG", "PNG")
    Image.fromarray(np.full((8, 8), 90 * 257, np.uint16)).save(tmp_path / "c.png")
    Image.new("RGBA", (8, 8), (9, 9, 9, 0)).save(tmp_path / "d.png")
    colours = pixels(opened(tmp_path).split("test"))[:, 0, 0]
    np.testing.assert_allclose(colours, [[200, 30, 30], [90] * 3, [90] * 3, [255] * 3], atol=2)


def test_orientation_is_honoured_only_in_a_users_folder(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / "test" / "n01930112" / "a.jpg"
    path.parent.mkdir(parents=True)
    Image.new("RGB", (20, 10)).save(path, exif=exif)
    assert pixels(opened(tmp_path).split("test")).shape == (1, 20, 10, 3)
    assert pixels(opened("mini", tmp_path).split("test")).shape == (1, 10, 20, 3)


GREY = np.arange(256).reshape(16, 16)


@pytest.mark.parametrize(
    "values", [(GREY / 255).astype("f4"), GREY.astype("f4"), (GREY * 257).astype("i4")]
)
def test_wide_grey_is_scaled(values):
    picture = decode(Image.fromarray(values), box=None, upright=True)
    assert (np.asarray(picture)[..., 0] == GREY).all()


@pytest.mark.parametrize(
    "values", [GREY.astype("f4") * 9, GREY.astype("i4") - 99, np.full((2, 2), np.nan, "f4")]
)
def test_wide_grey_of_an_unknown_scale_is_refused(values):
    with pytest.raises(ValueError, match="scale them"):
        decode(Image.fromarray(values), box=None, upright=True)


@pytest.mark.parametrize("size", [(84, 84), (333, 500), (501, 375), (97, 60)])
def test_the_evaluation_view_is_torchvisions(size):
    picture = decode(np.random.default_rng(0).integers(0, 255, (*size, 3), np.uint8), None, False)
    theirs = transforms.CenterCrop(84)(transforms.Resize(92)(picture))
    assert (View(84, 92).of(picture) == np.asarray(theirs)).all()


def test_a_thumbnail_is_upright_and_carries_no_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # a phone held upright
    Image.new("RGB", (1600, 800)).save(tmp_path / "a.jpg", exif=exif, comment="at home")
    [entry] = find_photos(tmp_path, False).entries
    small = Image.open(io.BytesIO(thumbnail(entry, 160)))
    assert (small.size, len(small.getexif()), small.info.get("comment")) == ((80, 160), 0, None)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1970:01:02 00:00:05", 86_405), ("1970-01-01T00:01:00", 60), ("0000:00:00 00:00:00", None)],
)
def test_the_time_that_a_photo_was_taken(tmp_path, text, seconds):
    tags = Image.Exif()
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: text}
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=tags)
    [entry] = find_photos(tmp_path, in_classes=False).entries
    assert taken_at(entry) == seconds


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_png_is_as_bright_whatever_bits_it_fills(bits):
    values = (GREY * (2**bits - 1) / 255).round().astype(np.uint16)
    assert (np.asarray(decode(encoded(values), None, True))[..., 0] == GREY).all()


def test_a_dark_png_that_was_widened_from_8_bits_stays_dark():
    values = (GREY // 20 * 257).astype(np.uint16)
    assert (np.asarray(decode(encoded(values), None, True))[..., 0] == GREY // 20).all()


def test_a_phones_heic_is_upright_and_has_its_time(tmp_path):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "1970:01:01 00:00:07"}
    Image.new("RGB", (64, 32), "teal").save(tmp_path / "a.HEIC", exif=tags.tobytes())
    [entry] = find_photos(tmp_path, in_classes=False).entries
    assert (read(entry).size, taken_at(entry)) == ((32, 64), 7)
    np.testing.assert_allclose(read(entry).getpixel((9, 9)), (0, 128, 128), atol=4)


@pytest.mark.filterwarnings("error")
def test_200_megapixels_are_read_at_a_fraction(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "a.jpg")
    picture = decode(str(tmp_path / "a.jpg"), None, True)
    assert (picture.size, picture.getpixel((9, 9))) == ((4080, 3060), (90, 90, 90))


def test_a_photo_past_the_limit_is_refused_by_its_size(tmp_path):
    Image.new("1", (24_000, 24_000)).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match=r"a\.png \(over 260 megapixels"):
        opened(tmp_path)


def test_no_image_is_passed_over_in_silence(tmp_path, log):
    for name in ("a.jpe", "download", "b.jpg_large", "a.jpg_original", "c.NEF"):
        Image.new("RGB", (8, 8)).save(tmp_path / name, "JPEG")
    (tmp_path / "notes.txt").write_text("no image")
    found = find_photos(tmp_path, in_classes=False)
    assert [entry.id for entry in found.entries] == ["a.jpe", "b.jpg_large", "download"]
    assert "a.jpg_original, c.NEF. To use them" in log.text
