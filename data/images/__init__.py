"""Image data sets: the forms they come in, their splits and the image cache."""

__all__: list[str] = []
