"""`hubless fit`."""

from .labelling import fit

command = fit
