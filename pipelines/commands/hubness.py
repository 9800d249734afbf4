"""`hubless hubness`."""

from .hubs import hubness

command = hubness
