"""What `--dry-run` checks and says."""

import pytest
from support import write_classes


@pytest.fixture
def dry_run(cli, tmp_path, monkeypatch):
    """Runs it, and checks that nothing was written."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HUBLESS_CACHE", str(tmp_path / "cache"))

    def run(*flags, status=0):
        result = cli("run", "--dry-run", "--device", "cpu", *flags, status=status)
        assert not list(tmp_path.iterdir())
        return result

    return run


def test_it_names_the_device_the_recipes_origin_and_the_space_for_these_images(dry_run, photos):
    printed = dry_run("--dataset", photos).out
    assert "Device: cpu." in printed
    assert "The papers' recipes are zn-paper" in printed
    assert "up to 1.11 MB of images" in printed  # 720 images of 16 px, and one view of them


def test_it_refuses_what_the_data_are_too_few_for(dry_run, photos):
    flags = ["--dataset", photos, "--set", "evaluate.queries=599"]
    assert "has 20" in dry_run(*flags, status=2).err


def test_a_wrong_folder_is_refused_with_a_way_to_run_without_data(dry_run):
    message = dry_run("--dataset", "tiered", "--data", ".", status=2).err
    assert "Found no tieredImageNet" in message
    assert "--dataset glyphs" in message


def test_without_data_it_says_that_nothing_was_checked(dry_run):
    assert "can't be checked" in dry_run("--dataset", "tiered").err


def test_splits_that_share_their_classes_are_scored_by_train_test(cli, tmp_path):
    write_classes(tmp_path / "data/train", ["a", "b"], 5)
    write_classes(tmp_path / "data/test", ["a", "b"], 6, first=5)
    flags = ["--dataset", tmp_path / "data", "--set", "rows.protonet.enabled=false"]
    plan = cli("run", *flags, "--out", tmp_path / "out", "--dry-run", "--device", "cpu").out
    assert "train-test" in plan
