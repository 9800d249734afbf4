"""The images of one split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.storage import fingerprint
from .cache import ImageCache, Pixels
from .source import View


@dataclass(frozen=True)
class ImageSplit:
    cache: ImageCache
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> np.ndarray:
        return self.cache.index["id"][self.rows]

    @cached_property
    def labels(self) -> np.ndarray | None:
        labels = self.cache.index["label"][self.rows]
        return labels if (labels != "").all() else None

    @cached_property
    def classes(self) -> list[str]:
        return [] if self.labels is None else list(dict.fromkeys(self.labels.tolist()))

    @property
    def support(self) -> np.ndarray | None:
        marks = self.cache.index["support"][self.rows]
        return marks == 1 if (marks >= 0).all() else None

    @cached_property
    def fingerprint(self) -> str:
        columns = ("id", "label", "digest", "support")
        return fingerprint(*(self.cache.index[name][self.rows] for name in columns))

    def view(self, view: View) -> Pixels:
        return self.cache.view(self.rows, view)
