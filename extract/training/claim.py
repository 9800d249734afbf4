"""Taking a folder for a run: whose it is, what in it is sound, and what can be rebuilt."""

from pathlib import Path
from typing import Any

from ...common.errors import DamagedFileError, InputError, listed, log
from .. import upgrade
from ..runfolder import METRICS, RUN, STATE, WEIGHTS, Run, read_run, write_run
from ..settings import Training
from ..tensor_files import load_tensors

_TRAINED = (STATE, WEIGHTS)  # the files that hold the work of finished epochs
_MEND = "Choose another --out, or delete that folder."


def identity(run: Run) -> Run:
    """What makes two runs the same. Each of a run's files holds it."""
    return {"recipe": run["recipe"], "inputs": run["inputs"]}


def selected(folder: Path) -> dict[str, Any]:
    """The epoch that a finished run kept, and its `val_accuracy`, as its weights record them."""
    _, metadata = load_tensors(folder / WEIGHTS)
    return metadata["training"]["selected"]


def claim(folder: Path, run: Run) -> None:
    """Refuse to mix two runs in one folder, and leave only sound files of this one in it.

    A run that never finished an epoch is replaced.
    """
    sound, damaged = _inspect(folder)
    _require_ours(folder, sound, run)
    has_work = any(name in sound for name in _TRAINED)
    for name in damaged:
        _set_aside(folder / name, has_work)

    # A training that carries on keeps the description of where it began.
    description = dict(sound[RUN] if has_work and RUN in sound else run)
    description.pop("selected", None)
    if WEIGHTS in sound:
        description["selected"] = sound[WEIGHTS]["training"]["selected"]
        (folder / STATE).unlink(missing_ok=True)
    if description != sound.get(RUN):
        write_run(folder, description)


def _inspect(folder: Path) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """What each sound file says of itself, by its name, and the names of the damaged ones."""
    sound, damaged = {}, []
    for name in (RUN, *_TRAINED):
        if not (folder / name).exists():
            continue
        try:
            sound[name] = read_run(folder) if name == RUN else load_tensors(folder / name)[1]
        except DamagedFileError:
            damaged.append(name)
    return sound, damaged


def _require_ours(folder: Path, sound: dict[str, dict[str, Any]], run: Run) -> None:
    """Refuse a folder whose files are of an unknown origin, or hold the work of another run."""
    owners = [identity(sound[RUN])] if RUN in sound else []
    for name in _TRAINED:
        if name in sound and (owner := upgrade.recorded_run(sound[name])):
            owners.append(owner)
    present = [name for name in (*_TRAINED, METRICS, RUN) if (folder / name).exists()]
    if present and not owners:
        raise InputError(
            f"{folder} holds {listed(present)}, and no sound {RUN} says of which training. {_MEND}"
        )
    if WEIGHTS in sound and "selected" not in sound[WEIGHTS].get("training", {}):
        raise InputError(f"{folder / WEIGHTS} wasn't made by a training in this folder. {_MEND}")
    if any(name in present for name in _TRAINED):
        for owner in owners:
            _require_same(folder, owner, run)


def _require_same(folder: Path, old: Run, new: Run) -> None:
    try:
        old_values = _comparable(old)
    except (TypeError, LookupError, InputError):  # it has settings that this hubless lacks
        raise InputError(f"{folder} holds another run. {_MEND}") from None
    changes = []
    for key, value in _comparable(new).items():
        if key in old_values and old_values[key] != value:
            is_hash = key in new["inputs"]
            changes.append(f"other {key}" if is_hash else f"{key} {old_values[key]}, not {value}")
    if changes:
        raise InputError(f"{folder} holds another run, with {listed(changes, 4)}. {_MEND}")


def _comparable(run: Run) -> dict[str, Any]:
    """A run's settings and inputs in one dictionary, with the defaults filled in."""
    recipe = Training.from_json(run["recipe"]).as_json()
    settings = recipe.pop("settings")
    if run["inputs"]["code"]:  # of a user's backbone the code counts, and not the path to it
        del recipe["backbone"]
    return recipe | settings | run["inputs"]


def _set_aside(path: Path, has_work: bool) -> None:
    new_name = f"{path.name}.damaged"
    path.replace(path.with_name(new_name))
    if path.name == RUN:
        outcome = "It is written anew."
    else:
        outcome = "It isn't needed." if has_work else "Training starts again."
    log.warning(f"{path} is damaged, and was renamed to {new_name}. {outcome}")
