"""In the field: video, nozzles and maps."""
