"""Distances, exact neighbour search, measures of hubness, and intervals."""
