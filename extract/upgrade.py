"""All that stage one knows about the files and keys of earlier releases.

Every release so far has written format 1. Its earliest files have no checksum, and their weights
and resume state don't say which run they belong to.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

_SHARED_SETTINGS = (
    "epochs optimizer lr muon_lr momentum nesterov weight_decay schedule drops halve_every "
    "precision preprocess val_preprocess crop min_area pad flip jitter select val_every "
    "val_all_after val_episodes val_ways val_queries val_images"
)
_SETTINGS_BY_SECTION = {
    "pretrain": "batch_size batches label_smoothing sizes size_epochs val_norm val_mean_images",
    "meta": "episodes ways queries temperature head_lr_factor alpha epsilon ring_weight per_view",
}


class EmbeddingRules(NamedTuple):
    """What has changed between releases in how an image becomes a vector, beside preprocessing."""

    revision: int
    keeps_projection: bool  # of a CLIP that comes without its text tower
    grey_depth: int | None  # the bits that a 16-bit file is taken to fill, if they are fixed


CURRENT_RULES = EmbeddingRules(2, keeps_projection=True, grey_depth=None)
_FIRST_RULES = EmbeddingRules(1, keeps_projection=False, grey_depth=16)


def rules_of(provenance: dict[str, Any]) -> EmbeddingRules:
    """The rules that made these features, which must also make those that are to match them."""
    is_first = "weights" in provenance and provenance.get("revision", 1) == 1
    return _FIRST_RULES if is_first else CURRENT_RULES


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
