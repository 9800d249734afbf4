"""A small copy of each benchmark, in the form in which people usually have it."""

import numpy as np
from support import encoded, pictures, write_classes, write_image, write_pickle

from hubless.data.images.benchmarks import BENCHMARKS


def classes_of(name, count=5):
    return {split: names[:count] for split, names in BENCHMARKS[name].classes.items()}


def each_class(name, side, count, classes=5):
    pairs = [(s, c) for s, names in classes_of(name, classes).items() for c in names]
    for kind, (split, label) in enumerate(pairs):
        yield split, label, pictures(kind, count, side)


def by_split(name, side, count):
    for split in ("train", "val", "test"):
        classes = [images for s, _, images in each_class(name, side, count) if s == split]
        yield split, np.concatenate(classes), np.repeat(np.arange(len(classes)), count)


def mini(root, count=20):
    lines = {}
    for split, label, images in each_class("mini", 24, count):
        for number, pixels in enumerate(images, 1):
            write_image(root / "images" / f"{label}{number:08}.jpg", pixels, "JPEG")
            lines.setdefault(split, ["filename,label"]).append(f"{label}{number:08}.jpg,{label}")
    for split, rows in lines.items():
        (root / f"{split}.csv").write_text("\n".join(rows) + "\n")


def tiered(root, count=20, side=84):
    for split, images, labels in by_split("tiered", side, count):
        pngs = [np.frombuffer(encoded(pixels), np.uint8)[:, None] for pixels in images]
        write_pickle(root / f"{split}_images_png.pkl", pngs, protocol=2)
        names = ["crane", "crane", "b", "c", "d"]
        content = {"label_specific": labels.astype(np.int32), "label_specific_str": names}
        write_pickle(root / f"{split}_labels.pkl", content | {"label_general": 0 * labels}, 2)


def cub(root, count=20, name="cub"):
    root, listing, boxes = root / "CUB_200_2011", [], []
    for _, label, images in each_class(name, 24, count):
        for number, pixels in enumerate(images):
            photo = np.pad(pixels, ((3, 1), (5, number % 3), (0, 0)))
            write_image(root / "images" / label / f"{number}.png", photo)
            listing.append(f"{len(listing) + 1} {label}/{number}.png")
            boxes.append(f"{len(listing)} 5.0 3.0 24.0 24.0")
    (root / "images.txt").write_text("\n".join(listing) + "\n")
    (root / "bounding_boxes.txt").write_text("\n".join(boxes) + "\n")


def cifar(root, count=20, name="fc100"):
    _, names, images = zip(*each_class(name, 32, count), strict=True)
    root = root / "cifar-100-python"
    write_pickle(root / "meta", {b"fine_label_names": [n.encode() for n in names]}, 2)
    for part, rows in {"train": slice(-1), "test": slice(-1, None)}.items():
        planes = np.stack(images)[:, rows].transpose(0, 1, 4, 2, 3)
        labels = np.repeat(range(len(names)), planes.shape[1]).tolist()
        write_pickle(root / part, {b"data": planes.reshape(-1, 3072), b"fine_labels": labels}, 2)


def inat(root, count=20):
    names = classes_of("inat")
    write_classes(root / "train", names["train"], count, 24)
    for kind, label in enumerate(names["test"], 10):
        write_classes(root / "test", [label], size := count + 5 * (kind - 10), 24, kind)
        for number in range(size):
            link = root / ("repr" if number < size // 5 else "query") / label / f"{number:02}.png"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(f"/moved/away/{number:02}.png")


def omniglot(root, count=20):
    for split, label, images in each_class("omniglot", 104, count, classes=2):
        part = "images_evaluation" if split == "test" else "images_background"
        for number, pixels in enumerate(images):
            write_image(root / part / label / f"{number:02}.png", pixels[..., 0] > 128)


WRITERS = {
    "mini": mini,
    "tiered": tiered,
    "cub": cub,
    "cub-closer": lambda root, count=20: cub(root, count, "cub-closer"),
    "fc100": cifar,
    "cifar-fs": lambda root, count=20: cifar(root, count, "cifar-fs"),
    "inat": inat,
    "omniglot": omniglot,
}
