"""`hubless import`: other projects' files as one of ours, or several networks' side by side."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...common.errors import InputError
from ...common.storage import check_output, file_fingerprint
from . import hdf5
from .assembly import load_set
from .discovery import FeatureFiles, find_feature_sets
from .featureset import FeatureSet
from .files import announced
from .hints import Hints
from .joining import join_features


def import_files(paths: Sequence[str], hints: Hints, out: Path, join: bool = False) -> FeatureSet:
    sets = find_feature_sets(paths)
    check_output(out, "imported", [*sets, hints.labels])
    if join and len(sets) < 2:
        raise InputError("--join needs the features of at least two networks. Name a file of each.")
    if join:
        features = join_features([announced(load_set(files, hints)) for files in sets])
    else:
        features = announced(load_set(FeatureFiles.merged(sets), hints))
    files = [path for files in sets for path in files.roles]
    unique = len({path.name for path in files}) == len(files)
    origins = {path.name if unique else str(path): file_fingerprint(path) for path in files}
    features = replace(features, provenance=features.provenance | {"imported_from": origins})
    hdf5.write(out, features)
    return features
