"""`hubless info`."""

from .inspection import info

command = info
