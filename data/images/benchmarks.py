"""The data sets that have names: their standard splits, and where to get them."""

from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files


@dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    images: dict[str, int]  # the standard count in each split
    side: int  # of the images that networks see
    forms: str = ""
    origin: str = ""

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """Each split's class names. Empty for a data set that draws its own images."""
        path = files(__package__) / "class_lists" / f"{self.name}.txt"
        lines = path.read_text(encoding="utf-8").splitlines() if path.is_file() else []
        return {split: names for split, *names in map(str.split, lines)}

    @cached_property
    def split_of_class(self) -> dict[str, str]:
        return {name: split for split, names in self.classes.items() for name in names}


def _counts(train: int, val: int, test: int) -> dict[str, int]:
    return {"train": train, "val": val, "test": test}


_CUB = "the CUB_200_2011 folder; class folders; CSV lists with an image folder"
_CUB_ORIGIN = "https://www.vision.caltech.edu/datasets/cub_200_2011"
_CIFAR = "cifar-100-python; class folders; MetaOptNet's or RFS's pickles; Parquet"
_DOWNLOAD = "this same command with --download"

# The class lists are those of the works named in the titles.
BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in [
        Benchmark("glyphs", "characters from matplotlib's fonts", _counts(5120, 1600, 1920), 32),
        Benchmark(
            "mini",
            "miniImageNet (Ravi and Larochelle 2017)",
            _counts(38_400, 9_600, 12_000),
            84,
            "{train,val,test}/<class>/ folders; CSV lists with an image folder or an ImageNet "
            "tree; Ren's or MetaOptNet's pickles; Torchmeta's HDF5; Parquet",
            "https://github.com/yaoyao-liu/mini-imagenet-tools",
        ),
        Benchmark(
            "tiered",
            "tieredImageNet (Ren et al. 2018)",
            _counts(448_695, 124_261, 206_209),
            84,
            "Ren's {split}_images_png.pkl or {split}_images.npz, with {split}_labels.pkl; "
            "{train,val,test}/<class>/ folders; CSV lists; an ImageNet tree; Torchmeta's HDF5",
            "https://github.com/renmengye/few-shot-ssl-public",
        ),
        Benchmark(
            "cub",
            "CUB-200-2011 cropped to its boxes (Ye et al. 2020)",
            _counts(5_891, 2_932, 2_965),
            84,
            _CUB,
            _CUB_ORIGIN,
        ),
        # CUB's classes are uneven, and only the total is published for this split.
        Benchmark(
            "cub-closer", "CUB-200-2011 (Chen et al. 2019)", {"all": 11_788}, 84, _CUB, _CUB_ORIGIN
        ),
        Benchmark(
            "fc100",
            "FC100 (Oreshkin et al. 2018)",
            _counts(36_000, 12_000, 12_000),
            32,
            _CIFAR,
            _DOWNLOAD,
        ),
        Benchmark(
            "cifar-fs",
            "CIFAR-FS (Bertinetto et al. 2019)",
            _counts(38_400, 9_600, 12_000),
            32,
            _CIFAR,
            _DOWNLOAD,
        ),
        Benchmark(
            "inat",
            "meta-iNat (Wertheimer and Hariharan 2019)",
            {},
            84,
            "{train,test,refr,query}/<category>/ folders",
            "https://github.com/daviswer/fewshotlocal",
        ),
        Benchmark(
            "omniglot",
            "Omniglot with rotations (Vinyals et al. 2016)",
            _counts(82_240, 13_760, 33_840),
            28,
            "images_background and images_evaluation folders",
            _DOWNLOAD,
        ),
    ]
}
