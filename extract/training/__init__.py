"""Pre-training and episodic training."""

__all__: list[str] = []
