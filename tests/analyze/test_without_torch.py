"""Stage two needs no torch."""

import subprocess
import sys

from support import write_features


def test_stage_two_loads_no_torch(tmp_path):
    program = f"""
import sys
from hubless.analyze import evaluate, hubness
from hubless.analyze.report import figures, tables
from hubless.pipelines.execution import recipe_run
from hubless.pipelines import cli
for measure in (evaluate, hubness):
    measure({str(write_features(tmp_path / "a.h5"))!r}, norm="zn", out={str(tmp_path)!r})
tables({str(tmp_path)!r}), figures({str(tmp_path)!r})
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
