"""How far a run has come, and the resume file that holds it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from ...common.errors import reading
from ...common.storage import write_text
from ..checkpoints import load_tensors, save_tensors

State = dict[str, Tensor]
_PARTS = ("learner", "optimizer", "best", "teacher")


@dataclass
class Progress:
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each epoch
    best_epoch: int = 0  # counted from 1
    learner: State = field(default_factory=dict)
    optimizer: State = field(default_factory=dict)
    best: State = field(default_factory=dict)
    teacher: State = field(default_factory=dict)
    run: dict[str, Any] | None = None  # its recipe and inputs, which 0.1.0 kept only in run.json

    def save(self, path: Path) -> None:
        tensors = {f"{part}/{k}": v for part in _PARTS for k, v in getattr(self, part).items()}
        about = {"history": self.history, "best_epoch": self.best_epoch, "run": self.run}
        save_tensors(path, tensors, about)

    @classmethod
    def load(cls, path: Path) -> "Progress":
        tensors, about = load_tensors(path)
        with reading(path, "the state of a training"):
            progress = cls(about["history"], about["best_epoch"], run=about.get("run"))
            parts = {part: getattr(progress, part) for part in _PARTS}
            for key, tensor in tensors.items():
                part, _, name = key.partition("/")
                parts[part][name] = tensor.clone()  # the file is soon replaced
        return progress

    def write_metrics(self, path: Path) -> None:
        columns = list(dict.fromkeys(["epoch", *(name for row in self.history for name in row)]))
        lines = [[f"{row[c]:.6g}" if c in row else "" for c in columns] for row in self.history]
        write_text(path, "".join(",".join(line) + "\n" for line in [columns, *lines]))
