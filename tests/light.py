"""What `make light` runs: every command of stage two, in a small environment without torch."""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from support import blobs, write_classes

MOST_BYTES = 10**9
COMMANDS = [
    "import train.npz test.npz val.parquet --out all.h5",
    "info all.h5",
    "list classifiers",
    "evaluate all.h5 --norm cl2n --classifier centroid,plda,tim --tune --shots 1 --episodes 50 "
    "--out results",
    "hubness all.h5 --norm none,zn --out results",
    "search test.npz --query val.parquet --reduce none,csls --truth labels --out results",
    "report results",
    "fit all.h5 --out model.h5",
    "predict --model model.h5 --query val.parquet --out labels.csv --html labels.html",
]


def hubless(line, folder):
    command = [Path(sys.executable).with_name("hubless"), *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def main():
    assert not importlib.util.find_spec("torch"), f"{sys.prefix} holds torch"
    files = [path for path in Path(sys.prefix).rglob("*") if path.is_file()]
    size = sum(path.lstat().st_size for path in files)
    assert size < MOST_BYTES, f"{sys.prefix} takes {size:,} bytes"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed, split in enumerate(("train", "test")):
            np.savez(
                folder / split, **dict(zip(("features", "labels"), blobs(seed=seed), strict=True))
            )
        features, labels = blobs(seed=2)
        table = pd.DataFrame({"embedding": list(features), "label": labels})
        table.to_parquet(folder / "val.parquet")
        for line in COMMANDS:
            done = hubless(line, folder)
            assert done.returncode == 0, f"hubless {line}\n{done.stderr}"
        assert len(pd.read_csv(folder / "labels.csv")) == len(labels)
        assert list(folder.glob("results/report/figures/*.pdf"))
        write_classes(folder / "photos", ["a", "b"], 2)
        done = hubless("fit photos --out photos.h5", folder)
        assert done.returncode == 2, done.stderr
        assert "pip install torch" in done.stderr, done.stderr
    print(f"Stage two runs without torch, in {size / 1e6:.0f} MB. Activate {sys.prefix}.")


if __name__ == "__main__":
    main()
