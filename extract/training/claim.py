"""Taking a folder for a run: whose it is, what in it is sound, and what can be rebuilt."""

from pathlib import Path
from typing import Any

from ...common.errors import InputError, listed, log
from ..checkpoints import load_tensors
from ..runfolder import METRICS, RUN, STATE, WEIGHTS, read_run, write_run
from ..settings import Training

Run = dict[str, Any]
_MEND = "Choose another --out, or delete that folder."


def identity(run: Run) -> Run:
    """What makes two runs the same. Each of a run's files holds it."""
    return {"recipe": run["recipe"], "inputs": run["inputs"]}


def selected(folder: Path) -> dict[str, Any]:
    """The epoch that a finished run kept, and its `val_accuracy`, as its weights record them."""
    return load_tensors(folder / WEIGHTS)[1]["training"]["selected"]


def claim(folder: Path, run: Run) -> None:
    """Refuse to mix two runs in one folder, and leave only sound files of this one in it.

    A run that never finished an epoch is replaced.
    """
    sound: dict[str, Run] = {}
    damaged = []
    for name in (RUN, STATE, WEIGHTS):
        if (path := folder / name).exists():
            try:
                sound[name] = read_run(folder) if name == RUN else load_tensors(path)[1]
            except InputError as error:
                if " is damaged" not in str(error):
                    raise
                damaged.append(name)
    owners = [identity(sound[RUN])] if RUN in sound else []
    owners += [sound[name]["run"] for name in (STATE, WEIGHTS) if sound.get(name, {}).get("run")]
    trained = [name for name in (STATE, WEIGHTS) if (folder / name).exists()]
    if not owners and (held := [n for n in (*trained, METRICS, RUN) if (folder / n).exists()]):
        raise InputError(
            f"{folder} holds {listed(held)}, and no sound {RUN} says of which training. {_MEND}"
        )
    if WEIGHTS in sound and "selected" not in sound[WEIGHTS].get("training", {}):
        raise InputError(f"{folder / WEIGHTS} wasn't made by a training in this folder. {_MEND}")
    for owner in owners if trained else []:
        _require_same(folder, owner, run)
    for name in damaged:
        (folder / name).replace(folder / f"{name}.damaged")
        if name == RUN:
            result = "It is written anew."
        else:
            result = "Training starts again." if sound.keys() <= {RUN} else "It isn't needed."
        log.warning(f"{folder / name} is damaged, and was renamed to {name}.damaged. {result}")
    # A training that carries on keeps the description of where it began.
    described = sound.get(RUN, run) if sound.keys() - {RUN} else run
    described = {key: value for key, value in described.items() if key != "selected"}
    if WEIGHTS in sound:
        described["selected"] = sound[WEIGHTS]["training"]["selected"]
        (folder / STATE).unlink(missing_ok=True)
    if described != sound.get(RUN):
        write_run(folder, described)


def _require_same(folder: Path, old: Run, new: Run) -> None:
    def flat(run: Run) -> Run:
        recipe = Training.from_json(run["recipe"]).as_json()  # with the defaults filled in
        settings = recipe.pop("settings")
        if run["inputs"]["code"]:  # the code counts, not the path to it
            del recipe["backbone"]
        return recipe | settings | run["inputs"]

    try:
        was = flat(old)
    except (TypeError, LookupError, InputError):  # with settings that this hubless lacks
        raise InputError(f"{folder} holds another run. {_MEND}") from None
    changes = [
        f"other {key}" if key in new["inputs"] else f"{key} {was[key]}, not {value}"
        for key, value in flat(new).items()
        if was.get(key, value) != value
    ]
    if changes:
        raise InputError(f"{folder} holds another run, with {listed(changes, 4)}. {_MEND}")
