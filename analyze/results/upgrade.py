"""Records and reports of earlier formats. No other module knows those formats.

Format 1 has only the printed names of its methods, and doesn't say what else a result read.
Format 2 keeps its identity in flat fields, and has a kind of record of its own for hubness.
An upgraded record is shown like any other, but a command that asks for it computes it once more.
"""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import log
from ...common.storage import SUPERSEDED, fingerprint, make_folder
from ..methods.base import call_text
from ..nearest.occurrence import cosine_spread
from .identity import UNKNOWN, without_parameters

Fields = dict[str, Any]

EARLIER_KINDS = ("hubness",)  # the names of their files begin with these

_FORMAT_1_CLASSIFIERS = ("centroid", "cosine", "imp", "sen")  # any other was the user's
_FORMAT_1_READS = {"cl2n": "mean", "whiten": "train"}
_DEFAULT_SHRINKAGE = 5.0
# A search's other inputs were listed under phrases. These find each one's role and source.
_SEARCH_INPUTS = {
    "queries": r"the queries in (.*)",
    "bank": r"the bank (.*)",
    "truth": r"the truth (.*)",
    "val queries": r"the validation of (.*)",
}
_GEOMETRY = (
    "top_prototype_share",
    "cosine_to_mean",
    "distance_to_mean",
    "centres",
    "subset_rows",
    "subset_neighbors",
)


def upgraded(version: int, old: Fields) -> Fields:
    """The fields and arrays of a record of format 1 or 2, as those of format 3."""
    if version == 1:
        old = _format_2_from_1(old)
    if old["kind"] == "hubness":
        old = _search_from_hubness(old)
    protocol, numbers = _accuracy(old) if old["kind"] == "accuracy" else _search(old)
    identity = {
        **_picked(old, "features", "split", "content", "dataset_name", "base"),
        "methods": {part: _method(old, part) for part in old["definitions"]},
        "protocol": protocol,
        "inputs": _inputs(old),
        "settings": {"format_version": version},
    }
    return {
        **_picked(old, "kind", "provenance", "classes", "labelling", "ids_key"),
        "identity": identity,
        "ran": old["methods"],
        "chosen": _chosen(old),
        "caveats": {"transductive_parts": old["transductive_parts"]},
        **numbers,
    }


def _picked(old: Fields, *names: str) -> Fields:
    return {name: old[name] for name in names if name in old}


def _format_2_from_1(old: Fields) -> Fields:
    """Upgrade a record of format 1, inferring from its printed names as much as is certain."""
    norm = old["norm_kind"] or old["norm"]
    settings = {} if old["shrinkage"] is None else {"shrinkage": old["shrinkage"]}
    methods = {"norm": [[norm, settings]]}
    definitions = {"norm": call_text(norm, settings)}
    users_parts = [] if old["norm_kind"] else ["norm"]
    if classifier := old.get("classifier"):
        methods["classifier"] = [[classifier, {}]]
        definitions["classifier"] = classifier
        if classifier not in _FORMAT_1_CLASSIFIERS:
            users_parts.append("classifier")
    for part in users_parts:
        definitions[part] += f" code {UNKNOWN}"
    read = _FORMAT_1_READS.get(old["norm_kind"])
    return old | {
        "methods": methods,
        "definitions": definitions,
        "tuned": [],
        "reads": {read: UNKNOWN} if read else {},
        # Only the user's functions could be transductive, and it wasn't said which.
        "transductive_parts": users_parts if old["transductive"] else [],
    }


def _search_from_hubness(old: Fields) -> Fields:
    """Hubness was a search of a set's own rows, with no reduction."""
    rows = len(old["neighbors"])
    # `labelling` is of the whole split, so it doesn't fit the labels of a sample.
    labels = old["codes"].astype(np.int64) if len(old["codes"]) else rows
    sampled = fingerprint(labels) != old["labelling"]
    return old | {
        "kind": "search",
        "reduce": "none",
        "definitions": old["definitions"] | {"reduce": "none"},
        "methods": old["methods"] | {"reduce": [["none", {}]]},
        "n": rows,
        "seed": old["seed"] if sampled else None,
        "geometry_seed": old["seed"],
        "query": None,
        "query_split": old["split"],
        "query_ids": old["ids"],
        "query_codes": old["codes"],
        **cosine_spread(old["cosine_to_mean"]),
    }


