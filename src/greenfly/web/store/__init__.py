"""The app's one SQLite file."""
