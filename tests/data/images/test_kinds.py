"""No image is passed over in silence for its ending."""

import pytest
from PIL import Image

from hubless.data.images.decoding import read
from hubless.data.images.photos import find_photos


def save(path, kind):
    Image.new("RGB", (32, 32), "teal").save(path, kind)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.HEIC", "HEIF"),
        ("a.dib", "DIB"),
        ("a.jpx", "JPEG2000"),
        ("a", "JPEG"),
        ("a.jpg_large", "JPEG"),
        ("a.dat", "BMP"),
        ("a.dat", "JPEG2000"),
        ("a.dat", "HEIF"),
    ],
)
def test_an_image_is_read_whatever_its_ending(tmp_path, log, name, kind):
    save(tmp_path / name, kind)
    (tmp_path / "notes.txt").write_text("BMW, 2021")
    [entry] = find_photos(tmp_path, in_classes=False).entries
    assert read(entry).getpixel((9, 9)) == pytest.approx((0, 128, 128), abs=4)
    assert "Left out" not in log.text


@pytest.mark.parametrize(
    ("name", "kind"),
    [("b.dng", "TIFF"), ("b.svs", "TIFF"), ("b.ico", "ICO"), ("a.jpg.bak", "JPEG")],
)
def test_an_image_that_is_left_out_is_named(tmp_path, log, name, kind):
    save(tmp_path / "a.tif", "TIFF")
    save(tmp_path / name, kind)
    assert [entry.id for entry in find_photos(tmp_path, in_classes=False).entries] == ["a.tif"]
    assert f": {name}." in log.text
