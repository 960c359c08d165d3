"""The cluster paper's data pipeline: from masks to folds of patches."""
