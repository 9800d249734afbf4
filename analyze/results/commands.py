"""The commands that filled a folder, kept so that a co-author can run them again.

The folder `rerun` has a JSON file for each command, copies of the user's code and recipes, and the
script `commands.sh`. The script is a view of the JSON files, and is never read back.
"""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from pydantic.dataclasses import dataclass

from ...common.errors import InputError, log, reading
from ...common.options import Options
from ...common.outputs import write_output
from ...common.storage import OUTPUT_MARK, check_version, fingerprint, make_folder, write_json
from ...common.version import __version__
from .command_lines import RERUN, CommandWriter
from .identity import NO_UNKNOWN_FIELDS
from .records import Record
from .store import read_record, record_files

FORMAT_VERSION = 1
_COMMANDS = "commands"  # the folder of the JSON files


@dataclass(frozen=True, kw_only=True, config=NO_UNKNOWN_FIELDS)
class Command:
    """One command or Python call, with no absolute path in it."""

    name: str  # such as `evaluate`
    line: str
    in_python: bool  # it was given arrays or functions, which no shell can give
    version: str  # of hubless
    first_run: str  # in ISO 8601
    last_run: str
    results: tuple[str, ...]  # the keys of their identities, in the order that they were asked for
    copies: tuple[str, ...]  # the user's code and recipes, by their paths within the folder


def keep_command(
    out: Path, name: str, options: Options, records: Sequence[Record], code: Sequence[Path] = ()
) -> None:
    """Keep a command that wrote to `out`, with the code that its options name and this `code`."""
    (make_folder(out / RERUN) / OUTPUT_MARK).touch()
    writer = CommandWriter(out, code)
    line, in_python = writer.line(name, options)
    for place, content in writer.copies.items():
        write_output(out / place, "results", content)
    results = [record.identity.key for record in records]
    # A report has no results, and a later one in the same place replaces it.
    asked = [line, results] if results else [name, writer.shown_out(options)]
    path = out / RERUN / _COMMANDS / f"{fingerprint(asked)}.json"
    earlier = _read(path) if path.exists() else None
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    command = Command(
        name=name,
        line=line,
        in_python=in_python,
        version=__version__,
        first_run=earlier.first_run if earlier else now,
        last_run=now,
        results=tuple(results),
        copies=tuple(sorted(writer.copies)),
    )
    write_json(path, {"format_version": FORMAT_VERSION} | asdict(command))
    # Other commands may be finishing too. The last one sees them all.
    shown = None
    while (current := read_commands(out)) != shown:
        script = _script(writer.shown(out), _still_needed(out, current))
        write_output(out / RERUN / "commands.sh", "results", script)
        shown = current


def read_commands(folder: Path) -> list[Command]:
    """The commands that a folder has kept, oldest first."""
    found = [_read(path) for path in (folder / RERUN / _COMMANDS).glob("[!.]*.json")]
    return sorted(filter(None, found), key=lambda command: command.first_run)


def _read(path: Path) -> Command | None:
    try:
        with reading(path, "a kept command"):
            fields = json.loads(path.read_bytes())
            check_version(path, fields.pop("format_version"), FORMAT_VERSION)
            return Command(**fields)
    except InputError as error:  # the results are whole without it
        log.warning(f"A command is left out: {error}")
        return None


def _still_needed(out: Path, commands: list[Command]) -> list[Command]:
    """The commands that any current result comes from, in the order that gives those again."""
    current = set()
    for path in record_files(out):
        with suppress(InputError):  # damaged, or just superseded by another command
            current.add(read_record(path).identity.key)
    needed = [c for c in commands if not c.results or not current.isdisjoint(c.results)]
    return sorted(needed, key=lambda command: (not command.results, command.last_run))


def _script(out: str, commands: list[Command]) -> str:
    lines = [
        "#!/bin/sh",
        "# These commands made the results in this folder. Run them from a place where its",
        *_as_comment(f"path is {shlex.quote(out)}, with the input files at the paths below."),
        "# Stored results are reused. To compute them afresh, give --out another folder.",
        "set -e",
    ]
    for command in commands:
        lines += ["", f"# hubless {command.version}, {command.last_run[:10]}"]
        if command.in_python:
            lines.append("# This was a call in Python. Fill in what stands in angle brackets.")
            lines += _as_comment(command.line)
        else:
            lines.append(command.line)
    return "\n".join(lines) + "\n"


def _as_comment(text: str) -> list[str]:
    return [f"# {line}" for line in text.splitlines()]
