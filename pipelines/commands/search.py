"""`hubless search`."""

from .hubs import search

command = search
