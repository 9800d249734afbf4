"""The commands. Each imports its work when called, so that `--help` is quick."""

__all__: list[str] = []
