"""A user's own function, named as `FILE.py:function`."""

import modulefinder
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .errors import InputError, unknown
from .storage import file_fingerprint, fingerprint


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
