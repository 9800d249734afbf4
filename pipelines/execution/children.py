"""The child processes that steps run in. A child ends when its parent does, however that ends.

The parent writes one JSON line for each job, and reads lines of events until the job's outcome.
"""

import json
import logging
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.errors import log
from ...common.resources import end_with, keep_freed_memory
from ...common.storage import make_folder
from ..faults import Fault, explain

Event = dict[str, Any]
LOG = "log.txt"


def _command(function: str, *arguments: str) -> list[str]:
    """Runs this very copy of the code, whatever is installed."""
    program = (
        "import sys, types; sys.modules['hubless'] = root = types.ModuleType('hubless'); "
        f"root.__path__ = [{str(Path(__file__).parents[2])!r}]; "
        f"from hubless.pipelines.execution.children import {function}; {function}(*sys.argv[1:])"
    )
    return [sys.executable, "-P", "-u", "-c", program, str(os.getpid()), *arguments]


class Child:
    """Runs jobs one after another, so that torch is imported once."""

    def __init__(self, gpus: tuple[str, ...] = (), variables: dict[str, str] | None = None) -> None:
        environment = dict(os.environ if variables is None else variables)
        self.process = subprocess.Popen(
            _command("serve"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment | ({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {}),
            start_new_session=True,  # Ctrl-C goes to the parent, which decides
        )

    def run(self, request: dict[str, Any], listen: Callable[[Event], None]) -> Event:
        """The outcome: {"value": ...}, or {"error": the fields of a `Fault`}."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if not line.endswith("\n"):  # it died as it wrote
                break
            event: Event = json.loads(line)
            if "value" in event or "error" in event:
                return event
            listen(event)
        status = self.process.wait()
        cause = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        return {"error": Fault(f"Its process {cause}. It may have run out of memory.")}

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def _log_to_stderr() -> None:
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())


def serve(parent: str) -> None:
    end_with(int(parent))
    _log_to_stderr()
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    last = 0.0

    def send(**event: Any) -> None:
        print(json.dumps(event), file=replies)

    def on_progress(description: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() > last + 0.2:
            last = time.monotonic()
            send(description=description, done=done, total=total)

    def on_message(record: logging.LogRecord) -> bool:
        # Epochs are in the log and the bar. The rest is worth the user's eye.
        if not record.getMessage().startswith("Epoch "):
            send(level=record.levelno, message=record.getMessage())
        return True

    progress.listener = on_progress
    log.addFilter(on_message)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            with (make_folder(Path(request["folder"])) / LOG).open("a") as file:
                os.dup2(file.fileno(), 1)
                os.dup2(file.fileno(), 2)
            send(value=_run(request, lambda share: send(share=share)))
        except Exception as error:
            with suppress(OSError):  # the log may be on a full disk
                traceback.print_exc()
            send(error=explain(error) or Fault(repr(error)))


def _run(request: dict[str, Any], report: Callable[[float], None]) -> Any:
    from ...extract.runfolder import WEIGHTS
    from .jobs import JOBS

    if request.get("processes", 1) == 1:
        if request["kind"] in ("train", "extract"):
            keep_freed_memory()
        return JOBS[request["kind"]](request["job"], Path(request["folder"]), report)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--no-python"]
    torchrun += ["--local-addr", "127.0.0.1", "--nproc-per-node", str(request["processes"])]
    command = _command("rank", json.dumps(request | {"processes": 1}))
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    if subprocess.run(
        [*torchrun, *command], stdin=subprocess.DEVNULL, env=loopback | dict(os.environ)
    ).returncode:
        raise RuntimeError("torchrun failed")
    return [WEIGHTS]


def rank(parent: str, request: str) -> None:
    """One of torchrun's processes."""
    end_with(int(parent))
    _log_to_stderr()
    _run(json.loads(request), lambda share: None)
