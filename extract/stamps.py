"""A training as keys and stored files name it, unchanged when a setting is added."""

from dataclasses import MISSING, fields
from typing import Any

from .settings import Episodic, Training

# Stored keys hold all of these, whatever their values. Never add a name.
_IN_FORMAT_1 = (
    "backbone method norm shots seed settings "
    "epochs optimizer lr muon_lr momentum nesterov weight_decay schedule drops halve_every "
    "precision preprocess val_preprocess crop min_area pad flip jitter select val_every "
    "val_all_after val_episodes val_ways val_queries val_images"
)
_OF_PRETRAINING = "batch_size batches label_smoothing sizes size_epochs val_norm val_mean_images"
_OF_EPISODES = "episodes ways queries temperature head_lr_factor alpha epsilon ring_weight per_view"


def stamp(training: Training) -> dict[str, Any]:
    """`as_json`, less the settings added after format 1 that are at their defaults.

    So a default is frozen once it is released: a recipe sets any better value.
    """
    own = _OF_EPISODES if isinstance(training.settings, Episodic) else _OF_PRETRAINING
    always = f"{_IN_FORMAT_1} {own}".split()

    def telling(described: Any, values: Any) -> dict[str, Any]:
        idle = {
            field.name
            for field in fields(values)
            if field.default is not MISSING and getattr(values, field.name) == field.default
        }
        return {name: v for name, v in described.items() if name in always or name not in idle}

    described = training.as_json()
    settings = telling(described["settings"], training.settings)
    return telling(described, training) | {"settings": settings}
