"""Exact search against FAISS and kiez, as ratios within one run. Run it on an idle machine.

    python benchmarks/search.py [speed] [peer] [million] [--scale 0.2]

`speed` and `peer` search 50,000 rows of 512 dimensions for 10,000 queries; `peer` needs kiez.
`million` measures memory with 1,000,000 rows of 128 dimensions, and runs only when named.
--scale multiplies the numbers of rows and of queries.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np

from hubless.analyze import neighbors, search


def vectors(rows, size, seed):
    """Unit vectors that each lean more or less one way, as real ones do. That makes hubs."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, size), np.float32)
    x += rng.uniform(0.2, 0.6, (rows, 1)).astype(np.float32)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return x


def timed(works, repeats=2):
    """Each one's least time, and its result. They take turns, as a machine's speed drifts."""
    times, results = dict.fromkeys(works, np.inf), {}
    for _ in range(repeats):
        for name, work in works.items():
            time.sleep(0.2)  # idle threads of the last library spin for a moment
            start = CLOCK()
            results[name] = work()
            times[name] = min(times[name], CLOCK() - start)
    return times, results


def compare(times, ours, baseline):
    title, ratio = f"{ours} ÷ {baseline}", times[ours] / times[baseline]
    print(f"{title:52} {times[ours]:6.2f} s ÷ {times[baseline]:6.2f} s = {ratio:.2f}", flush=True)


def problem(scale):
    return vectors(round(50_000 * scale), 512, 0), vectors(round(10_000 * scale), 512, 1)


def speed(scale):
    gallery, queries = problem(scale)
    judged = {row: {row: 2, row + 1: 1} for row in range(len(queries))}
    options = {"k": 10, "device": "cpu"}
    times, _ = timed(
        {
            "faiss.knn": lambda: faiss.knn(queries, gallery, 10),
            "neighbors": lambda: neighbors(gallery, query=queries, **options),
            "neighbors, dot": lambda: neighbors(gallery, query=queries, metric="dot", **options),
            "neighbors, csls": lambda: neighbors(gallery, query=queries, reduce="csls", **options),
            "search, csls with scores": lambda: search(gallery, queries, reduce="csls", **options),
            "search, all measures": lambda: search(gallery, queries, truth=judged, **options),
        }
    )
    for name in list(times)[1:]:
        compare(times, name, "faiss.knn")


def peer(scale):
    if not importlib.util.find_spec("kiez"):
        print("kiez isn't installed. `pip install --no-deps kiez class-resolver` keeps your NumPy.")
        return
    import sklearn.utils.validation

    # It checks objects that current scikit-learn no longer takes for estimators.
    sklearn.utils.validation.check_is_fitted = lambda *_, **__: None
    from kiez import Kiez
    from kiez.neighbors import Faiss

    gallery, queries = problem(scale)

    def theirs():
        # On unit vectors and squared distances, this is csls(k=100) over each query's candidates.
        model = Kiez(n_candidates=100, algorithm=Faiss(100, "l2", "Flat"), hubness="CSLS")
        return model.fit(queries, gallery).kneighbors(10, return_distance=False)

    def ours(reduce):
        return lambda: neighbors(gallery, k=10, query=queries, reduce=reduce, device="cpu")

    times, rows = timed({"kiez": theirs, "csls": ours("csls"), "csls(k=100)": ours("csls(k=100)")})
    compare(times, "csls", "kiez")
    compare(times, "csls(k=100)", "kiez")
    found, exact = rows["kiez"], rows["csls(k=100)"]
    first = np.mean(found[:, 0] != exact[:, 0])
    members = np.mean((np.sort(found) != np.sort(exact)).any(1))
    print(f"kiez differs from csls(k=100): first row {first:.1%}, the ten rows {members:.1%}")


def million(scale):
    """The command, as a user runs it. Its progress bars show on a terminal."""
    rows, asked = round(1_000_000 * scale), round(10_000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        # In parts, as a child process starts out with its parent's peak.
        with Path(folder, "gallery.npy").open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, 128)}
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, rows, 50_000):
                vectors(min(50_000, rows - start), 128, 2 + start).tofile(file)
        np.save(Path(folder, "queries.npy"), vectors(asked, 128, 1))
        command = "search gallery.npy --query queries.npy --reduce csls --device cpu --out out"
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-m", "hubless.pipelines", *command.split()],
            cwd=folder,
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
    peak, size = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), 512 * (rows + asked)
    print(
        f"csls, {asked:,} queries in {rows:,} rows: {time.perf_counter() - start:.0f} s, and at "
        f"most the vectors' {size / 1e9:.2f} GB + {(peak - size) / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "peer"])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that isn't idle")
    arguments = parser.parse_args()
    CLOCK = time.process_time if arguments.cpu_time else time.perf_counter
    for part in arguments.parts:
        {"speed": speed, "peer": peer, "million": million}[part](arguments.scale)