def _accuracy(old: Fields) -> tuple[Fields, Fields]:
    """The protocol and the numbers."""
    tasks = _picked(old, "ways", "shots", "queries", "asked", "seed", "dropped_classes")
    tasks |= _picked(old, "dirichlet", "balanced")
    tasks |= {"key": old["episodes_key"], "count": len(old["correct"])}
    numbers = _picked(old, "correct", "confusions", "supports", "disjoint_correct")
    return tasks, numbers | _picked(old, "top_prototype_share", "episode_hubness")


def _search(old: Fields) -> tuple[Fields, Fields]:
    """The protocol and the numbers."""
    setup = _picked(old, "k", "n", "query", "query_split", "bank", "truth", "seed")
    setup["queries"] = len(old["neighbors"])
    setup["with_scores"] = "scores" in old and old["scores"].size > 0
    numbers = {
        **_picked(old, "neighbors", "scores", "duplicates", "cosine_mean", "cosine_std"),
        **_picked(old, "query_ids", "query_codes", "query_provenance"),
        **_picked(old, "ranks", "plain_ranks", "held_out", "geometry_seed", *_GEOMETRY),
    }
    if "plain" in old:
        numbers["plain_neighbors"] = old["plain"]
    if old["query"] is not None:
        numbers["found_rows"] = old["described"]
        numbers["found_ids"] = old["ids"]
        numbers["found_codes"] = old["codes"]
    return setup, numbers


def _method(old: Fields, part: str) -> Fields:
    definition, _, code = old["definitions"][part].partition(" code ")
    steps = without_parameters(definition).split("+")
    name = old[part]
    # --shrinkage changed `whiten` without showing in its name, which now spells it out.
    flagged = part == "norm" and old["shrinkage"] not in (None, _DEFAULT_SHRINKAGE)
    if flagged and without_parameters(name).split("+") == steps:
        spelled = call_text("whiten", {"shrinkage": old["shrinkage"]})
        name = "+".join(spelled if step == "whiten" else step for step in name.split("+"))
    return {
        "name": name,
        "steps": steps,
        "definition": definition,
        "code": code or None,
        "tuned": part in old["tuned"],
    }


def _inputs(old: Fields) -> Fields:
    inputs = {}
    for role, read in old["reads"].items():
        if role == "head":  # which is part of `content`
            continue
        of_base = old["base"] is not None and role != "val"
        source = f"--base {old['base']}" if of_base else old["features"]
        inputs[role] = {"source": source, "fingerprint": read}
    for phrase, read in old.get("others", {}).items():
        for role, pattern in _SEARCH_INPUTS.items():
            if match := re.fullmatch(pattern, phrase, re.DOTALL):
                inputs[role] = {"source": match[1], "fingerprint": read}
    return inputs


def _chosen(old: Fields) -> Fields | None:
    if not old.get("chosen"):
        return None
    return {"spelling": old["chosen"], "where": old["chosen_on"], "candidates": old["candidates"]}


def set_aside_earlier_report(out: Path) -> None:
    """Move away a report that only lists its files, as nothing shows which have been edited."""
    listing = out / ".report-files.json"
    if not listing.exists():
        return
    try:
        names = {"index.html", listing.name, *json.loads(listing.read_bytes())}
    except (ValueError, TypeError):
        log.warning(f"{listing} is damaged, so files of an earlier report may remain beside these.")
        names = {listing.name}
    place = Path(tempfile.mkdtemp(prefix="report-", dir=make_folder(out / SUPERSEDED)))
    for path in [*out.glob("*"), *out.glob("tables/*"), *out.glob("figures/*")]:
        name = path.relative_to(out)
        if name.as_posix() in names:
            path.rename(make_folder(place / name.parent) / name.name)
    log.info(f"The earlier report's files were moved to {place}.")
