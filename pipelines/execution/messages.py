"""What a run and its child processes tell each other.

The run sends a `JobRequest`. The child answers with any number of events, then a `JobOutcome`.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ..faults import Fault

LOG = "log.txt"  # in the job's folder: all that the child printed


@dataclass(frozen=True)
class JobRequest:
    """One job for a child: a step's work, or a question that needs torch."""

    kind: str  # names its function in jobs.py
    job: dict[str, Any]
    folder: Path
    device: str = "cpu"
    processes: int = 1  # more than one are started by torchrun


@dataclass(frozen=True)
class LogEvent:
    """A note or a warning for the user."""

    level: int
    message: str


@dataclass(frozen=True)
class LoopEvent:
    """How far one loop within the job has come."""

    description: str
    done: int
    total: int | None


@dataclass(frozen=True)
class ShareEvent:
    """What share of the whole job is done. The first says what an earlier attempt had done."""

    share: float


@dataclass(frozen=True)
class JobOutcome:
    """How a job ended: with what its function returned, or with a fault."""

    value: Any = None
    fault: Fault | None = None


Event = LogEvent | LoopEvent | ShareEvent
Listener = Callable[[Event], None]


def send(pipe: IO[bytes], message: JobRequest | Event | JobOutcome) -> None:
    pipe.write(pickle.dumps(message))  # in one write, so that two threads' messages can't mix
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """The next message, or None if the other process has ended, even in the middle of one."""
    try:
        return pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None
