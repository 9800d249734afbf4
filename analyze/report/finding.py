"""A finding is one line at the top of a report's page."""

from typing import NamedTuple


class Finding(NamedTuple):
    subject: str  # what it is about, if the report has others, and what limits it
    text: str  # one short sentence
