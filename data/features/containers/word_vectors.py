"""The text files of word2vec, fastText and GloVe: on each line, a word and then its numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from ....common.errors import InputError, log
from ....common.resources import require_memory
from ..names import column_part
from .cells import is_number
from .contents import Container, Contents
from .table import DataColumn, DataTable

_COUNTS = re.compile(r"(\d+) (\d+)")  # of the words and the dimensions; GloVe has no such line
_WORD_AND_NUMBERS = re.compile(rb"(\xef\xbb\xbf)?(\d+ \d+ *\r?\n|[^ \t\n]+ [-+]?\d)")
_SAMPLE = 200  # lines that decide whether the first column holds words, and not classes


def _lines(path: Path) -> Iterator[str]:
    """Only a line feed ends a line, and word2vec may cut a long word within a character."""
    with path.open(encoding="utf-8-sig", errors="backslashreplace", newline="\n") as file:
        yield from filter(None, (line.rstrip(" \r\n") for line in file))


def _is_word_vectors(path: Path, start: bytes) -> bool:
    if not _WORD_AND_NUMBERS.match(start):
        return False
    rows = [line.split(" ") for line in islice(_lines(path), _SAMPLE)]
    if counts := _COUNTS.fullmatch(" ".join(rows[0])):
        return len(rows) > 1 and len(rows[1]) == int(counts[2]) + 1 > 2
    size = len(rows[0]) - 1
    words = [" ".join(row[:-size]) for row in rows]
    columns = list(zip(*(row[-size:] for row in rows), strict=False))
    is_table = (
        column_part(words[0]) is not None
        or len(set(words)) < len(words)
        or 2 * sum(map(is_number, words)) > len(words)
        or all(word.startswith('"') or "," in word for word in words)
    )
    are_vectors = all(
        all(map(is_number, column)) and "." in "".join(column)
        for column in (columns[0], columns[-1])
    )
    return size > 1 and "." in "".join(rows[0][1:]) and are_vectors and not is_table


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    first = next(_lines(path))
    counts = _COUNTS.fullmatch(first)
    size = int(counts[2]) if counts else first.count(" ")
    skipped = 1 if counts else 0
    count = sum(1 for _ in _lines(path)) - skipped
    if counts and count != int(counts[1]):  # people keep the commonest words with `head`
        log.warning(f"{path.name} announces {int(counts[1]):,} words, and holds {count:,}.")
    require_memory(4 * count * size, path)
    words, vectors = np.empty(count, object), np.empty((count, size), np.float32)
    for row, line in enumerate(islice(_lines(path), skipped, None)):
        word, *numbers = line.rsplit(" ", size)  # a few of GloVe's words have spaces in them
        has_one_too_many = " " in word and is_number(word.rpartition(" ")[2])
        try:
            if len(numbers) != size or has_one_too_many:
                raise ValueError
            words[row], vectors[row] = word, numbers
        except ValueError:
            raise InputError(
                f"Line {row + skipped + 1} isn't a word and {size} numbers. Mend it."
            ) from None
    if counts or (count > _SAMPLE and 2 * len(set(words)) > count):
        yield Contents({("features",): vectors, ("ids",): words})
    else:  # it may be a table without a header, whose first column holds classes
        columns = [DataColumn(str(n), cells) for n, cells in enumerate([words, *vectors.T], 1)]
        yield Contents(table=DataTable(columns, has_header=False))


WORD_VECTORS = Container("word vectors", (), _is_word_vectors, _open)
