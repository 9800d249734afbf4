"""What a file's arrays or columns are used as.

`assign` is the one place that gives roles. The other modules find out what a file says of itself:
`ours`, `layouts`, `dictionaries`, `arrays` and `columns` each for one kind of file.
"""

__all__: list[str] = []
