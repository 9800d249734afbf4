"""`hubless import`."""

from .inspection import import_

command = import_
