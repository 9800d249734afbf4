"""Exact nearest neighbours and the measures of hubness."""

__all__: list[str] = []
