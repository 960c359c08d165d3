"""Where frames come from, and where annotated ones go."""
