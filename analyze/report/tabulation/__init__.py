"""The tables of a report, and their forms in LaTeX, Markdown and CSV."""
