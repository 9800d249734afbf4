"""`hubless info` on a folder of results."""

import re
import shutil
from pathlib import Path

from support import FIXTURES, write_features

from hubless.common.version import __version__


def test_results_with_their_commands_and_code(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_features("f.h5")
    Path("mine.py").write_text("def same(x): return x")
    cli(
        "evaluate", "f.h5", "--norm", "l2,mine.py:same", "--shots", 1, "--episodes", 2, "--out", "r"
    )
    text = cli("info", "r").out
    assert re.search(r"f\.h5 +test +evaluate +2 +l2/centroid, same/centroid", text)
    assert re.search(rf"{__version__} +hubless evaluate f\.h5", text)
    assert re.search(r"Copies of the code.*mine\.py", text)
    assert "dimensions" not in text
    assert re.search(r"(?s)stored results.*dimensions", cli("info", ".").out)


def test_released_results(cli, tmp_path):
    folder = shutil.copytree(FIXTURES / "release-0ce9162" / "results", tmp_path / "r")
    assert re.search(r"test +hubness +3 ", cli("info", folder).out)
