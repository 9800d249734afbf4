"""Exact nearest neighbours, and the measures of hubness that come from them.

A search runs through these files in order:

    space.py, ranking.py    the rows, and what is asked of them
    exact.py                the entry points, which group rankings that can share their work
    frame.py                the rows in float32, with a bound on each one's rounding
    sweep.py, keys.py       one pass over the gallery, which shortlists rows for each ranking
    settling.py, pairs.py   the shortlists' close calls, decided in float64
"""

from typing import Literal

Metric = Literal["cosine", "dot", "euclidean"]

MOST_NEIGHBORS = 2000
