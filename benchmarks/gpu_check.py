"""The GPU tests and the benchmarks of both stages, as one Markdown table. Nothing is downloaded.

    python benchmarks/gpu_check.py [--cpu]

Each part has a time limit, and together they stay under ten minutes. `--cpu` tries the check itself
at a small size, without a GPU.
"""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import torch

from hubless.common.devices import driver_cuda, torch_gpus
from hubless.common.resources import free_cores

RATIO = re.compile(r"^(.+?) +([\d.]+ s) ÷ +([\d.]+ s) = +([\d.]+×)", re.M)
FAILURE = re.compile(r"^(?:FAILED|ERROR) (\S+)(.*)", re.M)


def run(arguments, limit):
    """What it printed, and how it failed, if it did."""
    print("Running", *arguments, file=sys.stderr, flush=True)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        child = subprocess.Popen(
            [sys.executable, "-u", "-X", "utf8", *arguments],
            cwd=Path(__file__).parents[1],
            stdout=output,
            stderr=output,
            start_new_session=True,  # so that its workers can be stopped with it
        )
        try:
            fault = f"exit status {child.returncode}" if child.wait(limit) else ""
        except subprocess.TimeoutExpired:
            fault = f"stopped after {limit} s"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        output.seek(0)
        text = output.read()
    if fault:
        print(text[-6000:], file=sys.stderr)
    return text, fault


def last_line(text):
    return text.strip().rpartition("\n")[2][:200]


def machine(on_gpu):
    gpu, driver = "**none: every figure here is a CPU's**", driver_cuda()
    if on_gpu:
        first = torch.cuda.get_device_properties(0)
        gpu = f"{torch.cuda.device_count()} × {first.name}, {first.total_memory / 2**30:.0f} GiB"
        gpu += "; the driver runs CUDA {}.{}".format(*driver) if driver else ""
    software = f"hubless {version('hubless')}, torch {torch.__version__}"
    return [
        ("GPU", gpu),
        ("CPU", f"{free_cores()} cores, {platform.system()} {platform.machine()}"),
        ("Software", f"{software}, Python {platform.python_version()}"),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cpu", action="store_true")
    on_gpu = not parser.parse_args().cpu
    if not on_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif not torch_gpus().usable:
        sys.exit(
            f"torch finds no GPU. {torch_gpus().fault or 'Run this on a machine that has one.'}"
        )
    text, fault = run(["-m", "pytest", "-q", "-m", "gpu", "--tb=short"], 200)
    rows = [*machine(on_gpu), ("GPU tests", last_line(text))]
    rows += [(f"`{test}`", f"**failed**{cause}") for test, cause in FAILURE.findall(text)]
    if fault:
        rows.append(("GPU tests", f"**failed**: {fault}"))
    failed = bool(fault)
    stage_one = ["benchmarks/stage_one.py", "--images"]
    for arguments, limit in [
        ([*stage_one, "12800" if on_gpu else "64"], 110),
        ([*stage_one, "3840" if on_gpu else "8", "--backbone", "resnet12"], 130),
        (["benchmarks/stage_two.py", "speed"], 130),
    ]:
        text, fault = run(arguments, limit)
        ratios = RATIO.findall(text)
        rows += [(work, f"{ratio} ({plain} ÷ {ours})") for work, plain, ours, ratio in ratios]
        if fault or not ratios:
            failed = True
            cause = f"{fault or 'no ratios'}; last output: {last_line(text) or 'none'}"
            rows.append((f"`{' '.join(arguments)}`", f"**failed**: {cause}"))
    print("\n| Check | Result; a ratio is the baseline's time ÷ ours |\n|---|---|")
    for row in rows:
        print("|", " | ".join(cell.replace("|", r"\|") for cell in row), "|")
    sys.exit(failed)


if __name__ == "__main__":
    main()
