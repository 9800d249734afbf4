"""Giving roles: which file, and which part of it, serves as which split, and with whose labels.

Each choice is made in the same order:
1. what the user said;
2. what the file says of itself;
3. its name and its siblings.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ....common.errors import InputError, log
from ...splits import SPLITS
from ..containers.arrays import UNNAMED
from ..containers.contents import Contents
from ..discovery import FeatureFiles
from ..hints import SECONDARY, Hints, not_found
from . import layouts
from .arrays import from_arrays
from .clues import Clues, Need
from .columns import from_table
from .dictionaries import dictionary
from .groups import apart_from_groups, with_groups
from .ours import ours
from .raw import UNSTATED, Reading
from .rows import are_for_one_split, divided, labelled, labelled_from_nearby, upright
from .text import apart_from_text

# Files whose whole layout is known. Each rule gives None for a file that isn't of its kind.
_LAYOUTS = (
    ours,
    layouts.simpleshot,
    layouts.closer_look,
    layouts.leo,
    layouts.ann_benchmarks,
    layouts.tip_adapter,
    layouts.proker,
    layouts.easy,
    layouts.mean_alone,
    layouts.bare_array,
    layouts.refuse_weights,
    dictionary,
)


def leading_file(files: FeatureFiles, need: Need) -> Path:
    """The file of a set that the role's rows are looked for in, and that the flags are about."""
    if len(files.named) == 1 and need.is_usual_split:
        return files.named[0]
    paths = [*files.named, *files.paths]
    return next((path for path in paths if files.split_of(path) == need.split), paths[0])


def plays_role(files: FeatureFiles, need: Need) -> bool:
    """Whether the user named the leading file in the role, so that its name means nothing."""
    if need.role is None:
        return False
    if files.found_in_folder:  # a folder to be measured may hold any splits of any sets
        is_named_alone = len(files.paths) == 1 and need.role not in ("scored", "gallery")
    else:
        is_named_alone = len(files.named) == 1
    if need.is_usual_split:
        return is_named_alone
    # Results are filed under their split, so `--split val` never scores a file called `test`.
    has_file_so_called = files.split_of(leading_file(files, need)) == need.split
    return is_named_alone and need.role in SECONDARY and not has_file_so_called


def further_files(files: FeatureFiles, need: Need, hints: Hints) -> list[Path]:
    """The files that may supply the splits which the leading one lacks, the named ones first."""
    lead = leading_file(files, need)
    named = sorted(path for path in files.paths if path != lead and files.is_asked_for(path))
    siblings = sorted(path for path in files.paths if path != lead and path not in named)
    siblings = [path for path in siblings if path.resolve() != hints.queries]
    if not plays_role(files, need):
        return named + siblings
    if need.split == "train" and files.split_of(lead) != "train":
        return []  # whatever lies beside it isn't the validation split of these rows
    return [path for path in siblings if files.split_of(path) != need.split]


def give_roles(contents: Contents, clues: Clues) -> Reading:
    """One file's splits, each under the name by which it is used and with its labels."""
    if clues.is_main:
        _note_idle_flags(contents, clues)
    contents, text = apart_from_text(contents, clues.key)
    contents, groups = apart_from_groups(contents, clues.groups)
    reading = with_groups(_as_the_file_says(contents, clues), groups)
    reading = replace(reading, facts=replace(reading.facts, text=text))
    reading = _give_labels(reading, clues)
    turned = {name: upright(raw, contents, clues) for name, raw in reading.splits.items()}
    return _give_splits(divided(replace(reading, splits=turned)), clues)


def _note_idle_flags(contents: Contents, clues: Clues) -> None:
    is_idle = {
        "--class-split": clues.class_split and not layouts.is_class_tensor(contents, clues),
        "--columns": clues.columns and contents.table is None,
        "--key": UNNAMED in contents.arrays and not clues.key.allows(".T"),
    }
    for flag in is_idle:
        if is_idle[flag]:
            log.warning(f"{flag} has no effect on {clues.name}.")


def _as_the_file_says(contents: Contents, clues: Clues) -> Reading:
    """The features and what goes with them. Each reader heeds --key and --columns first."""
    if contents.table is not None:
        return from_table(contents.table, clues, contents.in_memory)
    for layout in _LAYOUTS:
        if reading := layout(contents, clues):
            if clues.is_main and (name := clues.key.labels or clues.key.ids):
                raise InputError(
                    f"There is no file '{name}', nor an array of that name. Check the name."
                )
            return reading
    return from_arrays(contents.arrays, clues)


