"""The release, readable from a checkout that was never installed."""

__version__ = "0.2.0"
