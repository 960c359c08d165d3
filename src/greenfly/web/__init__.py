"""The review app: its store, its HTTP API and its pages."""
