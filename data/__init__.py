"""What is on disk: image data sets, and the feature files that the two stages share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .features.files import load_features, save_features

__all__ = ["load_features", "save_features"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without NumPy and h5py.
    if name in __all__:
        from .features import files

        return getattr(files, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
