"""How far a run has come, and the resume file that holds it."""

from dataclasses import dataclass, field
from pathlib import Path

from ...common.errors import reading
from ...common.storage import write_text
from .. import upgrade
from ..runfolder import Run
from ..tensor_files import State, load_tensors, save_tensors

EpochRow = dict[str, float]  # one line of metrics.csv


@dataclass
class Progress:
    """All that it takes to carry on with a training."""

    history: list[EpochRow] = field(default_factory=list)
    best_epoch: int = 0  # counted from 1
    learner: State = field(default_factory=dict)
    optimizer: State = field(default_factory=dict)
    best: State = field(default_factory=dict)  # the learner, as it was after the best epoch
    teacher: State = field(default_factory=dict)
    run: Run | None = None  # the identity of the run that it belongs to

    @property
    def best_accuracy(self) -> float | None:
        """The best epoch's accuracy on validation, if it has one."""
        return self.history[self.best_epoch - 1].get("val_accuracy") if self.best_epoch else None

    def _states(self) -> dict[str, State]:
        return {
            "learner": self.learner,
            "optimizer": self.optimizer,
            "best": self.best,
            "teacher": self.teacher,
        }

    def save(self, path: Path) -> None:
        tensors = {
            f"{part}/{name}": tensor
            for part, state in self._states().items()
            for name, tensor in state.items()
        }
        metadata = {"history": self.history, "best_epoch": self.best_epoch, "run": self.run}
        save_tensors(path, tensors, metadata)

    @classmethod
    def load(cls, path: Path) -> "Progress":
        tensors, metadata = load_tensors(path)
        with reading(path, "the state of a training"):
            run = upgrade.recorded_run(metadata)
            progress = cls(metadata["history"], metadata["best_epoch"], run=run)
            states = progress._states()
            for key, tensor in tensors.items():
                part, _, name = key.partition("/")
                states[part][name] = tensor.clone()  # it maps the file, which is soon replaced
        return progress

    def write_metrics(self, path: Path) -> None:
        """Write the history as CSV. An epoch without validation has empty cells."""
        columns = list(dict.fromkeys(["epoch", *(name for row in self.history for name in row)]))
        lines = [",".join(columns)]
        for row in self.history:
            lines.append(",".join(f"{row[name]:.6g}" if name in row else "" for name in columns))
        write_text(path, "\n".join(lines) + "\n")
