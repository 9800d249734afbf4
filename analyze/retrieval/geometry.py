"""What a set's own vectors say of its hubs."""

import numpy as np

from ...common.errors import listed, log
from ...data.features.featureset import row_blocks
from ..methods import equations
from ..nearest.space import Centred, Space


def cosines_to_mean(space: Space, centred: Centred) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cosine with the mean, NaN for a row of zeros, and its distance from the mean."""
    points, offset = centred.points, centred.offset * centred.scale
    # Products with the mean follow from those of the centred points, without another copy.
    shift = points.mean(0, dtype=np.float64)
    along_shift, along_offset = (points @ np.column_stack([shift, offset]).astype(np.float32)).T
    mean = offset + shift
    lengths = np.sqrt(np.maximum(centred.squares + 2.0 * along_offset + offset @ offset, 0))
    with np.errstate(all="ignore"):
        cosines = (along_shift + along_offset + offset @ mean) / (lengths * np.linalg.norm(mean))
        # Float32 has lost the direction of a row that is far shorter than the offset.
        short = np.flatnonzero(lengths <= 0.01 * np.linalg.norm(offset))
        for block in row_blocks(len(short), space.dimensions):
            cosines[short[block]] = equations.l2(space.take(short[block])) @ equations.l2(mean)
    if len(zeros := np.flatnonzero(~np.isfinite(cosines))) and mean.any():
        log.warning(
            f"Under `{space.name}`, row {listed(zeros)} is all zeros, and so left out of the "
            "cosines with the mean."
        )
    to_mean = np.sqrt(np.maximum(centred.squares - 2.0 * along_shift + shift @ shift, 0))
    return np.where(np.isfinite(cosines), cosines.clip(-1, 1), np.nan), to_mean / centred.scale


def note_duplicates(name: str, duplicates: int, rows: int) -> None:
    if duplicates:
        log.warning(
            f"{name}: {duplicates:,} of {rows:,} rows duplicate an earlier one. Ties go to the "
            "lower row, which can make hubs of the first copies."
        )
