"""The loop of `fit` and `predict` on photos, with both pages in a real browser."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image
from support import write_image
from tiny_models import write_tiny_siglip

from hubless.analyze import fit, predict
from hubless.data import load_features
from hubless.extract.embedder import Embedder

NAMES = ["=wren", "</script><b>lark", "雀"]
NETWORK = {"backbone": "net.py:grid", "preprocess": "cifar"}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium isn't installed")


def photo(kind, number):
    """A class is a pattern of 4 × 4 colours, under noise."""
    pattern = np.random.default_rng(kind).normal(size=(4, 4, 3))
    noise = np.random.default_rng([kind, number, 1]).normal(size=(4, 4, 3))
    return (128 + 40 * pattern + 20 * noise).clip(0, 255).astype(np.uint8).repeat(8, 0).repeat(8, 1)


def write_photos(pattern, kinds, numbers):
    for kind in kinds:
        for number in numbers:
            write_image(Path(pattern.format(kind=kind, number=number)), photo(kind, number))


def labels_of(path):
    examples = load_features(path)["test"]
    return dict(zip(examples.ids.tolist(), examples.labels.tolist(), strict=True))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HUBLESS_CACHE", str(tmp_path / "cache"))
    layers = "nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten())"
    Path("net.py").write_text(f"from torch import nn\n\ndef grid():\n    return {layers}\n")
    write_photos("birds/kind{kind}/{number}.png", range(3), range(4))
    write_photos("new/{kind}-{number}.png", range(4), range(10, 13))
    return tmp_path


def test_corrections_are_added_and_nothing_is_embedded_twice(monkeypatch):
    fit("birds", out="m.h5", **NETWORK)
    predict("m.h5", "new", **NETWORK)
    shutil.rmtree("birds")
    monkeypatch.delattr(Embedder, "pixels")
    Path("corrections.csv").write_text("id,label\n3-10.png,owl\n0-10.png,kind1\n")
    fit(["m.h5", "new"], "corrections.csv", out="m2.h5", **NETWORK)
    assert labels_of("m2.h5") == labels_of("m.h5") | {"3-10.png": "owl", "0-10.png": "kind1"}
    labels = predict("m2.h5", "new", **NETWORK).set_index("id").label
    assert labels[["3-11.png", "0-10.png", "0-11.png"]].tolist() == ["owl", "kind1", "kind0"]


def test_a_later_photo_of_the_same_name_is_another_example():
    model = fit("birds", **NETWORK)
    for folder, kind in (("may", 0), ("june", 1)):
        write_photos(folder + "/IMG.png", [kind], [20])
        model = fit([model, folder], {"IMG.png": f"kind{kind}"})
    assert model["test"].ids[12:].tolist() == ["IMG.png", "june/IMG.png"]


def test_one_table_may_go_on_growing_from_round_to_round():
    Path("all.csv").write_text("id,label\n0-10.png,wren\n1-10.png,lark\n")
    fit("new", "all.csv", out="m.h5", **NETWORK)
    write_photos("later/{number}.png", [0], [20, 21])
    Path("all.csv").write_text("id,label\n0-10.png,wren\n1-10.png,owl\n20.png,wren\n")
    fit(["m.h5", "later"], "all.csv", out="m2.h5", **NETWORK)
    assert labels_of("m2.h5") == {"0-10.png": "wren", "1-10.png": "owl", "20.png": "wren"}


def test_from_names_to_a_model_with_a_new_class(cli, project):
    weights = write_tiny_siglip(project / "siglip")
    said = cli("fit", "--names", "wren,robin", "--weights", weights, "--out", "m.h5").out
    assert "The names of 2 classes: wren, robin." in said
    cli("predict", "--model", "m.h5", "--query", "new", "--suggest", 3, "--out", "p.csv")
    assert pd.read_csv("p.csv").suggested.sum() == 3
    Path("c.csv").write_text("id,label\n0-10,wren\n3-10,owl\n")
    assert "text_prior" in cli("fit", "m.h5", "new", "--labels", "c.csv", "--out", "m2.h5").out
    together = fit(names="wren,owl,robin", weights=weights).text
    found = load_features("m2.h5").text.for_classes(together.names)
    np.testing.assert_allclose(found, together.vectors, atol=1e-5)


def test_photos_taken_moments_apart_are_one_scene():
    for path in Path("birds").glob("*/*.png"):
        exif = Image.Exif()
        clock = ["09:00:00", "09:00:02", "09:30:00", "15:00:00"][int(path.stem)]
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:05:01 {clock}"
        Image.open(path).save(path.with_suffix(".jpg"), exif=exif)
        path.unlink()
    fit("birds", out="m.h5", **NETWORK)
    for groups, scenes in {None: 9, "time": 9, "none": 12, "folder": 3}.items():
        assert fit("m.h5", groups=groups).method["review"]["scenes"] == scenes


def test_groups_from_a_column_of_the_labels():
    rows = [f"{kind}-{n}.png,site{n % 2},kind{kind}" for kind in range(2) for n in (10, 11, 12)]
    Path("labels.csv").write_text("\n".join(["file,site,species", *rows]))
    review = fit("new", "labels.csv", groups="site", **NETWORK).method["review"]
    assert (review["scenes"], [c["name"] for c in review["classes"]]) == (2, ["kind0", "kind1"])


def test_neither_a_model_nor_a_page_holds_an_absolute_path(project):
    paths = sorted(project.glob("birds/*/*"))
    (project / "new" / "broken.png").touch()
    network = NETWORK | {"backbone": f"{project}/net.py:grid"}
    fit(paths, [path.parent.name for path in paths], out=project / "m.h5", **network)
    fit(["m.h5", project / "new"], {"3-10.png": "owl"}, out="m2.h5", **network)
    predict(project / "m2.h5", sorted(project.glob("new/*")), out="p.csv", html="p.html", **network)
    for name in ("m.h5", "m.html", "m2.h5", "m2.html", "p.html", "p.csv"):
        assert str(project).encode() not in Path(name).read_bytes(), name
    assert Path("p.html").read_text().count("background-image") > 3  # the examples were found


def test_a_shortened_path_stays_apart_from_a_relative_one(project):
    write_photos("0-10.png", [1], [10])
    table = predict("birds", ["0-10.png", project / "new" / "0-10.png"], **NETWORK)
    assert table[["id", "label"]].values.tolist() == [
        ["0-10.png", "kind1"],
        ["new/0-10.png", "kind0"],
    ]


def test_the_truth_from_folders_with_confusions(cli):
    write_photos("truth/kind{kind}/{kind}-{number}.png", range(4), range(10, 13))
    Path("truth/kind0/0-10.png").rename("truth/kind1/0-10.png")
    flags = ["--backbone", "net.py:grid", "--preprocess", "cifar", "--truth", "truth"]
    said = cli("predict", "--support", "birds", "--query", "new", *flags, "--out", "p.csv").out
    assert re.search(r"kind1 +4 +75.0 .* kind0 \(1\)", said)
    assert "88.9 % of 9 labels are right" in said
    assert "marked 3 of the strangers" in said


def sorted_files():
    return sorted(path.relative_to("sorted").as_posix() for path in Path("sorted").rglob("*.*"))


def test_sorting_loses_no_photo_and_can_be_run_twice():
    write_photos("cameras/{number}/IMG.png", [0], [10, 11])
    shutil.copy("cameras/10/IMG.png", "cameras/IMG.png")
    write_photos("cameras/odd.png", [3], [10])
    write_photos("sorted/kind0/IMG.png", [0], [99])
    for _ in range(2):
        predict("birds", "cameras", sort_into="sorted", false_alarms=1e-3, **NETWORK)
        names = sorted_files()
        assert len(names) == 5
        assert {"kind0/IMG.png", "unknown/odd.png"} < set(names)
    assert (np.asarray(Image.open("sorted/kind0/IMG.png")) == photo(0, 99)).all()


def test_a_label_cannot_lead_out_of_the_folder():
    labels = np.repeat(["../up", "/root", "Unknown"], 4)
    predict("birds", "new", labels, sort_into="sorted", false_alarms=0, **NETWORK)
    assert {name.partition("/")[0] for name in sorted_files()} == {"_._up", "_root", "Unknown_"}


def test_sorting_again_respects_a_photo_that_was_moved_by_hand():
    options = {"sort_into": "sorted", "false_alarms": 0, **NETWORK}
    predict("birds", "new", **options)
    Path("sorted/kind0/0-10.png").rename("sorted/kind1/0-10.png")
    before = sorted_files()
    with pytest.raises(ValueError, match=r"kind1/0-10.png.*a new folder"):
        predict("birds", "new", **options)
    assert sorted_files() == before


@pytest.fixture
def visit():
    """Opens a page offline, in a new profile. A script's error fails the test."""
    from playwright.sync_api import sync_playwright

    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page(name, **device):
            assert not re.search(r'(src="|href="|url\()(?!data:|#)', Path(name).read_text())
            page = browser.new_context(offline=True, **device).new_page()
            page.set_default_timeout(120_000)
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(Path(name).resolve().as_uri())
            return page

        yield open_page
    assert errors == []


