"""What a child process does: it takes jobs from its parent, and tells it how they go."""

import json
import logging
import os
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ...common import progress
from ...common.errors import log
from ...common.resources import end_with, keep_freed_memory
from ...common.storage import make_folder
from ...extract.runfolder import WEIGHTS
from ..faults import Fault, explain
from ..planning.steps import NETWORK_KINDS
from .children import child_command
from .jobs import perform
from .messages import LOG, JobOutcome, JobRequest, LogEvent, LoopEvent, ShareEvent, receive, send

_SECONDS_BETWEEN_LOOP_EVENTS = 0.2


class _Parent(logging.Handler):
    """Passes a job's progress on to the parent, and its messages from the level INFO up."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(logging.INFO)
        self.pipe = pipe
        self._next_loop_event = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        send(self.pipe, LogEvent(record.levelno, record.getMessage()))

    def tell_loop(self, description: str, done: int, total: int | None) -> None:
        if time.monotonic() >= self._next_loop_event:
            self._next_loop_event = time.monotonic() + _SECONDS_BETWEEN_LOOP_EVENTS
            send(self.pipe, LoopEvent(description, done, total))

    def tell_share(self, share: float) -> None:
        send(self.pipe, ShareEvent(share))


def serve(parent_id: str) -> None:
    """Run the jobs that arrive on stdin, and answer on stdout."""
    _set_up(parent_id)
    parent = _Parent(os.fdopen(os.dup(1), "wb"))  # a copy, as a job's stdout is its log
    log.addHandler(parent)
    progress.listener = parent.tell_loop
    while request := receive(sys.stdin.buffer):
        try:
            _print_to(make_folder(request.folder) / LOG)
            outcome = JobOutcome(_run(request, parent))
        except Exception as error:
            with suppress(OSError):  # the log may be on a full disk
                traceback.print_exc()
            outcome = JobOutcome(fault=explain(error) or Fault(repr(error)))
        send(parent.pipe, outcome)


def train_under_torchrun(parent_id: str, job: str, folder: str, device: str) -> None:
    """Be one of the processes of a training."""
    _set_up(parent_id)
    keep_freed_memory()
    perform(JobRequest("train", json.loads(job), Path(folder), device))


def _set_up(parent_id: str) -> None:
    end_with(int(parent_id))
    log.setLevel(logging.DEBUG)  # the log gets the line of each epoch too
    log.addHandler(logging.StreamHandler())


def _print_to(path: Path) -> None:
    """Append all output to this file from now on, including that of libraries and children."""
    with path.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


def _run(request: JobRequest, parent: _Parent) -> Any:
    if request.processes > 1:
        return _start_torchrun(request)
    if request.kind in NETWORK_KINDS:
        keep_freed_memory()
    return perform(request, parent.tell_share)


def _start_torchrun(request: JobRequest) -> list[str]:
    """Train in several processes of this machine, and return the names of the outputs."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--no-python"]
    torchrun += ["--local-addr", "127.0.0.1", "--nproc-per-node", str(request.processes)]
    arguments = [json.dumps(request.job), str(request.folder), request.device]
    command = [*torchrun, *child_command("train_under_torchrun", *arguments)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, env=loopback | dict(os.environ))
    if ended.returncode:
        raise Fault(f"torchrun exited with {ended.returncode}.")
    return [WEIGHTS]
