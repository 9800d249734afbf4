"""Importing the modules that lie beside a user's file, apart from those of any other folder.

Python keeps one module of each name, so two files that each `import helper` would share the first.
Here each folder is a package of its own, and its files' `import` statements look there.
"""

import builtins
import functools
import importlib
import importlib.util
import sys
import types
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any

_PREFIX = "hubless_user_"


def run_file(path: Path, key: str) -> types.ModuleType:
    """Run a file as a module. Its neighbours are imported once for each `key`."""
    package = _PREFIX + key
    if package not in sys.modules:
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(path.parent)]
        sys.modules[package] = importlib.util.module_from_spec(spec)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if str(path.parent) not in sys.path:  # for pickles that name a neighbour's classes
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    module = types.ModuleType(f"{package}.__main__")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _Loader(module.__name__, str(path)).exec_module(module)
    return module


class _Finder:
    """Hands the modules of these packages to `_Loader`."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        package = self.name.partition(".")[0]
        own_import = functools.partial(_import, package)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": own_import}
        # No bytecode: it is trusted by size and whole seconds, so it can outlive a quick edit.
        exec(compile(Path(self.path).read_bytes(), self.path, "exec"), vars(module))


def _import(
    package: str,
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Any = None,
    level: int = 0,
) -> types.ModuleType:
    """What an `import` statement does in a file of this package."""
    top = name.partition(".")[0]
    # C code, such as pickle's, passes a list, and then looks the module up by its plain name.
    if level or isinstance(fromlist, list) or not _is_neighbour(package, top):
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
    return module if fromlist else sys.modules[f"{package}.{top}"]


@functools.cache
def _is_neighbour(package: str, name: str) -> bool:
    """Whether the name means a module of the folder. An installed one of that name goes first."""
    own = PathFinder.find_spec(name, sys.modules[package].__path__)
    if own is None or name in sys.stdlib_module_names or name in ("hubless", "__main__"):
        return False
    other = importlib.util.find_spec(name)
    if other is None or other.origin is None:
        return True
    is_installed = {"site-packages", "dist-packages"} & set(Path(other.origin).parts)
    is_plain_folder = own.origin is None
    return not is_installed and not is_plain_folder
