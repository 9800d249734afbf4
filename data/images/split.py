"""The images of one split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.storage import fingerprint
from ..features.conversion import as_labels
from .cache import ImageCache
from .pixels import Pixels, View


@dataclass(frozen=True)
class ImageSplit:
    """Some rows of an image cache."""

    cache: ImageCache
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> np.ndarray:
        return self.cache.index.id[self.rows]

    @property
    def digests(self) -> list[str]:
        return self.cache.index.digest[self.rows].tolist()

    @cached_property
    def labels(self) -> np.ndarray | None:
        """Each image's class, or None unless all have one."""
        labels = self.cache.index.label[self.rows]
        return as_labels(labels, len(labels)) if (labels != "").all() else None

    @cached_property
    def classes(self) -> list[str]:
        return [] if self.labels is None else list(dict.fromkeys(self.labels.tolist()))

    @property
    def support(self) -> np.ndarray | None:
        """Whether each image is a support, in a data set that fixes that."""
        marks = self.cache.index.support[self.rows]
        return marks == 1 if (marks >= 0).all() else None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the images' names, classes and content, wherever they lie."""
        index = self.cache.index
        columns = (index.id, index.label, index.digest, index.support)
        return fingerprint(*(column[self.rows] for column in columns))

    def view(self, view: View) -> Pixels:
        return self.cache.view(self.rows, view)

    def is_readable(self, digest: str) -> bool:
        """Always true, as the cache has decoded every image and left out those that failed."""
        return True
