"""Where images and weights lie, which a file that gets passed on must not disclose.

A provenance holds short paths, such as `./photos`. The user's own cache remembers what they stand
for, so that they lead to the same place from any current folder.
"""

import os
import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import platformdirs

from ...common.errors import InputError
from ...common.storage import fingerprint, write_text

_KEYS = "places"  # in a provenance: for each short path, the key under which it is remembered
_PREFIX = re.compile(r"(hf:|timm:local-dir:)?")


def cache_root() -> Path:
    return Path(os.environ.get("HUBLESS_CACHE") or platformdirs.user_cache_dir("hubless"))


def without_paths(provenance: dict[str, Any]) -> dict[str, Any]:
    """The provenance with each absolute path made short. `located` finds the place again."""
    keys = dict(provenance.get(_KEYS, {}))

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cleaned(item) for name, item in value.items()}
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        if isinstance(value, str) and (short := _shortened(value)) != value:
            keys.setdefault(short, _remember(value))
            return short
        return value

    result = cleaned(provenance)
    return result | {_KEYS: keys} if keys else result


def located(provenance: dict[str, Any], recorded: str | None) -> str | None:
    """What a path of this provenance stood for. Another user gets it as it is recorded."""
    key = provenance.get(_KEYS, {}).get(recorded)
    if isinstance(key, str) and key.isalnum():
        with suppress(OSError):
            return os.fsdecode((cache_root() / "places" / key).read_bytes())
    return recorded


def _shortened(text: str) -> str:
    """An absolute path from the current folder on, or else its last part. Other text stays."""
    prefix = _PREFIX.findall(text)[0]
    path = Path(text.removeprefix(prefix))
    if not path.is_absolute():
        return text
    here = Path.cwd()
    names_the_user = here in Path.home().parents
    if path.is_relative_to(here) and not names_the_user:
        return f"{prefix}./{path.relative_to(here).as_posix()}"
    return f"{prefix}./{path.name}"


def _remember(text: str) -> str:
    key = fingerprint(text)
    file = cache_root() / "places" / key
    with suppress(OSError, InputError, UnicodeError):  # the short path then has to serve
        if not file.exists():
            write_text(file, text)
    return key


def below_common_folder(ids: list[str]) -> tuple[Path | None, list[str]]:
    """Absolute paths as a folder and the paths within it, so that they can be passed on."""
    is_absolute = [name.startswith("/") or PureWindowsPath(name).is_absolute() for name in ids]
    if not any(is_absolute):
        return None, ids
    paths = [PurePosixPath(name.replace("\\", "/")) for name in ids]
    absolute = [path for path, marked in zip(paths, is_absolute, strict=True) if marked]
    levels = zip(*(path.parent.parts for path in absolute), strict=False)
    shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    while True:
        within = [
            "/".join(path.parts[len(shared) :]) if marked else name
            for name, path, marked in zip(ids, paths, is_absolute, strict=True)
        ]
        if len(set(within)) >= len({*paths}) or len(shared) <= 1:
            return Path(*shared), within
        shared.pop()
