"""From a recipe to the steps that it needs."""
