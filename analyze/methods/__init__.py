"""Normalizations, classifiers and hubness reductions, and how they are spelled."""
