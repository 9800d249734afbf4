"""Moved to `info`."""

from .info import describe_splits

__all__ = ["describe_splits"]
