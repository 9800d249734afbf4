"""Feature sets: our HDF5 file, and the formats that others publish."""

__all__: list[str] = []
