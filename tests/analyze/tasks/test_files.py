"""Exporting and reading the tasks of train-test and meta-dataset."""

import numpy as np
import pytest
from named_classes import named_classes
from support import FIXTURES

from hubless.analyze import evaluate

FEATURES = named_classes()
METHODS = {"classifier": "l2/centroid,proker"}
PROTOCOLS = {"train-test": {"shots": [1, 3]}, "meta-dataset": {}}


def export(protocol, path, **options):
    options |= PROTOCOLS[protocol] | METHODS
    return evaluate(FEATURES, protocol=protocol, episodes=3, export_episodes=path, **options)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_tasks_that_are_read_back_are_the_same_tasks(protocol, tmp_path):
    drawn = export(protocol, tmp_path / "e.npz", out=tmp_path / "out")
    read = evaluate(FEATURES, episodes_from=tmp_path / "e.npz", out=tmp_path / "out", **METHODS)
    assert read.accuracy.equals(drawn.accuracy)
    assert len(list(tmp_path.glob("out/records/*.npz"))) == len(drawn)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_version_3_opens_and_its_seed_still_gives_those_tasks(protocol, tmp_path):
    stored = evaluate(FEATURES, episodes_from=FIXTURES / "format3" / f"{protocol}.npz", **METHODS)
    assert stored.accuracy.equals(export(protocol, tmp_path / "e.npz").accuracy)


def test_draws_made_by_hand(tmp_path):
    support = np.argsort(FEATURES["train"].codes, kind="stable").reshape(1, 6, -1)
    np.savez(tmp_path / "e.npz", support=support, query=np.arange(len(FEATURES["test"])))
    table = evaluate(FEATURES, protocol="train-test", episodes_from=tmp_path / "e.npz", norm="l2")
    assert table.shots.tolist() == [24]


def test_another_protocol_than_the_files_is_refused():
    with pytest.raises(ValueError, match="holds tasks of the protocol train-test"):
        evaluate(FEATURES, protocol="episodes", episodes_from=FIXTURES / "format3/train-test.npz")


@pytest.mark.parametrize(
    ("protocol", "array", "change", "cause"),
    [
        ("train-test", "train_ids", lambda x: x[::-1], "other images"),
        ("train-test", "support_6way_3shot", lambda x: x.mT, "mixes classes"),
        ("train-test", "support_6way_3shot", lambda x: x[..., [0, 0]], "uses a row twice"),
        ("train-test", "support_6way_3shot", lambda x: x + 100, "outside 0 to 143"),
        ("train-test", "query_6way_3shot", lambda x: x[1:], "aren't all the test rows"),
        ("meta-dataset", "query_meta_dataset", lambda x: x[::-1], "none of its ways|twice"),
        ("meta-dataset", "support_meta_dataset", lambda x: x[:, :1], "has one way"),
        ("meta-dataset", "support_meta_dataset", lambda x: x / 2, "whole numbers"),
    ],
)
def test_a_faulty_file_is_refused(protocol, array, change, cause, tmp_path):
    arrays = dict(np.load(FIXTURES / "format3" / f"{protocol}.npz"))
    np.savez(tmp_path / "e.npz", **arrays | {array: change(arrays[array])})
    with pytest.raises(ValueError, match=cause):
        evaluate(FEATURES, episodes_from=tmp_path / "e.npz")
