"""The child processes that jobs run in, as the run sees them. `serving.py` is their own side."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..faults import Fault
from .messages import JobOutcome, JobRequest, Listener, receive, send

# This makes `hubless` mean the parent's copy of the code, whatever is installed.
_PROGRAM = """\
import sys, types
sys.modules["hubless"] = types.ModuleType("hubless")
sys.modules["hubless"].__path__ = [{checkout!r}]
from hubless.pipelines.execution import serving
serving.{function}(*sys.argv[1:])
"""


def child_command(function: str, *arguments: str) -> list[str]:
    """The command that calls a function of `serving.py` with our process id and the arguments."""
    program = _PROGRAM.format(checkout=str(Path(__file__).parents[2]), function=function)
    return [sys.executable, "-P", "-u", "-c", program, str(os.getpid()), *arguments]


class Child:
    """A process that runs jobs one after another, so that torch is imported once.

    It ends when its parent does, however that ends.
    """

    def __init__(
        self, environment: Mapping[str, str] | None = None, current_folder: Path | None = None
    ) -> None:
        self._process = subprocess.Popen(
            child_command("serve"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            cwd=current_folder,
            start_new_session=True,  # Ctrl-C goes to the parent, which decides
        )

    def run(self, request: JobRequest, listen: Listener | None = None) -> JobOutcome:
        """Wait for the job to end, and pass its events to `listen` meanwhile."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with suppress(BrokenPipeError):  # it has died, which is reported below
            send(self._process.stdin, request)
        while message := receive(self._process.stdout):
            if isinstance(message, JobOutcome):
                return message
            if listen:
                listen(message)
        status = self._process.wait()
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        return JobOutcome(fault=Fault(f"Its process {ending}. It may have run out of memory."))

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