def _give_labels(reading: Reading, clues: Clues) -> Reading:
    """The user's labels replace the file's own. Rows without either take those beside the file."""
    if clues.labels is not None and are_for_one_split(clues.labels, reading):
        reading = divided(reading)
    target = _split_to_label(reading, clues)
    if target is None:
        return reading
    raw = reading.splits[target]
    split = target or _split_of_unstated_rows(clues)
    facts = reading.facts
    if clues.labels is not None:
        raw = labelled(raw, clues.labels, split, clues.need.role)
    elif raw.labels is None and clues.labels_nearby:
        raw = labelled_from_nearby(raw, clues, split)
        facts = replace(facts, files=tuple(clues.labels_nearby))
    else:
        return reading
    return replace(reading, splits=reading.splits | {target: raw}, facts=facts, inferred=True)


def _split_to_label(reading: Reading, clues: Clues) -> str | None:
    """The split that labels from outside the file belong to."""
    if len(reading.splits) < 2:
        return next(iter(reading.splits), None)
    for split in (reading.picked, clues.need.split, UNSTATED):
        if split in reading.splits:
            return split
    if clues.labels is not None:
        raise InputError(f"It has no {clues.need.split} split for --labels. Choose one with --key.")
    return None


def _give_splits(reading: Reading, clues: Clues) -> Reading:
    splits = dict(reading.splits)
    unused = list(reading.unused)
    if UNSTATED in splits:
        raw = splits.pop(UNSTATED)
        split = _split_of_unstated_rows(clues)
        if split in splits and reading.picked != UNSTATED:  # the file states other rows as that
            unused.append(raw.name)
        else:
            _warn_if_called_otherwise(clues)
            splits[split] = replace(raw, placed_by_name=_is_placed_by_name(clues))
    reading = replace(reading, splits=splits, unused=unused)
    source = _split_in_role(reading, clues)
    if source is not None and source != clues.need.split:
        reading = _moved(reading, source, clues.need.split)
    in_order = {name: reading.splits[name] for name in SPLITS if name in reading.splits}
    return replace(reading, splits=in_order)


def _split_of_unstated_rows(clues: Clues) -> str:
    if clues.plays:
        return clues.need.split
    return clues.split_by_name or "test"


def _is_placed_by_name(clues: Clues) -> bool:
    """Whether the file's name made a difference. The leading file is the test split anyway."""
    if clues.plays or clues.split_by_name is None:
        return False
    return not (clues.is_main and clues.split_by_name == "test")


def _warn_if_called_otherwise(clues: Clues) -> None:
    is_called_otherwise = clues.split_by_name not in (None, clues.need.split)
    if clues.plays and clues.need.role == "scored" and is_called_otherwise:
        log.warning(
            f"{clues.name} is scored as you named it, though it is called a "
            f"{clues.split_by_name} split."
        )


def _split_in_role(reading: Reading, clues: Clues) -> str | None:
    """Which of the splits that a file states is to play the role, if not the role's own."""
    if clues.need.role is not None and reading.picked:
        if reading.picked not in reading.splits:
            raise not_found("--key", reading.picked, reading.splits)
        return reading.picked
    if not clues.plays:
        return None
    has_both = "train" in reading.splits and "test" in reading.splits
    if clues.need.role == "support" and has_both and reading.inferred:
        # In another project's file, the train split may well be the examples for the test split.
        if reading.splits["test"].labels is None:
            return "train"
        log.warning(
            f"The supports are the test split of {clues.name}. For the other, pass --key train."
        )
    return only_split(reading.splits, clues.need, has_mean=reading.facts.train_mean is not None)


def only_split(stated: Collection[str], need: Need, has_mean: bool) -> str | None:
    """The one split of a file or a loaded set, if it may play the role whatever it is called."""
    if need.role == "scored" or not need.is_usual_split:
        return None  # results are filed under their split, so one is never scored as another
    if need.role == "base" and has_mean:
        return None  # the mean is what a base is for
    return next(iter(stated)) if len(stated) == 1 else None


def _moved(reading: Reading, source: str, target: str) -> Reading:
    splits = dict(reading.splits)
    splits[target] = splits.pop(source)
    facts = reading.facts
    if "train" in (source, target):  # the stored mean is no longer that of the train split
        facts = replace(facts, train_mean=None)
    return replace(reading, splits=splits, facts=facts, inferred=True)
