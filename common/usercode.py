"""A user's own function, named as `FILE.py:function`."""

import functools
import modulefinder
import sys
import types
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, unknown
from .storage import file_fingerprint, fingerprint

_PLAIN = (bool, int, float, str, bytes, np.generic, type(None))


def is_function_name(name: str) -> bool:
    return ".py:" in name or name.endswith(".py")


def _parts(name: str) -> tuple[Path, str]:
    if name.endswith(".py"):
        raise InputError(f"Say which function of {name} to use: {name}:FUNCTION.")
    file, _, function = name.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"There is no file {file}. Give the function as FILE.py:function.")
    return Path(file).resolve(), function


def load_function(name: str) -> Callable[..., Any]:
    path, function = _parts(name)
    module = types.ModuleType(f"hubless_user_{fingerprint(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # No bytecode: it is trusted by size and whole seconds, so it can outlive a quick edit.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path} fails when imported: {error!r}. Mend that file.") from error
    finally:
        sys.dont_write_bytecode = previous
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if function not in functions:
        raise unknown(f"function in {path.name}:", function, functions)
    return functions[function]


def code_fingerprint(name: str) -> str:
    """A hash of the function's file and of the modules that it imports from its own folder."""
    path, function = _parts(name)
    finder = modulefinder.ModuleFinder([str(path.parent)])
    try:
        finder.run_script(str(path))
    except SyntaxError as error:
        raise InputError(f"{path} is not valid Python: {error}. Mend that file.") from error
    files = [vars(module)["__file__"] for module in finder.modules.values()]
    return fingerprint(function, sorted(file_fingerprint(Path(f)) for f in files if f))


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
