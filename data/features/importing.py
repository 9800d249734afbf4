"""`hubless import`: other projects' files as one of ours, or several networks' side by side."""

from dataclasses import replace
from pathlib import Path

from ...common.errors import InputError
from ...common.outputs import check_output
from ...common.storage import file_fingerprint
from . import hdf5
from .assembly import load_set
from .discovery import FeatureFiles, find_feature_sets, without_roots
from .featureset import FeatureSet
from .files import announced
from .hints import Hints
from .joining import join_features
from .options import ImportOptions
from .text_files import with_text


def import_files(options: ImportOptions) -> FeatureSet:
    """Read the files as one feature set, and write that as our feature file."""
    hints = Hints.of(options)
    sets = find_feature_sets(options.files)
    check_output(options.out, "imported", [*sets, hints.labels, options.text])
    if not options.join:
        features = announced(load_set(FeatureFiles.merged(sets), hints))
    elif len(sets) > 1:
        features = join_features([announced(load_set(files, hints)) for files in sets])
    else:
        raise InputError("--join needs the features of at least two networks. Name a file of each.")
    features = with_text(features, options.text)
    origins = _fingerprints([path for files in sets for path in files.paths])
    features = replace(features, provenance=features.provenance | {"imported_from": origins})
    hdf5.write(options.out, features, "imported")
    return features


def _fingerprints(paths: list[Path]) -> dict[str, str]:
    """Each file's hash, under its name, with its folder where two files share a name."""
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        names = without_roots([str(path) for path in paths])
    return {name: file_fingerprint(path) for name, path in zip(names, paths, strict=True)}
