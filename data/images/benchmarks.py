"""The data sets that have names: their standard splits, and where to get them."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files


@dataclass(frozen=True)
class Benchmark:
    """A published data set, with what its standard copy holds."""

    name: str
    title: str
    images: dict[str, int]  # the standard count in each split
    side: int  # of the images that networks see
    forms: str = ""  # that it can be read in
    origin: str = ""  # where to get it
    misspellings: dict[str, str] = field(default_factory=dict)  # of classes, in some copies

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """Each split's class names. Empty for a data set that draws its own images."""
        path = files(__package__) / "class_lists" / f"{self.name}.txt"
        lines = path.read_text(encoding="utf-8").splitlines() if path.is_file() else []
        return {split: names for split, *names in map(str.split, lines)}

    @cached_property
    def split_of_class(self) -> dict[str, str]:
        return {name: split for split, names in self.classes.items() for name in names}


def unturned(label: str) -> str:
    """The class that one of Omniglot's rotated classes was made from. Others stay as they are."""
    return label.partition("/rot")[0]


def _counts(train: int, val: int, test: int) -> dict[str, int]:
    return {"train": train, "val": val, "test": test}


_CUB = "the CUB_200_2011 folder; class folders; CSV lists with an image folder"
_CUB_ORIGIN = "https://www.vision.caltech.edu/datasets/cub_200_2011"
_CIFAR = "cifar-100-python; class folders; MetaOptNet's or RFS's pickles; Parquet"
_CIFAR_ON_THE_HUB = {"cra": "crab"}
_DOWNLOAD = "this same command with --download"

# The class lists are those of the works named in the titles.
_ALL = [
    Benchmark(
        name="glyphs",
        title="characters from matplotlib's fonts",
        images=_counts(5120, 1600, 1920),
        side=32,
    ),
    Benchmark(
        name="mini",
        title="miniImageNet (Ravi and Larochelle 2017)",
        images=_counts(38_400, 9_600, 12_000),
        side=84,
        forms="{train,val,test}/<class>/ folders; CSV lists with an image folder or an ImageNet "
        "tree; Ren's or MetaOptNet's pickles; Torchmeta's HDF5; Parquet",
        origin="https://github.com/yaoyao-liu/mini-imagenet-tools",
    ),
    Benchmark(
        name="tiered",
        title="tieredImageNet (Ren et al. 2018)",
        images=_counts(448_695, 124_261, 206_209),
        side=84,
        forms="Ren's {split}_images_png.pkl or {split}_images.npz, with {split}_labels.pkl; "
        "{train,val,test}/<class>/ folders; CSV lists; an ImageNet tree; Torchmeta's HDF5",
        origin="https://github.com/renmengye/few-shot-ssl-public",
    ),
    Benchmark(
        name="cub",
        title="CUB-200-2011 cropped to its boxes (Ye et al. 2020)",
        images=_counts(5_891, 2_932, 2_965),
        side=84,
        forms=_CUB,
        origin=_CUB_ORIGIN,
    ),
    # CUB's classes are uneven, and only the total is published for this split.
    Benchmark(
        name="cub-closer",
        title="CUB-200-2011 (Chen et al. 2019)",
        images={"all": 11_788},
        side=84,
        forms=_CUB,
        origin=_CUB_ORIGIN,
    ),
    Benchmark(
        name="fc100",
        title="FC100 (Oreshkin et al. 2018)",
        images=_counts(36_000, 12_000, 12_000),
        side=32,
        forms=_CIFAR,
        origin=_DOWNLOAD,
        misspellings=_CIFAR_ON_THE_HUB,
    ),
    Benchmark(
        name="cifar-fs",
        title="CIFAR-FS (Bertinetto et al. 2019)",
        images=_counts(38_400, 9_600, 12_000),
        side=32,
        forms=_CIFAR,
        origin=_DOWNLOAD,
        misspellings=_CIFAR_ON_THE_HUB,
    ),
    Benchmark(
        name="inat",
        title="meta-iNat (Wertheimer and Hariharan 2019)",
        images={},
        side=84,
        forms="{train,test,refr,query}/<category>/ folders",
        origin="https://github.com/daviswer/fewshotlocal",
    ),
    Benchmark(
        name="omniglot",
        title="Omniglot with rotations (Vinyals et al. 2016)",
        images=_counts(82_240, 13_760, 33_840),
        side=28,
        forms="images_background and images_evaluation folders",
        origin=_DOWNLOAD,
    ),
]
BENCHMARKS = {benchmark.name: benchmark for benchmark in _ALL}
