"""Searching a gallery, and the hubness of the answers. Hubness is a search without queries."""

__all__: list[str] = []
