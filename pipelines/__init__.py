"""The command line, recipes and the step runner."""

__all__: list[str] = []
