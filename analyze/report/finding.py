"""A finding is one line at the top of a report's page."""

from typing import NamedTuple


class Finding(NamedTuple):
    subject: str  # the model and the protocol, or the search, that it is about
    text: str  # one short sentence
