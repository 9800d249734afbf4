"""One tiny run with real child processes, and what happens when its command is repeated."""

import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pandas as pd
import pytest
from support import FIXTURES, HUBLESS, write_classes

TINY = f"""
extends = "smoke"
meant_for = "gpu"
backbone = "{FIXTURES}/format1/net.py:small"
shots = 1
pretrain = {{ batch_size = 8, val_queries = 2, optimizer = "sgd" }}
meta = {{ queries = 2, val_queries = 2, temperature = [1, 64] }}
evaluate = {{ queries = 2, episodes = 20, splits = "test", norm = ["cl2n", "zn"] }}
hubness.k = 2
rows.protonet = {{ norm = "zn", hubness.k = [] }}
"""
PRETRAINED = "net.py-small/pretrain"
PROTONET = "net.py-small/protonet-zn-1shot"


def redone(result):
    return set(re.findall(r"\] (\S+) done in", result.err))


def to_do(result):
    return set(re.findall(r"(\S+) +to do ", result.out))


def tables(out):
    paths = [out / "accuracy.csv", *out.glob("report/tables/[!.]*")]
    return {path.name: path.read_bytes() for path in paths}


def tiny_command(folder, out):
    flags = ["--dataset", folder / "data", "--recipe", folder / "tiny.toml", "--device", "cpu"]
    return ["run", *flags, "--out", out]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """The folder and the output of one tiny run, which has every kind of step but `join`."""
    folder = tmp_path_factory.mktemp("first")
    for split, kind in {"train": 0, "val": 5, "test": 10}.items():
        write_classes(folder / "data" / split, [f"c{kind + i}" for i in range(5)], 4, first=kind)
    (folder / "tiny.toml").write_text(TINY)
    command = [*HUBLESS, *tiny_command(folder, folder / "out")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(folder=folder, out=done.stdout, err=done.stderr)


@pytest.fixture
def out(first, tmp_path):
    """A copy of that run's `--out`."""
    return shutil.copytree(first.folder / "out", tmp_path / "out")


@pytest.fixture
def again(cli, first, out):
    """Repeats the run's command on the copy, with more flags."""
    return lambda *flags, status=0: cli(*tiny_command(first.folder, out), *flags, status=status)


def test_a_run_does_every_step_of_its_plan(first):
    assert len(to_do(first)) == 8
    assert redone(first) == {*to_do(first), "report"}


def test_a_run_prints_its_plan_its_results_and_where_they_are(first):
    positions = [first.out.index(text) for text in ("Plan:", "5-way 1-shot", "index.html")]
    assert positions == sorted(positions)


def test_a_run_gathers_its_results(out):
    table = pd.read_csv(out / "accuracy.csv")
    rows = {(PRETRAINED, "cl2n"), (PRETRAINED, "zn"), (PROTONET, "trained")}
    assert set(zip(table.features, table.norm, strict=True)) == rows


def test_a_run_keeps_its_command_its_recipe_and_its_code(first, out):
    script = (out / "rerun/commands.sh").read_text()
    assert re.search(r"hubless run .*--recipe out/rerun/code-\w+/tiny.toml", script)
    assert str(first.folder) not in script
    assert {path.name for path in out.glob("rerun/code-*/[!.]*")} == {"tiny.toml", "net.py"}
    assert "hubless run --" in (out / "report/index.html").read_text(encoding="utf-8")


def test_a_recipe_for_a_gpu_warns_on_a_cpu(first):
    assert re.search("meant for a GPU.*--recipe quick", first.err)


def test_the_epochs_are_in_the_log_and_not_on_the_terminal(first, out):
    assert "Epoch 1 of 1: loss" in (out / PRETRAINED / "train/log.txt").read_text()
    assert "Epoch 1 of 1: loss" not in first.err


def test_validation_chooses_among_the_candidates(cli, first, out):
    runs = [json.loads(path.read_text()) for path in sorted(out.glob(f"{PROTONET}/*/run.json"))]
    best = max(runs, key=lambda run: run["selected"]["val_accuracy"])
    temperature = best["recipe"]["settings"]["temperature"]
    assert f"Validation chooses train-temperature={temperature:g} " in first.err
    info = cli("info", out / PROTONET / "extract").out
    assert re.search(rf"head.temperature +{temperature}", info)


def test_a_run_does_nothing_twice(again):
    assert redone(again()) == set()


def test_info_shows_a_finished_run_as_done(cli, out):
    assert cli("info", out).out.count(" done") == 8


def test_damaged_features_are_made_again_and_nothing_else(again, out):
    (out / PRETRAINED / "extract/features.h5").write_bytes(b"damaged")
    assert redone(again()) == {f"{PRETRAINED}/extract"}


def test_a_changed_setting_leaves_only_its_own_steps_to_do(again):
    plan = again("--set", "evaluate.episodes=50", "--dry-run")
    assert to_do(plan) == {f"{PRETRAINED}/evaluate", f"{PROTONET}/evaluate"}


def test_earlier_results_come_back_when_a_change_is_undone(again, out):
    before = tables(out)
    again("--set", "evaluate.episodes=50", "--set", "hubness.k=[]", "--only", "*/pretrain/train")
    assert not (out / "accuracy.csv").exists()
    assert redone(again()) == set()
    assert tables(out) == before


def test_new_test_images_leave_the_trainings_done(again, first, tmp_path):
    data = shutil.copytree(first.folder / "data", tmp_path / "data")
    write_classes(data / "test", ["c10"], 4, first=99)
    kinds = {name.rpartition("/")[2] for name in to_do(again("--dataset", data, "--dry-run"))}
    assert kinds == {"extract", "evaluate", "hubness"}


def test_report_may_write_the_report_of_a_run_again(cli, out):
    cli("report", out, "--name", "zn=Our own")
    assert "Our own" in (out / "report" / "index.html").read_text(encoding="utf-8")


def test_failed_steps_are_named_with_a_log_and_the_others_are_reported(again, out):
    ruin = ["meta.optimizer=sgd", "meta.lr=1e30", "meta.episodes=4", "norm=none", "hubness.k=[]"]
    shutil.rmtree(out / "report")
    result = again(*(word for text in ruin for word in ("--set", text)), status=2)
    failed = [f"net.py-small/protonet-1shot/train-temperature={value}" for value in (1, 64)]
    assert f"the steps {', '.join(failed)} failed" in result.err
    assert str(out / failed[0] / "log.txt") in result.err
    assert "stopped being finite" in (out / failed[0] / "log.txt").read_text()
    assert set(pd.read_csv(out / "accuracy.csv").features) == {PRETRAINED}
    assert (out / "report" / "index.html").exists()
