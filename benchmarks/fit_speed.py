"""The time and memory of `fit` and `predict` at large sizes, each beside its baseline.

python benchmarks/fit_speed.py [fit] [memory] [photo]
"""

import argparse
import logging
import time
import tracemalloc

import numpy as np
from PIL import Image

from hubless.analyze import fit, predict
from hubless.pipelines.printing import table

CLASSES, SHOTS, DIMENSIONS = 1000, 20, 384
QUERIES = 100_000
BATCH = 64


def rows_of_classes(each, seed):
    centres = np.random.default_rng(0).standard_normal((CLASSES, DIMENSIONS), np.float32)
    labels = np.repeat(np.arange(CLASSES), each)
    noise = np.random.default_rng(seed).standard_normal((len(labels), DIMENSIONS), np.float32)
    return 1 + 0.5 * centres[labels] + noise, labels


def seconds(work, clock):
    start = clock()
    work()
    return clock() - start


def fit_of_many_classes(clock):
    import faiss

    rows, labels = rows_of_classes(SHOTS, seed=1)
    fit(rows[:100], labels[:100])  # loads the modules
    baseline = seconds(lambda: faiss.knn(rows, rows, 6), clock)
    ours = seconds(lambda: fit(rows, labels), clock)
    work = f"fit, {CLASSES:,} classes of {SHOTS}"
    return [work, f"{ours:.1f} s", f"{ours / baseline:.2f} times one faiss.knn"]


def memory_of_predict(clock):
    model = fit(*rows_of_classes(SHOTS, seed=1))
    queries, _ = rows_of_classes(QUERIES // CLASSES, seed=2)
    tracemalloc.start()
    taken = seconds(lambda: predict(model, queries), clock)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    work = f"predict, {QUERIES:,} queries in {CLASSES:,} classes"
    return [work, f"{taken:.1f} s", f"{peak / 1e6:.0f} MB beside the features"]


def one_photo(clock):
    rng = np.random.default_rng()  # unseeded, so that the cache has none of the photos

    def photos(count):
        coarse = rng.integers(0, 256, (count, 8, 8, 3), np.uint8)
        return [Image.fromarray(pixels).resize((320, 240)) for pixels in coarse]

    model = fit(photos(20), np.arange(20) % 4)
    predict(model, photos(1))  # loads the network
    batch, singles = photos(BATCH), photos(BATCH)
    together = seconds(lambda: predict(model, batch), clock)
    alone = seconds(lambda: [predict(model, photo) for photo in singles], clock)
    ratio = f"{alone / together:.2f} times its cost among {BATCH}"
    return ["predict, one photo", f"{1000 * alone / BATCH:.0f} ms", ratio]


def main():
    studies = {"fit": fit_of_many_classes, "memory": memory_of_predict, "photo": one_photo}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    logging.getLogger("hubless").setLevel(logging.ERROR)
    clock = time.process_time if options.cpu_time else time.perf_counter
    rows = [studies[name](clock) for name in options.studies]
    table("fit and predict", ["work", "time", "result"], rows)


if __name__ == "__main__":
    main()
