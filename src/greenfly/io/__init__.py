"""Files, text and tables."""
