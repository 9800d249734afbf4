"""How the time to find feature files grows with their number.

    python benchmarks/files.py [--files 300]

Each layout is timed with that many feature sets in one folder, and with ten times as many.
Linear growth is a ratio of 10.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from hubless.data.features.discovery import find_feature_sets

# The files of one feature set.
LAYOUTS = {
    "one file each": ["seed{}.npz"],
    "a file for each split": ["seed{}_train.npz", "seed{}_test.npz"],
    "a folder for each split": ["train/seed{}.npz", "test/seed{}.npz"],
    "labels beside arrays": ["seed{}_test_features.npy", "seed{}_test_labels.npy"],
}


def write(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    save = np.save if path.suffix == ".npy" else np.savez
    save(path, np.ones((2, 2)))


def seconds(names: list[str], count: int, as_arguments: bool) -> float:
    """The least CPU time, of three tries, to find `count` feature sets of this layout."""
    with tempfile.TemporaryDirectory() as root:
        for number in range(count):
            for name in names:
                write(Path(root, name.format(number)))
        named = [Path(root, names[0].format(number)) for number in range(count)]
        times = []
        for _ in range(3):
            start = time.process_time()
            found = find_feature_sets(named if as_arguments else [root])
            times.append(time.process_time() - start)
        assert len(found) == count
        return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=300, help="feature sets in the smaller folder")
    count = parser.parse_args().files
    print(f"| Layout | Given as | {count:,} sets | {10 * count:,} sets | Ratio |")
    print("|---|---|---|---|---|")
    for layout, names in LAYOUTS.items():
        for given, as_arguments in {"a folder": False, "arguments": True}.items():
            few = seconds(names, count, as_arguments)
            many = seconds(names, 10 * count, as_arguments)
            print(f"| {layout} | {given} | {few:.2f} s | {many:.2f} s | {many / few:.1f} |")


if __name__ == "__main__":
    main()
