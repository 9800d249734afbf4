"""What the user says about a file that can't say it of itself."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Hints:
    labels: Path | None = None
    class_split: str | None = None
    key: str | None = None
    columns: str | None = None
