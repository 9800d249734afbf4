from pathlib import Path

import pytest

from hubless.common.outputs import LEDGER, check_output, outputs_in, remove_output, write_output

TABLE = Path("labels.csv")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def set_aside():
    return [path.read_text() for path in sorted(Path().glob("superseded/*"))]


def test_an_unedited_output_is_replaced(log):
    for text in ("first", "second", "first"):
        check_output(TABLE, "predictions")
        write_output(TABLE, "predictions", text)
    assert (TABLE.read_text(), set_aside(), log.text) == ("first", [], "")
    assert outputs_in(Path()) == {"labels.csv": "predictions"}


def test_each_edit_is_set_aside(log):
    for edit in ("one", "two"):
        write_output(TABLE, "predictions", "ours")
        TABLE.write_text(edit)
    write_output(TABLE, "predictions", "ours")
    assert set_aside() == ["one", "two"]
    assert "labels.csv to superseded/labels-2.csv" in log.text


def test_a_failed_write_moves_nothing():
    TABLE.write_text("typed")
    with pytest.raises(TypeError):
        write_output(TABLE, "predictions", None)
    assert [path.name for path in Path().iterdir()] == ["labels.csv"]


def test_a_damaged_ledger_loses_no_file():
    write_output(TABLE, "predictions", "first")
    Path(LEDGER).write_bytes(b"\xff{\n[1]\n7\n")
    write_output(TABLE, "predictions", "second")
    assert set_aside() == ["first"]


def test_an_output_of_another_kind_is_refused():
    write_output(Path("f.h5"), "extracted", b"features")
    with pytest.raises(ValueError, match="features that `hubless extract` made"):
        check_output("f.h5", "model")


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        (["net.py"], "predictions"),
        (["accuracy.csv"], "results"),
        (["index.html"], "report"),
        (["metrics.csv", "run.json"], "predictions"),
        (["features.h5", "step.json"], "extracted"),
    ],
)
def test_a_file_that_was_not_meant_is_refused(files, kind):
    for name in files:
        Path(name).write_text("content")
    with pytest.raises(ValueError, match=f"would overwrite {files[0]}"):
        check_output(files[0], kind)


@pytest.mark.parametrize(("content", "kept"), [("ours", []), ("edited", ["edited"])])
def test_removing_an_output_keeps_an_edit(content, kept):
    write_output(TABLE, "predictions", "ours").write_text(content)
    remove_output(TABLE)
    assert (TABLE.exists(), set_aside()) == (False, kept)
