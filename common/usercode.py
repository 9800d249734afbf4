"""A user's own function, named as `FILE.py:function`."""

import ast
import functools
import os
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, unknown
from .storage import file_fingerprint, fingerprint
from .user_imports import run_file

_PLAIN = (bool, int, float, str, bytes, np.generic, type(None))


def is_function_name(name: str) -> bool:
    return ".py:" in name or name.endswith(".py")


def _parts(name: str) -> tuple[Path, str]:
    if name.endswith(".py"):
        raise InputError(f"Say which function of {name} to use: {name}:FUNCTION.")
    file, _, function = name.rpartition(":")
    path = Path(os.path.expanduser(file))
    if not path.is_file():
        raise InputError(f"There is no file {file}. Give the function as FILE.py:function.")
    return path.resolve(), function


def load_function(name: str) -> Callable[..., Any]:
    path, function = _parts(name)
    # The key changes with any of the files, so that a notebook never runs a stale helper.
    key = fingerprint([(str(file), file_fingerprint(file)) for file in code_files(path)])
    try:
        module = run_file(path, key)
    except Exception as error:
        raise InputError(f"{path} fails when imported: {error!r}. Mend that file.") from error
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if function not in functions:
        raise unknown(f"function in {path.name}:", function, functions)
    return functions[function]


def code_fingerprint(name: str) -> str:
    """A hash of the function's file and of the modules that it imports from its own folder."""
    path, function = _parts(name)
    return fingerprint(function, sorted(map(file_fingerprint, code_files(path))))


def code_files(path: Path) -> list[Path]:
    """A Python file, and then the modules that it imports from its own folder, at any depth."""
    files = [path]
    for file in files:  # the list grows as imports are found
        for parts, level in _imports_of(file):
            start = path.parent if level == 0 else file.parents[min(level, len(file.parents)) - 1]
            files += [found for found in _files_of_module(start, parts) if found not in files]
    return files


def _imports_of(file: Path) -> Iterator[tuple[list[str], int]]:
    """The parts of each dotted name that may be a module, and how many dots stand before it."""
    try:
        tree = ast.parse(file.read_bytes(), file)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file} is not valid Python: {error}. Mend that file.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name.split("."), 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = node.module.split(".") if node.module else []
            yield from (([*above, alias.name], node.level) for alias in node.names)


def _files_of_module(folder: Path, parts: list[str]) -> Iterator[Path]:
    """The files that importing this dotted name runs."""
    for part in parts:
        if (folder / part / "__init__.py").is_file():
            yield folder / part / "__init__.py"
        elif (folder / f"{part}.py").is_file():
            yield folder / f"{part}.py"
            return
        folder = folder / part


def function_fingerprint(function: Callable[..., Any]) -> str:
    """A hash of a function's code, with the functions, numbers, text and arrays that it names."""
    return fingerprint(_Description(function).of(function))


class _Description:
    """Describes what a user's function depends on, in values that JSON can hold."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.seen: set[int] = set()  # callables, so that recursion ends

    def of(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            return fingerprint(value)
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, set | frozenset):
            return sorted(_plain_items(value))
        if isinstance(value, list):
            return _plain_items(value)
        if isinstance(value, dict):
            return _plain_items([*value, *value.values()])
        if isinstance(value, tuple):
            return [self.of(item) for item in value]
        if isinstance(value, types.CellType):
            with suppress(ValueError):  # a name that has no value yet
                return self.of(value.cell_contents)
        if isinstance(value, types.CodeType):
            return [value.co_code.hex(), value.co_names, self.of(value.co_consts)]
        if isinstance(value, functools.partial):
            return self.of((value.func, value.args, *value.keywords.items()))
        if isinstance(value, types.MethodType):
            return self.of((value.__func__, *_attributes(value.__self__)))
        return self._of_object(value)

    def _of_object(self, value: Any) -> Any:
        name = getattr(value, "__qualname__", getattr(value, "__name__", type(value).__name__))
        if not callable(value) or id(value) in self.seen:
            return str(name)
        self.seen.add(id(value))
        is_the_function = value is self.function
        if not isinstance(value, types.FunctionType):
            state = _attributes(value) if is_the_function else []
            return [str(name), self.of((type(value).__call__, *state))]
        if not is_the_function and value.__module__ != getattr(self.function, "__module__", None):
            return [name, self.of(value.__code__)]  # a library's, whose globals are its own affair
        named = [value.__globals__.get(name) for name in _names(value.__code__)]
        defaults = (value.__defaults__, *(value.__kwdefaults__ or {}).items())
        return self.of((value.__code__, defaults, value.__closure__, *named))


def _plain_items(items: Iterable[Any]) -> list[str]:
    return [repr(item) for item in items if isinstance(item, _PLAIN)]


def _attributes(value: Any) -> list[tuple[str, Any]]:
    return list(getattr(value, "__dict__", {}).items())


def _names(code: types.CodeType) -> list[str]:
    """The global names that this code uses, and the functions defined inside it."""
    inner = [item for item in code.co_consts if isinstance(item, types.CodeType)]
    return [*code.co_names, *(name for item in inner for name in _names(item))]
