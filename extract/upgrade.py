"""All that stage one knows about the files and keys of earlier releases.

Every release so far has written format 1. Its earliest files have no checksum, and their weights
and resume state don't say which run they belong to.
"""

from collections.abc import Callable
from typing import Any

_SHARED_SETTINGS = (
    "epochs optimizer lr muon_lr momentum nesterov weight_decay schedule drops halve_every "
    "precision preprocess val_preprocess crop min_area pad flip jitter select val_every "
    "val_all_after val_episodes val_ways val_queries val_images"
)
_SETTINGS_BY_SECTION = {
    "pretrain": "batch_size batches label_smoothing sizes size_epochs val_norm val_mean_images",
    "meta": "episodes ways queries temperature head_lr_factor alpha epsilon ring_weight per_view",
}


def first_settings(section: str) -> list[str]:
    """The settings that format 1 began with. Never add a name.

    Stored keys hold these whatever their values, and later settings only where they are changed.
    """
    return f"{_SHARED_SETTINGS} {_SETTINGS_BY_SECTION[section]}".split()


def passes_checksum(stored: str | None, compute: Callable[[], str]) -> bool:
    """Whether a run's file is sound. One that has no checksum is taken on trust."""
    return stored is None or stored == compute()


def recorded_run(metadata: dict[str, Any]) -> dict[str, Any] | None:
    """The run that weights or a resume state belong to. Where they don't say, `run.json` does."""
    return metadata.get("run")
