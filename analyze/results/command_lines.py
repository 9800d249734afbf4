"""Writing a command's options as a line that someone else can run."""

import inspect
import numbers
import os
import re
import shlex
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...common.options import Option, Options
from ...common.storage import fingerprint
from ...common.usercode import code_files

RERUN = "rerun"  # the folder within --out

_MOST_ITEMS = 50  # a longer list is data, such as labels
_END_OF_CODE = re.compile(r"\.py(?=:)|\.toml$")
_START_OF_PATH = re.compile(r"^|(?<=[=,+/ ])")


class CommandWriter:
    """Writes one command's line, and collects the user's code that the line needs.

    The line names the copies of that code, so it gives the same results after the code has changed.
    `further` are files that the options lead to without naming them, as a recipe does to a network.
    """

    def __init__(self, out: Path, further: Sequence[Path] = ()) -> None:
        self.copies: dict[str, bytes] = {}  # by their paths within `out`
        self._out = out
        self._further = [file.resolve() for file in further]
        self._copied: set[Path] = set()
        self._shown: dict[Path, str] = {}
        self.shown(out)  # first, so that it gets the shortest name

    def line(self, name: str, options: Options) -> tuple[str, bool]:
        """The line, and whether it is a call in Python, as no shell could give its values."""
        declared = options.declared()
        given = {key: value for key, value in options.given.items() if value is not None}
        in_python = not all(_can_be_typed(value, declared[key]) for key, value in given.items())
        if in_python:
            keywords = ", ".join(f"{key}={self._python(value)}" for key, value in given.items())
            text = f"{name}({keywords})"
        else:
            ordered = [option for option in declared.values() if option.name in given]
            ordered.sort(key=lambda option: (not option.argument, option.name == "out"))
            words = [word for option in ordered for word in self._words(option, given[option.name])]
            text = shlex.join(["hubless", name, *words])
        for file in self._further:
            if file not in self._copied:
                self._copy(file)
        return text, in_python

    def shown(self, path: Path) -> str:
        """A relative path as it is, and an absolute one made short but distinct from the others."""
        if not path.is_absolute():
            return path.as_posix()
        if path not in self._shown:
            if self._out.is_absolute() and self._out in path.parents:
                short = Path(self.shown(self._out), path.relative_to(self._out))
            else:
                short = _from_here(path)
            while short.as_posix() in self._shown.values() and len(short.parts) < len(path.parts):
                short = Path(*path.parts[-len(short.parts) - 1 :])
            self._shown[path] = short.as_posix()
        return self._shown[path]

    def shown_out(self, options: Options) -> str:
        return self._text(options.given.get("out") or "")

    def _words(self, option: Option, value: Any) -> list[str]:
        if isinstance(value, bool):
            return [option.flag] if value else []
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        texts = [self._text(item) for item in (value if _is_list(value) else [value])]
        if option.argument:
            return [f"./{text}" if text.startswith("-") else text for text in texts]
        if not option.repeated:
            texts = [",".join(texts)]
        return [word for text in texts for word in (option.flag, text)]

    def _python(self, value: Any) -> str:
        if isinstance(value, str | Path):
            return repr(self._text(value))
        if value is None or isinstance(value, numbers.Real):
            return str(value)
        if isinstance(value, Mapping):
            items = [f"{self._python(key)}: {self._python(item)}" for key, item in value.items()]
            return "{" + ", ".join(items) + "}"
        if _is_list(value) and len(value) <= _MOST_ITEMS:
            inner = ", ".join(map(self._python, value))
            return f"({inner},)" if isinstance(value, tuple) else f"[{inner}]"
        if callable(value):
            return self._function(value)
        if hasattr(value, "shape"):
            return f"<{type(value).__name__} of shape {tuple(value.shape)}>"
        return f"<{type(value).__name__} {getattr(value, 'name', '')}".strip() + ">"

    def _function(self, function: Callable[..., Any]) -> str:
        """Keep a function's file, or its source if it has no file, as in a notebook."""
        name = getattr(function, "__name__", type(function).__name__)
        defined = getattr(function, "func", function)  # of a partial
        defined = defined if inspect.isroutine(defined) else type(defined)
        with suppress(OSError, TypeError):  # Python doesn't have the source of everything
            file = Path(inspect.getsourcefile(defined) or "")
            if file.is_relative_to(sysconfig.get_path("purelib")):
                return f"<{name} of {defined.__module__}>"
            if file.is_file() and file.suffix == ".py":
                return f"<{name} in {self._copy(file.resolve())}>"
            source = {"function.py": inspect.getsource(defined).encode()}
            return f"<{name} in {self._keep(source)}/function.py>"
        return f"<{name}>"

    def _text(self, value: Any) -> str:
        """A value as text, with the copies in place of the code, and no absolute path."""
        text = str(value)
        if spans := _code_spans(text):
            for start, end in reversed(spans):
                copy = self._copy(Path(text[start:end]).expanduser().resolve())
                text = text[:start] + copy + text[end:]
            return text
        for start in [0, *(match.end() for match in re.finditer("[=:]", text))]:  # as in NAME=PATH
            path = Path(text[start:])
            if path.is_absolute():
                return text[:start] + self.shown(path)
        return text

    def _copy(self, file: Path) -> str:
        """Keep a file with those that it needs from its folder, and return the copy's path."""
        needed = [file] if file.suffix == ".py" else [file, *self._further]
        modules = [module for own in needed if own.suffix == ".py" for module in code_files(own)]
        files = [path for path in {*needed, *modules} if path.is_relative_to(file.parent)]
        self._copied.update(files)
        contents = {path.relative_to(file.parent).as_posix(): path.read_bytes() for path in files}
        return f"{self._keep(contents)}/{file.name}"

    def _keep(self, contents: dict[str, bytes]) -> str:
        """Give these files a folder that is named for their content, and return its path."""
        digest = fingerprint({name: content.hex() for name, content in contents.items()})
        folder = f"{RERUN}/code-{digest[:6]}"
        self.copies |= {f"{folder}/{name}": content for name, content in contents.items()}
        return Path(self.shown(self._out), folder).as_posix()


def _from_here(path: Path) -> Path:
    """A path from the current folder on, or else its last part."""
    here = Path.cwd()
    names_the_user = here in Path.home().parents
    return (
        path.relative_to(here)
        if path.is_relative_to(here) and not names_the_user
        else Path(path.name)
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range)


def _can_be_typed(value: Any, option: Option) -> bool:
    """Whether a shell could give this value."""
    if isinstance(value, Mapping):
        return option.repeated and not option.argument
    if _is_list(value):
        takes_several = option.repeated or option.comma_list
        are_names = all(isinstance(item, str | Path) for item in value)
        are_numbers = not option.argument and all(isinstance(item, numbers.Real) for item in value)
        return takes_several and (are_names or are_numbers)
    return isinstance(value, str | Path | numbers.Real)


def _code_spans(text: str) -> list[tuple[int, int]]:
    """Where a text such as `l2,Ours=lib/mine.py:f` names files of code, or a recipe."""
    spans: list[tuple[int, int]] = []
    for ending in _END_OF_CODE.finditer(text):
        for start in _START_OF_PATH.finditer(text, spans[-1][1] if spans else 0, ending.start()):
            if os.path.isfile(os.path.expanduser(text[start.start() : ending.end()])):
                spans.append((start.start(), ending.end()))
                break
    return spans