def save_corrections(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("corrections.csv")


def is_cut(page, selector):
    """Whether any such element that is shown reaches past a phone's screen."""
    return page.eval_on_selector_all(
        selector, "all => all.some(element => element.getBoundingClientRect().right > 390)"
    )


@needs_chromium
@pytest.mark.slow
def test_the_loop_by_keyboard(visit):
    fit("birds", np.repeat(NAMES, 4), out="m.h5", **NETWORK)
    table = predict("m.h5", "new", suggest=4, html="p.html", **NETWORK).set_index("id")
    page = visit("p.html")
    ids = page.eval_on_selector_all(".photos figure", "all => all.map(card => card.dataset.id)")
    assert set(ids[:4]) == set(table.index[table.suggested])

    page.press(".open", "Enter")
    for key in ("Enter", "2", "ArrowRight"):
        page.keyboard.press(key)
    page.keyboard.type('owl, "barn"\n')
    page.keyboard.type('OWL, "barn"\n')
    for key in ("1", "ArrowLeft", "Delete", "Escape"):
        page.keyboard.press(key)
    page.reload()
    save_corrections(page)

    fit(["m.h5", "new"], "corrections.csv", out="m2.h5", **NETWORK)
    owls = dict.fromkeys(ids[3:5], 'owl, "barn"')
    added = {ids[0]: table.label[ids[0]], ids[1]: NAMES[1], **owls}
    assert labels_of("m2.h5") == labels_of("m.h5") | added


@needs_chromium
@pytest.mark.slow
def test_a_first_model_from_no_labels_on_a_phone(visit):
    predict(query="new", suggest=4, html="p.html", **NETWORK)
    page = visit("p.html", **PHONE)
    page.tap(".confirm")
    for _ in range(4):
        page.fill("#name", "-kind" + page.inner_text("#caption").strip()[0])
        assert not is_cut(page, "dialog *")
        page.tap("#use")
    page.tap("#close")
    save_corrections(page)
    table = predict(fit("new", "corrections.csv", **NETWORK), "new")
    assert table.label.tolist() == ["-kind" + name[0] for name in table.id]


@needs_chromium
@pytest.mark.slow
def test_the_review_on_a_phone(visit):
    write_photos(f"birds/kind1/{'long' * 40}.png", [0], [30])
    fit("birds", out="m.h5", **NETWORK)
    page = visit("m.html", **PHONE)
    assert not is_cut(page, ".classes td, figure, h3, p")
    assert page.inner_text("[data-name='95 % interval']") == "51 to 100"
    assert page.locator("#mistakes ~ .findings img").first.evaluate("image => image.naturalWidth")


@needs_chromium
@pytest.mark.slow
def test_2000_photos_on_a_phone(visit):
    write_photos("many/{kind}-{number}.png", range(4), range(100, 600))
    predict("birds", "many", html="p.html", **NETWORK)
    page = visit("p.html", **PHONE)
    assert page.locator(".photos img").count() == 2000
    assert not is_cut(page, ".photos figure, #bar *, nav a")
    last = page.locator(".photos figure").last
    last.locator(".confirm").tap()
    page.reload()
    last.locator(".open").tap()
    assert page.inner_text("[aria-pressed=true]").strip() == "kind2"
    page.tap("#choices button")
    save_corrections(page)
    assert pd.read_csv("corrections.csv").values.tolist() == [
        [last.get_attribute("data-id"), "kind0"]
    ]
