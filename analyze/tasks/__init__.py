"""Protocols, samplers and episode files."""
