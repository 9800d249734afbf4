"""From a caller's arguments to loaded feature sets, measured side by side."""
