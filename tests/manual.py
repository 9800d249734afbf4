"""Reading the manual's pages, and following them as a reader would.

In a page, `sh` and `python` blocks run in order in one folder, and a block that starts with a
file's name as a comment is written to that file. `bash` blocks need data or a cluster.
"""

import os
import re
import subprocess
import sys
from pathlib import Path


def blocks(page):
    """The language and the code of each block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S)


def follow(page, folder):
    """Do all that the page says in this folder, and return what each block printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = []
    for language, code in blocks(page):
        if name := re.match(r"[#%] (\w+\.(py|toml|tex))\n", code):
            (folder / name[1]).write_text(code)
        elif language in ("sh", "python"):
            command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
            done = subprocess.run(
                command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
            printed.append(done.stdout)
    return printed
