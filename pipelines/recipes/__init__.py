"""Recipes: TOML files that say which models to train and how to test them."""

__all__: list[str] = []
