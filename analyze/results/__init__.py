"""Stored results: what identifies one, how it is kept, and the tables that show it."""
