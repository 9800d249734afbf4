"""Where the names of weights lead."""

import pytest

from hubless.extract.locations import model_files


@pytest.mark.parametrize(("name", "files"), [("timm:resnet18", []), ("hf:resnet18", ["resnet18"])])
def test_a_folder_named_like_a_model_counts_where_its_library_reads_it(
    tmp_path, monkeypatch, name, files
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "resnet18").mkdir()
    assert [str(path) for path in model_files(name, None)] == files
