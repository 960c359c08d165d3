"""The one training loop, and the export to a model file."""
