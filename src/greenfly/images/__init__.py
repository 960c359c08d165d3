"""Reading and drawing photos."""
