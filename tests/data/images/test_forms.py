"""Each benchmark in every form that people have it in."""

import benchmark_forms as forms
import h5py
import numpy as np
import pytest
from matplotlib.ft2font import FT2Font
from PIL import Image
from support import encoded, pictures, write_image, write_pickle

from hubless.data.images.benchmarks import BENCHMARKS
from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.data.images.forms.glyphs import CHARACTERS, SAMPLES, source


def opened(name, data=None, seed=None, **options):
    return open_dataset(DataSpec(str(name), data and str(data), **options), seed)


def pixels(split):
    return np.stack([np.asarray(split.cache.open(row)) for row in split.rows])


def expected(name, split, side, count=2):
    return next(images for s, images, _ in forms.by_split(name, side, count) if s == split)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_class_lists_are_disjoint_and_as_long_as_published(name):
    sizes = {"mini": [64, 16, 20], "tiered": [351, 97, 160], "fc100": [60, 20, 20], "glyphs": []}
    sizes |= {"cifar-fs": [64, 16, 20], "inat": [908, 227], "omniglot": [1028, 172, 423]}
    benchmark = BENCHMARKS[name]
    assert list(map(len, benchmark.classes.values())) == sizes.get(name, [100, 50, 50])
    assert len(benchmark.split_of_class) == sum(map(len, benchmark.classes.values()))


def tiered_npz(root, count):
    for split, images, labels in forms.by_split("tiered", 16, count):
        write_pickle(root / f"{split}_labels.pkl", {"labels": labels.tolist()})
        np.savez_compressed(root / f"{split}_images.npz", images=images[..., ::-1])


def tiered_torchmeta(root, count):
    for split, label, images in forms.each_class("tiered", 16, count):
        with h5py.File(root / f"{split}_data.hdf5", "a") as file:
            pngs = file.create_dataset(f"datasets/{label}", (count,), h5py.vlen_dtype(np.uint8))
            for row, image in enumerate(images):
                pngs[row] = np.frombuffer(encoded(image), np.uint8)


def tiered_export(root, count):
    for split, images, labels in forms.by_split("tiered", 16, count):
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            write_image(root / "data" / f"{split}_0_{label}_{number}.png", image)
            with (root / f"{split}.csv").open("a") as file:  # SimpleShot's have no header
                file.write(f"{split}_0_{label}_{number}.png,{label}\n")


def tiered_tree(root, count):
    for _, label, images in forms.each_class("tiered", 16, count):
        for number, image in enumerate(images):
            write_image(root / "train" / label / f"{label}_{number}.JPEG", image)
    write_image(root / "train" / "n00000000" / "n00000000_1.JPEG", image)


def mini_ren(root, count):
    for split, images, labels in forms.by_split("mini", 16, count):
        rows = {
            c: np.flatnonzero(labels == i).tolist()
            for i, c in enumerate(forms.classes_of("mini")[split])
        }
        name = f"mini-imagenet-cache-{split.replace('val', 'validation')}.pkl"
        write_pickle(root / name, {"image_data": images, "class_dict": rows})


def mini_metaoptnet(root, count):
    for split, images, labels in forms.by_split("mini", 16, count):
        part = split.replace("train", "train_phase_train")
        write_pickle(
            root / f"miniImageNet_category_split_{part}.pickle",
            {"data": images, "labels": list(labels)},
        )
    extra = {"data": images[:1], "labels": [0]}
    write_pickle(root / "miniImageNet_category_split_train_phase_test.pickle", extra)


def cifar_folders(root, count):
    for _, label, images in forms.each_class("fc100", 32, count):
        for part, image in zip(("test", "train"), images, strict=True):
            write_image(root / part / label / "0.png", image)


def hugging_face(root, count):
    import datasets

    _, names, images = zip(*forms.each_class("mini", 16, count), strict=True)
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=list(names))
    )
    for number, split in enumerate(["test", "train"]):  # by image, with every class in each
        columns = {
            "image": [Image.fromarray(c[number]) for c in images],
            "label": range(len(names)),
        }
        datasets.Dataset.from_dict(columns, features).to_parquet(
            root / "data" / f"{split}-00000-of-00001.parquet"
        )


@pytest.mark.parametrize(
    ("name", "side", "write"),
    [
        ("tiered", 84, forms.tiered),
        ("tiered", 16, tiered_npz),
        ("tiered", 16, tiered_torchmeta),
        ("tiered", 16, tiered_export),
        ("tiered", 16, tiered_tree),
        ("tiered", 132, lambda root, count: forms.tiered(root, count, 132)),
        ("mini", 16, mini_ren),
        ("mini", 16, mini_metaoptnet),
        ("mini", 16, hugging_face),
        ("cub", 24, forms.cub),
        ("fc100", 32, forms.cifar),
        ("fc100", 32, cifar_folders),
    ],
)
def test_every_form_gives_the_same_rgb_images_and_classes(tmp_path, log, name, side, write):
    write(tmp_path, 2)
    before = sorted(tmp_path.rglob("*"))
    dataset = opened(name, tmp_path)
    for split in ("train", "val", "test"):
        images, labels = pixels(dataset.split(split)), dataset.split(split).labels
        found = {frozenset(i.tobytes() for i in images[labels == c]) for c in set(labels)}
        pairs = expected(name, split, side).reshape(5, 2, -1)
        assert found == {frozenset(image.tobytes() for image in pair) for pair in pairs}
    assert f"not the standard {name}" in log.text
    assert "test has 5 classes" in str(dataset.provenance()["deviations"])
    assert sorted(tmp_path.rglob("*")) == before


@pytest.fixture
def ranked_tree(tmp_path):
    """An ImageNet class of three files, of which a list of miniImageNet names ranks 1 and 3."""
    label = BENCHMARKS["mini"].classes["test"][0]
    for number, image in zip((9, 10, 100), pictures(0, 3), strict=True):
        write_image(tmp_path / "train" / label / f"{label}_{number}.JPEG", image)
    rows = [f"{label}{rank:08}.jpg,{label}" for rank in (1, 3)]
    (tmp_path / "test.csv").write_text("\n".join(["filename,label", *rows]))
    return tmp_path


def test_minis_names_are_ranks_in_an_imagenet_tree(ranked_tree):
    assert (pixels(opened("mini", ranked_tree).split("test")) == pictures(0, 3)[[0, 2]]).all()


def test_a_rank_beyond_its_class_is_refused(ranked_tree):
    next(ranked_tree.rglob("*_10.JPEG")).unlink()
    with pytest.raises(ValueError, match="by rank"):
        opened("mini", ranked_tree)


def test_inat_reads_its_cut_from_broken_links(tmp_path):
    forms.inat(tmp_path, 10)
    test = opened("inat", tmp_path).split("test")
    for label in test.classes:
        assert test.support[test.labels == label].sum() == (test.labels == label).sum() // 5


def test_each_rotation_of_omniglot_is_a_class(tmp_path):
    forms.omniglot(tmp_path, 1)
    test = opened("omniglot", tmp_path).split("test")
    assert len(test.classes) == 8
    assert (np.rot90(pixels(test)[0]) == pixels(test)[1]).all()
    assert pixels(test).shape[1:] == (28, 28, 3)


@pytest.mark.parametrize(("name", "fetcher"), [("fc100", "CIFAR100"), ("omniglot", "Omniglot")])
def test_download_goes_through_torchvision(tmp_path, monkeypatch, name, fetcher):
    def fetch(root, download, **options):
        forms.WRITERS[name](root / "omniglot-py" if name == "omniglot" else root, 2)

    monkeypatch.setattr(f"torchvision.datasets.{fetcher}", fetch)
    monkeypatch.setenv("HUBLESS_DATA", str(tmp_path))
    assert opened(name, download=True).root == tmp_path / name


def test_a_missing_benchmark_says_where_what_and_whence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"datasets/tiered.*images_png\.pkl.*https://"):
        opened("tiered")


def test_glyphs_have_their_standard_counts():
    assert opened("glyphs").deviations == []
    assert len(set("".join(CHARACTERS.values()))) == 108


def test_every_font_has_every_glyph():
    characters = "".join(CHARACTERS.values())
    for path in [file for file in source().files if file.endswith(".ttf")]:
        font = FT2Font(path)
        assert all(font.get_char_index(ord(character)) for character in characters), path


def test_no_two_glyphs_look_alike():
    grey = np.concatenate([pixels(split) for split in opened("glyphs").splits.values()]).mean(-1)
    means = grey.reshape(108, SAMPLES, -1).mean(1)
    likeness = np.corrcoef(means - means.mean(0)) - np.eye(108)
    assert likeness.max() < 0.97
